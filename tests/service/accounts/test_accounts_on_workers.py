"""Named accounts with real processes: a shared worker, a command's own, and `up`."""

from pathlib import Path

import pytest
import yaml
from celery import Celery

from moorage.config.redis_url import broker_url
from moorage.ledger import reading
from support.fleet import Fleet
from support.hosting import printed
from support.redis_server import wait_for
from support.two_accounts import ACCOUNTS, GROW, KEYS, seed, workers_in

RESIZE = ("run", "resize-pool", "--cluster", "shop", "--pool", "default", "--size", 2)


def configure(fleet):
    seed(fleet.sim)
    path = fleet.folder / "moorage.yaml"
    path.write_text(yaml.safe_dump({"accounts": ACCOUNTS}))
    fleet.env |= {"MOORAGE_CONFIG": str(path), "IBMCLOUD_API_KEY": ""}


def test_one_worker_serves_both_accounts_by_command_and_by_task(fleet):
    configure(fleet)
    worker = fleet.worker("--debug-http", env=KEYS)
    app = fleet.enter_context(Celery("theirs", broker=broker_url(fleet.redis.url)))
    asked = {"action": "resize-pool", "params": GROW}

    unsaid = fleet.run(*RESIZE, "--yes")
    unanswered = fleet.run(*RESIZE, "--account", "prod")
    app.send_task("moorage.start", kwargs=asked, queue="moorage")
    printed(worker, "(several accounts)")
    assert (unsaid.code, unanswered.code, workers_in(fleet.sim)) == (2, 2, (1, 1))
    assert "In account prod, region us-south. Go ahead?" in unanswered.err

    own_key = {"IBMCLOUD_API_KEY": KEYS["DEV_KEY"]}
    named = fleet.run(*RESIZE, "--account", "prod", "--yes", "--json", env=own_key)
    assert (named.code, named.json["account"], workers_in(fleet.sim)) == (0, "prod", (1, 2))
    assert "your own key, which is for account dev, is not used" in named.err

    app.send_task("moorage.start", kwargs=asked | {"account": "dev"}, queue="moorage")
    wait_for(lambda: len(fleet.moorage.runs()) == 2)
    assert fleet.finish(fleet.moorage.runs()[0]).state == "succeeded"
    assert workers_in(fleet.sim) == (2, 2)
    assert not any(key in log.read_text() for key in KEYS.values() for log in fleet.logs)
    worker.terminate()
    assert (worker.wait(60), reading.live_workers(fleet.store)) == (0, [])


def test_a_command_with_its_own_worker_needs_that_accounts_key(tmp_path):
    with Fleet(tmp_path, embedded=True) as fleet:
        configure(fleet)
        resize = (*RESIZE, "--account", "prod", "--yes")

        missing = fleet.run(*resize, env={"DEV_KEY": KEYS["DEV_KEY"]})
        swapped = fleet.run(*resize, env={"PROD_KEY": KEYS["DEV_KEY"]})
        done = fleet.run(*resize, env=KEYS)
        imported = fleet.run("import", "--cluster", "shop", "--account", "prod", env=KEYS)

        assert (missing.code, "Set PROD_KEY" in missing.err) == (2, True)
        assert (swapped.code, "PROD_KEY holds a key of account" in swapped.err) == (2, True)
        assert (done.code, workers_in(fleet.sim)) == (0, (1, 2))
        assert yaml.safe_load(imported.out)["account"] == "prod"
        assert "default_pool_size: 2" in imported.out


@pytest.mark.skipif(not Path("/proc/self/environ").exists(), reason="it reads /proc")
def test_up_gives_the_keys_to_its_worker_alone(fleet):
    configure(fleet)
    up = fleet.spawn("up", "--api-port", 0, "--flower-port", 0, env=KEYS)
    printed(up, "(Moorage is up)")

    children = Path(f"/proc/{up.pid}/task/{up.pid}/children").read_text().split()
    has_keys = {
        name: any(key in Path(f"/proc/{pid}/environ").read_text() for key in KEYS.values())
        for pid in children
        for name in ("api", "flower", "worker")
        if name in Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    }
    up.terminate()

    assert has_keys == {"api": False, "flower": False, "worker": True}
    assert up.wait(120) == 0
