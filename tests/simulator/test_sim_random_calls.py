import json
import random
import re
from urllib.parse import urlencode

import pytest

from moorage.simulator import Fault, Request, iks
from support.sim_user import SimUser


def arguments(chance, sim):
    """Every field that any route reads: mostly sensible, now and then of the wrong type."""

    def some(kind):
        return chance.choice([item.id for item in sim.inventory(kind)] or ["none"])

    pool, zone = chance.choice(["default", "a", "b"]), chance.choice(["dal10", "us-south-1"])
    worker, size = some("worker"), chance.randrange(4)
    values = {
        **dict.fromkeys(["name", "workerpool", "workerPoolID"], pool),
        **dict.fromkeys(["zone", "id"], zone),
        **dict.fromkeys(["worker", "workerID"], worker),
        **dict.fromkeys(["size", "sizePerZone", "workerCount"], size),
        **dict.fromkeys(["machineType", "flavor", "subnetID", "crn", "instance_id", "crk_id"], "x"),
        "cluster": chance.choice(["classic", "vpc"]),
        "albID": some("alb"),
        "action": "update",
        "state": "resizing",
        "version": "1.37",
        "enable": chance.random() < 0.7,
        "addons": [{"name": "istio"}],
        "zones": [{"id": zone, "subnetID": "x"}],
    }
    values[chance.choice(list(values))] = chance.choice([None, [[]], {"a": 1}, -1, "", 1.5])
    return values


@pytest.mark.parametrize("seed", range(10))
def test_any_calls_in_any_order_get_answers_and_keep_the_counts_true(seed):
    chance, user = random.Random(seed), SimUser(seed=seed)
    sim = user.sim
    clusters = [sim.seed_cluster("classic"), sim.seed_cluster("vpc", "vpc-gen2")]
    sim.add_faults(Fault("worker_fails", probability=0.1))
    routes = [route for route in iks.api.routes if route.name != "iks.delete_cluster"]
    headers = {"authorization": user.http.headers["Authorization"]}

    for _ in range(1000):
        route, values = chance.choice(routes), arguments(chance, sim)
        path = re.sub(r"\{(\w+)\}", lambda match, v=values: str(v[match[1]]), route.path)
        body = json.dumps(values).encode()
        answer = sim.handle(Request(route.method, f"{path}?{urlencode(values)}", headers, body))
        assert answer.status < 500
        ready = sum(worker.usable for worker in sim.inventory("worker"))
        assert ready == sum(sim.capacity(cluster).ready for cluster in clusters)
        user.wait(chance.choice([0, 0, 0, 12]))

    assert len(sim.effects()) > 20
    for cluster in clusters:
        user.log_in()
        user.send("DELETE", f"/v1/clusters/{cluster}")
    user.settle()
    assert sim.inventory() == []
