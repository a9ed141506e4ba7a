"""A damaged file of the private Redis: what stops a command, and what `moorage repair` does."""

import re
from pathlib import Path

import pytest

from moorage.config.settings import Settings
from moorage.errors import Conflict, Unavailable
from moorage.interfaces.cli.connection import connected
from moorage.interfaces.processes.private_redis.files import ends_in_mid_write, find_damage
from moorage.interfaces.processes.private_redis.repair import repair_home
from moorage.service.runs.starting import Caller
from support.fleet import Fleet
from support.world import World


def record(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


SET = record(b"SET", b"key", b"value")
SCRIPT = record(b"MULTI") + SET + SET + record(b"EXEC")


@pytest.mark.parametrize("change", [SET, SCRIPT])
def test_a_write_that_stops_at_any_byte_is_known_as_that(tmp_path, change):
    for length in range(len(change) + 1):
        (tmp_path / "appendonly.aof").write_bytes(SCRIPT + change[:length])
        damage = find_damage(tmp_path)
        assert ends_in_mid_write(tmp_path) == (0 < length < len(change)) == bool(damage), length
        assert not damage or damage.sound_bytes == len(SCRIPT)


@pytest.fixture
def settings(tmp_path_factory):
    """A home whose ledger has one run in flight, and then two more records."""
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    with connected(settings) as connection:
        redis = connection.service.store.redis
        world = World(redis)
        world.sim.seed_cluster("shop")
        run = world.moorage.act("resize-pool", {"cluster": "shop", "pool": "default", "size": 5})
        world.work_until(lambda: world.moorage.summary(run.id).state == "running")
        redis.set("first", "one")
        redis.set("second", "two")
    return settings


def last_file(home):
    return max((home / "redis").rglob("*.aof"))


def spoil(settings, change):
    file = last_file(settings.home)
    file.write_bytes(spoiled := change(file.read_bytes()))
    return spoiled


def repair(settings, discard=False):
    return repair_home(settings.home, Caller("ada", "cli"), print, discard=discard)


def contents(settings):
    with connected(settings) as connection:
        [run] = connection.service.runs()
        return run.state, connection.service.store.redis.mget("first", "second")


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda data: data + bytes(512), ["one", "two"]),
        (lambda data: data + b"\xff junk\n", ["one", "two"]),
        (lambda data: data + SCRIPT[:-20] + bytes(512), ["one", "two"]),
        (lambda data: data[:-20] + bytes(4096), ["one", None]),
    ],
)
def test_a_damaged_tail_is_cut_and_runs_in_flight_are_paused(settings, change, left):
    spoiled = spoil(settings, change)
    with pytest.raises(Unavailable, match="Run `moorage repair`"):
        contents(settings)

    done = repair(settings)
    assert done.cut_at + done.cut_bytes == len(spoiled) and len(done.paused) == 1
    assert max(Path(done.copy_in).rglob("*.aof")).read_bytes() == spoiled
    assert contents(settings) == ("paused", left)
    assert repair(settings) is None


@pytest.mark.parametrize("damaged", [bytes(9), b"$99999\r\nfirst"])
def test_good_records_after_the_damage_are_discarded_only_on_request(settings, damaged):
    spoiled = spoil(settings, lambda data: data.replace(b"$5\r\nfirst", damaged))
    with pytest.raises(Unavailable, match="Run `moorage repair`"):
        contents(settings)
    with pytest.raises(Conflict, match=r"Good records follow the damage \(1\).*--discard"):
        repair(settings)
    assert last_file(settings.home).read_bytes() == spoiled

    assert repair(settings, discard=True).discarded_records == 1
    assert contents(settings) == ("paused", [None, None])


def test_half_of_a_base_file_is_never_taken_for_a_ledger(tmp_path):
    folder = tmp_path / "redis" / "appendonlydir"
    folder.mkdir(parents=True)
    (folder / "appendonly.aof.1.base.aof").write_bytes(SET + bytes(9))
    (folder / "appendonly.aof.1.incr.aof").touch()
    (folder / "appendonly.aof.manifest").write_text(
        "file appendonly.aof.1.base.aof seq 1 type b\nfile appendonly.aof.1.incr.aof seq 1 type i\n"
    )
    settings = Settings(home=tmp_path)
    with pytest.raises(Conflict, match="leaves the ledger empty"):
        repair(settings)
    assert repair(settings, discard=True).emptied
    with connected(settings) as connection:
        assert connection.service.store.redis.get("key") is None


def test_a_write_that_was_never_finished_needs_no_repair(settings):
    spoil(settings, lambda data: data + SCRIPT[:-3])
    assert contents(settings) == ("running", ["one", "two"])


def test_the_command_that_the_error_names_lets_a_restore_work(tmp_path):
    with Fleet(tmp_path, embedded=True) as fleet:
        fleet.sim.seed_cluster("shop")
        fleet.run("run", "resize-pool", "--cluster=shop", "--pool=default", "--size=3", "--yes")
        fleet.run("backup", "ledger.backup")
        with last_file(tmp_path / "home").open("ab") as file:
            file.write(bytes(512))
        refused = fleet.run("restore", "ledger.backup", "--replace")
        [advice] = re.findall("`moorage (.*?)`", refused.err)

        done = fleet.run(*advice.split())
        assert done.code == 0 and "Cut 512 bytes" in done.out, done.err
        assert "succeeded" in fleet.run("runs").out
        assert fleet.run("restore", "ledger.backup", "--replace").code == 0
        assert fleet.run("repair", "--json").json == {"repaired": False}
        shared = fleet.run("repair", env={"MOORAGE_REDIS_URL": f"unix://{tmp_path}/none.sock"})
        assert shared.code == 2 and "check-aof" in shared.err
