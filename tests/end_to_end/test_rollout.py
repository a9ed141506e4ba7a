"""25 clusters in two accounts, on real workers and by the command line, with much going wrong."""

import time
from datetime import UTC, datetime

import yaml

from moorage.simulator import Fault
from support.fleet import Fleet
from support.redis_server import wait_for
from support.rollouts import HEALTHY, changes, disruptive_writes, states, upgraded, written
from support.two_accounts import ACCOUNTS

TIME_SCALE = 0.001
PERIOD, OPEN_FOR = 60, 52  # real seconds: the window opens with each minute


def test_a_fleet_is_upgraded_under_one_approval(tmp_path):
    config = tmp_path / "moorage.yaml"
    config.write_text(yaml.safe_dump({"accounts": ACCOUNTS, "approvals": {"required_for": "all"}}))
    with Fleet(tmp_path, TIME_SCALE, env={"MOORAGE_CONFIG": str(config)}) as fleet:
        sim, moorage = fleet.sim, fleet.moorage
        fleet.env |= sim.seed_fleet(25, size=2) | {"IBMCLOUD_API_KEY": ""}
        # The simulator's clock, as the time of day.
        offset = time.time() - time.monotonic()
        file = written(
            {"name": "canary", "account": "dev", "clusters": ["dev-01"], "soak": "30m"},
            {"name": "dev", "account": "dev", "at_once": "50%"},
            {"name": "prod", "account": "prod", "at_once": 5},
            window={"cron": "* * * * *", "lasts": f"{OPEN_FOR}s"},
            healthy=HEALTHY,
            connections={"shop": {"url": f"{fleet.server.url}/apps"}},
        )
        (tmp_path / "spring.yaml").write_text(yaml.safe_dump(file))
        workers = [fleet.worker(), fleet.worker()]
        sim.add_faults(
            Fault("error_after_commit", route="iks.*", write=True, probability=0.15),
            Fault("drop_after_commit", write=True, probability=0.1),
        )

        asked = fleet.run("apply", "spring.yaml", "--yes", "--json")
        assert (asked.code, asked.json["state"]) == (3, "awaiting_approval"), asked.err
        assert "Stage prod: 15 clusters in account prod; 5 at a time" in asked.err
        run_id = asked.json["id"]
        assert fleet.run("approve", run_id, env={"LOGNAME": "someone else"}).code == 0

        def until(condition, what):
            """A write whose worker was killed before it left needs a person's verdict."""

            def is_true():
                for child in moorage.runs(state="paused", limit=50):
                    if child.pause_reason == "doubt" and child.parent and child.stopped:
                        ops = moorage.run(child.id).operations
                        stuck = next(op.resource for op in ops if op.state == "paused")
                        moorage.resume(child.id, assume="not-done", operation=stuck)
                time.sleep(0.1)
                return condition()

            wait_for(is_true, what, seconds=900)

        until(lambda: upgraded(sim), "the canary's master")
        sim.set_health("dev-01", False)
        until(lambda: moorage.summary(run_id).pause_reason == "unhealthy", "a bad reading")
        shown = fleet.run("show", run_id)
        assert "answered 503" in shown.err and "waits for stage canary" in shown.out
        read_badly = next(each.time for each in sim.calls("apps.health") if each.status == 503)
        assert not [each for each in disruptive_writes(sim) if each.time > read_badly]
        assert upgraded(sim) == ["dev-01"]
        sim.set_health("dev-01", True)
        assert fleet.run("resume", run_id, "--detach").code == 0

        for count in (3, 12):
            until(lambda count=count: len(upgraded(sim)) >= count, "more masters")
            workers.pop(0).kill()
            workers.append(fleet.spawn("worker"))
        until(lambda: len(upgraded(sim)) >= 16, "more masters")
        fleet.redis.kill()
        fleet.redis.start()
        # However fast the machine is, a window closes while a cluster is half done.
        until(lambda: len(upgraded(sim)) >= 21, "the last masters")
        if not waited_in_mid_roll(moorage, run_id):
            moorage.pause(run_id)
            time.sleep((OPEN_FOR - time.time()) % PERIOD)
            moorage.resume(run_id)
        until(lambda: moorage.summary(run_id).state in ("succeeded", "failed"), "the end")

        run = moorage.run(run_id)
        assert list(states(run).values()) == ["succeeded"] * 25, run.error
        assert waited_in_mid_roll(moorage, run_id)
        masters, nodes = changes(sim)
        assert (list(masters.values()), list(nodes.values())) == ([1] * 25, [1] * 50)
        times = [each.time + offset for each in disruptive_writes(sim)]
        assert not [datetime.fromtimestamp(t, UTC) for t in times if t % PERIOD > OPEN_FOR]
        assert [each.type for each in moorage.events(run_id)].count("run.approved") == 1
        assert "25 of 25 clusters changed" in fleet.run("show", run_id, "--report").out


def waited_in_mid_roll(moorage, run_id):
    children = filter(None, (op.run for op in moorage.run(run_id).operations))
    return any("waits for its window" in e.text for run in children for e in moorage.events(run))
