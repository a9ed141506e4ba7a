"""`moorage guard` as a process, with its Celery worker, in front of the stand-in for Terraform."""

import fcntl
import json
import os
import pty
import signal
import subprocess
import sys
import termios

import pytest

from moorage.simulator import API_KEY, Fault, Simulator
from moorage.simulator.iam import Iam
from moorage.simulator.server import Server
from moorage.simulator.terraform import configurations
from moorage.simulator.terraform.folder import prepare
from support.fleet import Fleet
from support.redis_server import wait_for

POOL = "ibm_container_worker_pool.pool0"
SCALE = 0.01


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path, time_scale=SCALE, durations={"iks.worker_provision": 60}) as fleet:
        fleet.sim.seed_cluster("shop")
        yield fleet


def guard(fleet, *words, options=(), env=None):
    """With the report."""
    path = fleet.folder / "report.json"
    finished = fleet.run("guard", "--json", path, *options, "--", "./terraform", *words, env=env)
    finished.report = json.loads(path.read_text())
    return finished


def start(fleet, *words, **options):
    return fleet.spawn("guard", "--", "./terraform", *words, start_new_session=True, **options)


def bare(fleet, *words):
    options = {"cwd": fleet.folder, "env": os.environ | fleet.env, "capture_output": True}
    return subprocess.run(["./terraform", *words], text=True, **options)


def assert_passes(fleet, *options, env=None):
    finished = guard(fleet, "apply", options=options, env=env)
    assert finished.code == 0, finished
    assert not finished.report["open_receipts"]
    assert bare(fleet, "plan").returncode == 0
    return finished


def state(fleet):
    resources = json.loads(bare(fleet, "state", "pull").stdout.strip() or "{}").get("resources", ())
    return {each["name"]: each["instances"][0]["attributes"] for each in resources}


def hold(fleet, route):
    fleet.sim.add_faults(Fault("hold", route=route, times=1))
    process = start(fleet, "apply")
    wait_for(fleet.sim.held, "the call")
    return process


def test_pools_and_zones_are_made_once_through_every_kind_of_lost_answer(fleet):
    prepare(fleet.folder, configurations.pools())
    for route in ("iks.create_pool", "iks.add_zone"):
        fleet.sim.add_faults(
            Fault("error_after_commit", route=route, times=2),
            Fault("drop_after_commit", route=route, times=1),
            Fault("invisible", route=route, seconds=60, times=1),
        )
    fleet.sim.add_faults(
        Fault("error", route="iks.create_pool", times=1),
        Fault("latency", route="iks.add_zone", seconds=7.5 / SCALE, skip=5, times=1),
    )

    finished = assert_passes(fleet, env={"IC_TIMEOUT": "6"})

    assert (len(fleet.sim.effects("create")), fleet.sim.count(write=True)) == (20, 21)
    assert "Apply complete" in finished.out and "moorage" not in finished.out
    assert "20 guarded writes" in finished.err and "was found after 500 G0002." in finished.err
    runs = fleet.run("runs", "--json", "--limit", "50").json
    assert {(run["action"], run["state"]) for run in runs} == {("guard", "succeeded")}
    assert sorted(run["id"] for run in runs) == sorted(finished.report["runs"])
    assert fleet.run("show", runs[0]["id"]).code == 0
    with fleet.sim.world() as world:
        secrets = [API_KEY, *world.service(Iam).tokens]
    written = b"".join(path.read_bytes() for path in fleet.redis.folder.rglob("*.aof"))
    assert b"pool0" in written
    assert not [each for each in secrets if each.encode() in written or each in finished.err]


def test_a_secret_and_a_private_cluster_need_no_redis_of_ones_own(tmp_path):
    with Fleet(tmp_path, time_scale=0.005, embedded=True) as fleet:
        fleet.sim.seed_cluster("shop")
        prepare(tmp_path, configurations.certificate() | configurations.private_cluster())
        assert_passes(fleet, "--wait-for-albs")

        script = "./terraform destroy && ./terraform apply"
        again = fleet.run("guard", "--wait-for-albs", "sh", "-c", script)

        assert again.code == 0, again
        assert len(fleet.sim.effects("create", "secret")) == 2


def test_a_load_balancer_is_made_and_destroyed_through_lost_answers(fleet):
    prepare(fleet.folder, resources := configurations.load_balancer())
    fleet.sim.add_faults(Fault("error_after_commit", route="vpc.create_lb_*", times=4))

    assert_passes(fleet)
    assert guard(fleet, "destroy").code == 0

    assert len(fleet.sim.effects("create")) == len(resources)
    assert not fleet.sim.inventory("vpc")


@pytest.mark.parametrize("killed_at", ["iks.create_pool", "iks.list_workers"])
def test_after_everything_is_killed_the_next_apply_writes_nothing_twice(fleet, killed_at):
    prepare(fleet.folder, configurations.pools(1, ["dal10"]))
    process = hold(fleet, killed_at)
    os.killpg(process.pid, signal.SIGKILL)
    fleet.sim.release()
    if killed_at == "iks.list_workers":  # Terraform saves a resource only once its wait is over
        saved = json.loads((path := fleet.folder / "terraform.tfstate").read_text())
        path.write_text(json.dumps({"resources": saved["resources"][:1]}))

    finished = assert_passes(fleet)

    assert fleet.sim.count(write=True) == 2
    assert "was made by an earlier command, and was handed back" in finished.err
    assert not fleet.run("receipts", "--json").json


def test_an_edited_block_gets_the_409_and_its_receipt_can_be_listed_and_closed(fleet):
    prepare(fleet.folder, resources := configurations.pools(1, []))
    process = hold(fleet, "iks.create_pool")
    os.killpg(process.pid, signal.SIGKILL)
    resources[POOL]["sizePerZone"] = 3
    prepare(fleet.folder, resources)

    finished = guard(fleet, "apply")

    import_id = f"shop/{fleet.sim.effects('create')[0].id}"
    assert (finished.code, "E0d39" in finished.out) == (1, True)
    assert f"import id {import_id}" in finished.err
    assert import_id in fleet.run("receipts").out
    assert "No open receipt" in fleet.run("receipts", "close", "shop/other").err
    assert "Closed 1 receipt" in fleet.run("receipts", "close", import_id).out
    assert not fleet.run("receipts", "--json").json


def test_twins_and_create_before_destroy_get_the_clouds_409(fleet):
    pool = configurations.pools(1, [])[POOL] | {"create_before_destroy": True}
    prepare(fleet.folder, {POOL: pool, f"{POOL}_twin": pool})
    assert "E0d39" in guard(fleet, "apply").out
    (address,) = before = state(fleet)

    replaced = guard(fleet, "apply", f"-replace={address}")

    assert (replaced.code, replaced.out.count("E0d39")) == (1, 2)
    assert (state(fleet), fleet.sim.effects("delete")) == (before, [])


def test_two_commands_at_once_with_expiring_tokens_share_nothing(fleet):
    fleet.sim.add_faults(
        Fault("error_after_commit", route="iks.create_pool", times=2),
        Fault("revoke_token", route="iks.list_pools", skip=4, times=2),
    )
    shared = configurations.pools(3, [])
    for name, own in (("a", "pool1"), ("b", "pool2")):
        prepare(
            fleet.folder / name, {k: v for k, v in shared.items() if v["name"] in ("pool0", own)}
        )

    both = [
        fleet.spawn("guard", "--name", n, "sh", "-c", f"cd {n}; ./terraform apply") for n in "ab"
    ]

    assert sorted(each.wait(200) for each in both) == [0, 1]
    assert sum("E0d39" in each.log.read_text() for each in both) == 1
    assert (len(fleet.sim.effects("create")), fleet.sim.count(status=401) >= 2) == (3, True)


@pytest.mark.parametrize("how", ["Ctrl-C", "to the guard alone"])
def test_an_interrupt_reaches_the_command_once_and_the_gateway_outlives_it(fleet, how):
    prepare(fleet.folder, configurations.pools(1, ["dal10"]))
    fleet.sim.add_faults(Fault("hold", route="iks.create_pool"))
    keyboard, terminal = pty.openpty()
    process = start(fleet, "apply", stdin=terminal, preexec_fn=lambda: _control(terminal))
    wait_for(fleet.sim.held, "the create")

    os.write(keyboard, b"\x03") if how == "Ctrl-C" else process.send_signal(signal.SIGINT)
    wait_for(lambda: "Interrupt received" in process.log.read_text(), "the interrupt")
    fleet.sim.release()

    assert process.wait(100) == 1
    assert "Two interrupts" not in process.log.read_text()
    assert list(state(fleet)) == [POOL]
    assert not fleet.run("receipts", "--json").json
    os.close(keyboard), os.close(terminal)


def _control(terminal):
    fcntl.ioctl(terminal, termios.TIOCSCTTY)


def test_if_only_the_guard_is_killed_nothing_is_tainted(fleet):
    fleet.sim.add_faults(Fault("hold", route="iks.add_zone", contains="dal12"))
    prepare(fleet.folder, configurations.pools(1, ["dal12"]))
    script = "./terraform apply; ./terraform plan; echo plan gave $?"
    process = fleet.spawn("guard", "--state", "./terraform state pull", "sh", "-c", script)
    wait_for(fleet.sim.held, "the zone")

    process.kill()
    wait_for(lambda: "plan gave" in process.log.read_text(), "the command's end")
    fleet.sim.release()

    assert "plan gave 2" in process.log.read_text()  # so its reads were served
    assert "tainted" not in str(state(fleet))
    assert_passes(fleet)
    assert fleet.sim.count(write=True) == 2


def test_what_a_stack_protects_is_not_deleted(fleet):
    fleet.worker()
    prepare(fleet.folder, configurations.pools(1, []))
    assert bare(fleet, "apply").returncode == 0
    (fleet.folder / "stack.yaml").write_text(
        "stack: pools\nresources:\n  pool:\n    kind: ibm_container_worker_pool\n"
        "    adopt: true\n    protect: true\n    cluster: shop\n    worker_pool_name: pool0\n"
        "    machine_type: b3c.4x16\n    size_per_zone: 2\n"
    )
    applied = fleet.run("apply", "stack.yaml", "--yes")
    assert applied.code == 0, applied

    finished = guard(fleet, "destroy")

    assert (finished.code, "stack pools protects pool" in finished.out) == (1, True)
    assert fleet.sim.count("iks.delete_pool") == 0


def test_it_exits_as_its_command_did_and_leaves_it_its_input(fleet):
    def run(*command):
        return fleet.run("guard", "--", *command)

    seven = run("sh", "-c", 'echo "$1 $PYDANTIC_DISABLE_PLUGINS"; exit 7', "-", "--json")
    assert (seven.code, seven.out) == (7, "--json \n")
    assert "No call came through" in seven.err
    assert run("sh", "-c", "kill -TERM $$").code == -signal.SIGTERM
    assert run("no-such-command").code == 127
    reader = [sys.executable, "-c", "print(input())"]
    piped = fleet.spawn("guard", *reader, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert piped.communicate("yes\n")[0] == "yes\n"


def test_each_regions_calls_go_to_its_own_endpoint(fleet):
    vpc, main = "IBMCLOUD_IS_NG_API_ENDPOINT", {"name": "main"}
    second = fleet.enter_context(Server(elsewhere := Simulator(time_scale=SCALE, seed=1)))
    with fleet.sim.world() as world, elsewhere.world() as other:
        other.service(Iam).tokens = world.service(Iam).tokens  # as one IAM serves all regions
    by_region = {"us-south": fleet.env.pop(vpc), "eu-de": f"{second.url}/v1"}
    (path := fleet.folder / "endpoints.json").write_text(json.dumps({vpc: {"public": by_region}}))
    fleet.env["IBMCLOUD_ENDPOINTS_FILE_PATH"] = str(path)
    resources = {"ibm_is_vpc.here": main, "ibm_is_vpc.there": main | {"alias": "eu"}}
    prepare(fleet.folder, resources, eu={"region": "eu-de"})
    elsewhere.add_faults(Fault("error_after_commit", route="vpc.create_vpc"))

    assert_passes(fleet)

    assert fleet.sim.count("vpc.create_vpc") == elsewhere.count("vpc.create_vpc") == 1


def test_the_demo_fails_bare_and_passes_guarded(fleet):
    shown = fleet.run("demo", "--guard", "--json").json

    assert shown["bare"] == {"exit_code": 1, "made": 14, "orphaned": 2, "tainted": 0}
    assert shown["guarded"] == {"exit_code": 0, "made": 20, "orphaned": 0, "tainted": 0}
    assert fleet.sim.count() == 0
