"""A service with real workers, and a run in each state that the console has a view of."""

from dataclasses import dataclass
from functools import partial

import yaml

from moorage.simulator import Fault
from support.api import ENVIRONMENT, applying, pool_stack, spawn_api, write_configuration
from support.iks_stacks import classic_pool
from support.redis_server import wait_for
from support.rollouts import CANARY, DEV, PROD, written
from support.two_accounts import ACCOUNTS

SCHEDULES = [
    {
        "name": "nightly-drift",
        "cron": "0 3 * * *",
        "timezone": "Europe/Berlin",
        "action": "check",
        "account": "dev",
        "params": {"stack": "shop"},
    },
    {
        "name": "keep-size",
        "cron": "* * * * *",
        "action": "resize-pool",
        "account": "dev",
        "params": {"cluster": "ledger", "pool": "default", "size": 1},
    },
]


@dataclass
class Scene:
    fleet: object
    process: object  # the API's
    api: object
    url: str
    worker: object
    payments: str  # the id of the cluster that needs approvals
    runs: dict

    def start(self, action, who="jenkins", account="dev", **params):
        return self.api.start(who, {"action": action, "account": account, "params": params})


def set_scene(fleet):
    sim = fleet.sim
    keys = sim.seed_fleet(5, 1)
    in_dev = partial(sim.seed_cluster, account=ACCOUNTS["dev"]["id"])
    in_dev("dev"), in_dev("shop", size=1), in_dev("ledger", size=1), in_dev("search", "vpc-gen2")
    *_, broken = sim.inventory("worker")
    sim.break_worker(broken.id)
    payments = sim.seed_cluster("payments", "vpc-gen2", size=3, account=ACCOUNTS["prod"]["id"])
    pools = {name: classic_pool(worker_pool_name=name) for name in ("edge", "batch", "web")}
    shop = {"stack": "shop", "resources": pools, "outputs": {"edge_id": "${edge.id}"}}
    (fleet.folder / "shop.yaml").write_text(yaml.safe_dump(shop))
    configuration = write_configuration(
        fleet.folder,
        accounts=ACCOUNTS,
        approvals={"rules": [{"clusters": ["payments"], "required_for": ["all"]}]},
        stacks={"shop": "shop.yaml"},
        schedules=SCHEDULES,
    )
    fleet.env |= ENVIRONMENT | keys | {"MOORAGE_CONFIG": str(configuration), "IBMCLOUD_API_KEY": ""}
    sim.add_faults(
        Fault("error_after_commit", route="iks.create_*pool*", contains="edge", times=1),
        Fault("error", route="iks.*_worker", write=True, contains=broken.id, times=1),
        Fault("error", route="iks.create_*pool*", contains="gpu", status=400),
    )
    worker = fleet.worker()
    process, api = spawn_api(fleet)
    scene = Scene(fleet, process, api, str(api.base_url).rstrip("/"), worker, payments, {})
    failing = pool_stack("training", "dev", worker_pool_name="gpu")
    scene.runs = {
        "applied": api.start("jenkins", applying(shop) | {"account": "dev"}),
        "failed": api.start("ben", applying(failing) | {"account": "dev"}),
        "doubt": scene.start("replace-worker", cluster="search", worker=broken.id, drain=False),
        "approval": scene.start(
            "resize-pool", account="prod", cluster="payments", pool="default", size=2
        ),
        "rollout": api.start(
            "root",
            applying(written(CANARY, DEV | {"clusters": ["dev-*"]}, _ASKS, action="update-master")),
        ),
    }
    for run_id in scene.runs.values():
        wait_for(lambda run_id=run_id: fleet.moorage.summary(run_id).stopped, run_id)
    return scene


_ASKS = PROD | {"clusters": ["prod-*"], "approve": True}
