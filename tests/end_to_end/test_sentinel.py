"""Real workers, Flower and the guard on a primary, two replicas and three Sentinels."""

import json

from soak.run import soak

from moorage.simulator import Fault
from moorage.simulator.terraform import configurations
from moorage.simulator.terraform.folder import prepare
from support.fleet import Fleet
from support.hosting import POOL, FlowerProcess
from support.redis_server import wait_for
from support.replicated_redis import PASSWORD, SENTINEL_PASSWORD, SentinelGroup
from support.world import load


def test_a_small_soak_through_a_kill_and_a_partition(tmp_path):
    sizes = {"operations": 8, "kills": 0, "failovers": 2, "teams": 1, "minutes": 10}
    totals = soak(tmp_path, **sizes, seed=1, time_scale=0.002, gap=1, short=True)

    assert totals["failovers by kill"] == totals["failovers by partition from all but Moorage"] == 1
    assert totals["operations"] >= 8


def test_every_process_outlives_a_failover_with_passwords_and_tls(tmp_path):
    with SentinelGroup(tmp_path, tls=True) as group, Fleet(tmp_path, redis=group) as fleet:
        fleet.sim.seed_cluster("shop")
        worker, flower = fleet.worker(), FlowerProcess(fleet)
        prepare(fleet.folder, configurations.pools(1))
        fleet.sim.add_faults(Fault("hold", route="iks.create_pool", times=1))
        guard = fleet.spawn("guard", "--", "./terraform", "apply")
        wait_for(fleet.sim.held, "Terraform's create")

        (old := group.primary()).kill()
        fleet.sim.release()
        wait_for(lambda: group.primary() is not old, "the failover")

        assert guard.wait(240) == 0, guard.log.read_text()
        wait_for(group.primary().client.pubsub_numpat, "Flower's new subscription")
        run = fleet.finish(fleet.moorage.apply(load(POOL)))
        assert run.state == "succeeded" and worker.poll() is None
        assert fleet.sim.count("iks.create_pool") == 2
        assert len(flower.rows_when_all(run, "SUCCESS")) >= 3
        assert flower.http.get("/api/queues/length").json()["active_queues"][0]["messages"] == 0
        page = flower.http.get("/broker").text
        assert "rediss+sentinel://" in page

        checks = {each["check"]: each for each in fleet.run("doctor", "--json").json["checks"]}
        assert checks["sentinels"]["status"] == checks["workers"]["status"] == "ok"
        assert "1 of 2 are in touch" in checks["replicas"]["detail"]
        shown = "".join([page, json.dumps(checks), *(log.read_text() for log in fleet.logs)])
        assert PASSWORD not in shown and SENTINEL_PASSWORD not in shown
