"""What a release did while its names and ledgers were recorded. Today's code does the same again.

The fixtures follow from these, so change none without running the generator on the release.
"""

from functools import partial

from formats.stage import SAMPLES, act, apply, destroy, read

from moorage.simulator import Fault
from support import api

CRN = "crn:v1:bluemix:public:secrets-manager:us-south:a/0000:1111:secret:"
DEFAULT = {"cluster": "shop", "pool": "default"}
ACTIONS = {
    "resize-pool": DEFAULT | {"size": 1},
    "replace-pool": DEFAULT | {"flavor": "big"},
    "update-master": {"cluster": "shop", "version": "1.35"},
    "update-workers": {"cluster": "shop"},
    "upgrade-cluster": {"cluster": "shop", "version": "1.36"},
    "rotate-certificate": {"cluster": "shop", "secret": "tls", "crn": f"{CRN}2"},
}
CERTIFICATE = f"""\
stack: certs
resources:
  tls: {{kind: ibm_container_alb_cert, cluster_id: shop, secret_name: tls, cert_crn: "{CRN}1"}}
"""
SCHEDULES = [
    {"name": "grow", "cron": "@hourly", "action": "resize-pool", "params": DEFAULT | {"size": 2}}
]


def edge(size=1, stack="shop", **changes):
    pool = {
        "kind": "ibm_container_worker_pool",
        "cluster": "shop",
        "worker_pool_name": "edge",
        "machine_type": "b3c.4x16",
        "size_per_zone": size,
        "zones": [{"zone": "dal10", "private_vlan_id": "1001", "public_vlan_id": "2001"}],
    }
    return {"stack": stack, "resources": {"edge": pool | changes}}


def action(name, **params):
    return act(name, ACTIONS[name] | params)


def seed(stage, provider="classic", size=1):
    stage.cloud.control("seed_cluster", "shop", provider, size=size, version="1.34")


def life_of(name, stage):
    stage.cloud.replay(read(SAMPLES)["ground"])
    stacks = read(SAMPLES)["stacks"][name]
    for label, stack in stacks.items():
        stage.carry_out(label, apply(stack))
    stage.carry_out("delete", destroy(stack))


def resize(stage, provider):
    seed(stage, provider)
    stage.carry_out("grow", action("resize-pool", size=2))
    stage.carry_out("shrink", action("resize-pool"))


def replace_pool(stage, provider):
    seed(stage, provider)
    stage.cloud.control("seed_pool", "shop", "web", autoscale=True, taints={"a": "b:NoSchedule"})
    stage.carry_out("autoscaled", action("replace-pool", pool="web"))
    stage.carry_out("renamed", action("replace-pool", new_name="main", drain=False))


def update(stage, provider):
    seed(stage, provider, size=2)
    stage.carry_out("update-master", action("update-master"))
    stage.carry_out("update-workers", action("update-workers"))


def upgrade(stage, provider):
    seed(stage, provider)
    stage.carry_out("upgrade-cluster", action("upgrade-cluster"))


def rotate(stage, provider):
    seed(stage, provider)
    stage.until_stopped(stage.ask(apply(CERTIFICATE)))
    stage.carry_out("rotate-certificate", action("rotate-certificate"))


def cancel(stage, provider):
    seed(stage, provider)
    stage.cloud.control("seed_pool", "shop", "web", autoscale=True)
    stage.until_stopped(stage.ask(action("update-master")))
    for request in (action("update-workers"), action("replace-pool", pool="web")):
        run = stage.ask(request)
        pods = len(stage.world.sim.effects(type="pod"))
        stage.work_until(lambda pods=pods: stage.world.sim.effects(type="pod")[pods:])
        stage.moorage.cancel(run.id)
        stage.keep(f"{request['action']}, with a node cordoned", (run, request, "tidying up"))
        stage.until_stopped(run, "cancelled")


def replace_and_prune(stage):
    seed(stage)
    stage.until_stopped(stage.ask(apply(edge())))
    stage.carry_out("replace", apply(edge(hardware="dedicated"), replace=["edge"]))
    stage.carry_out("prune", apply(CERTIFICATE.replace("certs", "shop"), prune=True))


def paused(stage):
    seed(stage, size=2)
    stage.until_stopped(stage.ask(action("update-master")))
    run = stage.ask(request := action("update-workers"))
    stage.work_until(lambda: stage.world.sim.effects(type="pod"))
    stage.moorage.pause(run.id)
    stage.until_stopped(run, "paused")
    stage.keep("by a person, in a roll", (run, request, "resume"))


def past_its_deadline(stage):
    seed(stage)
    stage.cloud.control("add_faults", "invisible", write=True, seconds=100, times=1)
    run = stage.until_stopped(stage.ask(request := apply(edge(timeout="1m"))), "paused")
    assert run.pause_reason == "deadline"
    stage.keep("for a pool that is slow to show", (run, request, "resume"))


def in_doubt(stage):
    seed(stage)
    stage.cloud.control("add_faults", "master_update_fails", times=1)
    stage.world.sim.add_faults(Fault("drop_after_commit", method="PUT", times=1))
    run = stage.ask(request := action("update-master"))
    stage.until_written("iks.update_master")
    stage.world.clock.sleep(3600)
    assert stage.until_stopped(run, "paused").pause_reason == "doubt"
    stage.keep("about a master's update", (run, request, "a verdict"))


def failed(stage):
    seed(stage)
    stage.until_stopped(stage.ask(apply(edge())))
    stage.world.sim.add_faults(Fault("error", write=True, status=400, times=1))
    run = stage.until_stopped(stage.ask(request := destroy(edge())), "failed")
    stage.keep("a destroy, to be resumed", (run, request, "resume"))
    stage.keep("a destroy, to be asked for again", (run, request, "nothing"))
    stage.moorage.cancel(run.id)

    stage.cloud.control("add_faults", "master_update_fails", times=1)
    run = stage.until_stopped(stage.ask(request := action("update-master")), "failed")
    stage.keep("a master's update", (run, request, "resume"))
    stage.until_stopped(stage.moorage.resume(run.id))


def queued(stage):
    seed(stage, size=2)
    first = stage.ask(growing := apply(edge(2), idempotency_key="first"))
    stage.keep("not yet planned", (first, growing, "nothing"))
    stage.until_written("iks.create_pool")
    for label, request in (("its stack", apply(edge(1))), ("a lock", action("update-master"))):
        run = stage.ask(request)
        stage.work_until(lambda run=run: stage.moorage.summary(run.id).state == "queued")
        stage.keep(f"for {label}", (first, growing, "nothing"), (run, request, "nothing"))
        stage.moorage.cancel(run.id)


def _losing(stage):
    """Requests that lose something, in an order in which each can follow the last."""
    seed(stage, size=2)
    stage.until_stopped(stage.ask(apply(edge(2))))
    stage.until_stopped(stage.ask(action("update-master")))
    return {
        "shrink by a stack": apply(edge(1)),
        "shrink by an action": action("resize-pool"),
        "roll": action("update-workers", pool="default"),
        "pool replacement": apply(edge(1, machine_type="big")),
        "destroy": destroy(edge(1, machine_type="big")),
    }


def _keep_running(stage, label, run, request):
    stage.work_until(lambda: stage.moorage.summary(run.id).state == "running")
    stage.keep(f"{label}, running, with nothing sent", (run, request, "nothing"))
    stage.until_written("iks.*")
    stage.keep(f"{label}, running", (run, request, "nothing"))
    stage.until_stopped(run)


def approvals(stage):
    requests = _losing(stage)
    stage.require_approval(["all"])
    for label, request in requests.items():
        run = stage.until_stopped(stage.ask(request), "awaiting_approval")
        stage.keep(f"{label}, awaiting approval", (run, request, "approval"))
        stage.approve(run.id)
        stage.keep(f"{label}, just approved", (run, request, "approval"))
        _keep_running(stage, label, run, request)


def confirmed(stage):
    for label, request in _losing(stage).items():
        shown = stage.until_stopped(stage.ask(request, dry_run=True))
        run = stage.ask(request, confirmed_plan=shown.plan_hash)
        stage.keep(f"{label}, not yet planned", (run, request, "nothing"))
        _keep_running(stage, label, run, request)


def schedule(stage):
    seed(stage)
    stage.tick(SCHEDULES)
    stage.world.clock.sleep(3600)
    stage.tick(SCHEDULES)
    [run] = stage.moorage.runs()
    stage.note_fingerprint("its run", run.id)
    stage.until_written("iks.*")
    stage.keep("in its first run", (run, action("resize-pool", size=2), "nothing"))


def requests(stage):
    """Options and doors that the other scenarios leave at their defaults."""
    seed(stage)
    full = edge(
        adopt=True, protect=True, timeout="1h", ignore_changes=["labels"], moved_from="old"
    ) | {"region": "us-south", "resource_group": "default", "outputs": {"id": "${edge.id}"}}
    asked = {
        "a stack with every option": apply(full),
        "an action in a named region": act("resize-pool", ACTIONS["resize-pool"], region="eu-de"),
        **{name: action(name, timeout="1h") for name in ACTIONS},
    }
    for label, request in asked.items():
        stage.note_fingerprint(label, stage.ask(request, dry_run=True).id)

    stack = edge(cluster="dev")
    bodies = {
        "apply": api.applying(stack, prune=True, replace=["edge"]),
        "destroy": api.applying(stack, "destroy"),
        "action": {"action": "resize-pool", "params": ACTIONS["resize-pool"] | {"cluster": "dev"}},
    }
    with api.serving(stage.world, stage.server, api.write_configuration(stage.folder)) as door:
        for label, body in bodies.items():
            run_id = door.start("team", body, key=label)
            stage.note_fingerprint(f"a limited token's {label}", run_id)
    stage.observe()

    stage.world.restart(MOORAGE_READ_ONLY="1")
    stage.note_fingerprint("a read-only apply", stage.ask(apply(edge()), dry_run=True).id)


def scenarios():
    found = {name: partial(life_of, name) for name in read(SAMPLES)["stacks"]}
    for play in (resize, replace_pool, update, upgrade, rotate, cancel):
        for provider in ("classic", "vpc-gen2"):
            found[f"{play.__name__} {provider}"] = partial(play, provider=provider)
    halted = (paused, past_its_deadline, in_doubt, failed, queued)
    others = (replace_and_prune, *halted, approvals, confirmed, schedule, requests)
    return found | {play.__name__: play for play in others}
