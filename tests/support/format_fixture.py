"""A backup with runs in flight, and the calls that bring a simulator to the same moment.

From tests/, `python -m support.format_fixture` writes the pair for the present format. Once that
format is released, its pair must never be written again: later releases prove that they open it.
"""

import json
from pathlib import Path

import httpx

from moorage.ledger.keys import FORMAT
from moorage.service.admin.backup import back_up
from support.iks_stacks import classic_pool
from support.redis_server import RedisServer
from support.world import BASE_URL, Death, World

FOLDER = Path(__file__).parents[1] / "service" / "fixtures"
CLUSTERS = ("shop", "web", "spare")


def backup_of(version):
    return FOLDER / f"format-{version}.backup"


def _cloud_of(version):
    return FOLDER / f"format-{version}.cloud.json"


def _seed(world):
    for name in CLUSTERS:
        world.sim.seed_cluster(name, size=1)


def _ids(world):
    return sorted(item.id for item in world.sim.inventory() if item.type in ("cluster", "pool"))


def rebuild_cloud(world, version):
    cloud = json.loads(_cloud_of(version).read_text())
    _seed(world)
    with httpx.Client(transport=world.transport, base_url=BASE_URL) as http:
        grant = "urn:ibm:params:oauth:grant-type:apikey"
        form = {"grant_type": grant, "apikey": world.env["IBMCLOUD_API_KEY"]}
        for write in cloud["writes"]:
            world.clock.time = write["at"]
            token = http.post("/identity/token", data=form).json()["access_token"]
            headers = {"Authorization": f"Bearer {token}"}
            answer = http.request(
                write["method"], write["path"], json=write["body"], headers=headers
            )
            answer.raise_for_status()
    world.clock.time = cloud["at"]
    assert _ids(world) == cloud["ids"], "the simulator must keep giving these ids for this seed"


class _Recorder(httpx.BaseTransport):
    def __init__(self, world):
        self.inner, self.clock, self.writes, self.fatal = world.transport, world.clock, [], False

    def handle_request(self, request):
        at, response = self.clock(), self.inner.handle_request(request)
        if request.method != "GET" and "/identity/" not in request.url.path:
            body = json.loads(request.content or "null")
            path = request.url.raw_path.decode()
            self.writes.append({"at": at, "method": request.method, "path": path, "body": body})
            if self.fatal:
                raise Death
        return response


def _write_pair(world):
    _seed(world)
    recorder = world.transport = _Recorder(world)
    world.restart()

    def stack(name, cluster, **pools):
        resources = {
            pool: classic_pool(size, cluster=cluster, worker_pool_name=pool)
            for pool, size in pools.items()
        }
        return world.load({"stack": name, "resources": resources})

    def moorage():
        return world.moorage.acting_as("fixture", "python")

    world.finish(moorage().apply(stack("done", "spare", kept=1)))
    # No drain, as the plan's look at the nodes would use up random numbers that later ids need.
    move = {"cluster": "web", "pool": "default", "flavor": "m3c.8x64", "drain": False}
    moorage().act("replace-pool", move)
    world.work_until(lambda: world.sim.count("iks.add_zone") == 2)
    world.work_for(60)
    # This worker dies after its create has gone out: the intent is open and the lease is held.
    recorder.fatal = True
    moorage().apply(stack("shop", "shop", edge=2))
    world.work_until(lambda: world.sim.count("iks.create_pool") == 3)
    moorage().apply(stack("unplanned", "spare", late=1))

    backup_of(FORMAT).unlink(missing_ok=True)
    back_up(world.store, backup_of(FORMAT))
    backup_of(FORMAT).chmod(0o644)
    cloud = {"at": world.clock(), "ids": _ids(world), "writes": recorder.writes}
    _cloud_of(FORMAT).write_text(json.dumps(cloud, indent=1) + "\n")


if __name__ == "__main__":
    with RedisServer() as server:
        _write_pair(World(server.client))
