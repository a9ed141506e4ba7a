"""A cluster with a pool, approval rules, and the things that happen behind a plan's back."""

from moorage.simulator import Fault
from moorage.workflows.model.approvals import ApprovalRule, Requirement
from support.iks_stacks import classic_pool
from support.running_clusters import pools


def require(world, *risks, scoped=()):
    world.approvals = ApprovalRule(
        frozenset(risks), scoped=frozenset(Requirement(*s) for s in scoped)
    )
    world.restart()


def approve(world, run, by="ben"):
    return world.finish(world.moorage.acting_as(by, "api").approve(run.id, run.plan_hash))


def stack(name="shop", **resources):
    return {"stack": name, "resources": resources}


def edge(size, **changes):
    return stack(edge=classic_pool(size=size, **changes))


def resize(world, size, pool="edge", cluster="shop", **options):
    params = {"cluster": cluster, "pool": pool, "size": size}
    return world.finish(world.moorage.act("resize-pool", params, **options))


def size_of(world, pool="edge"):
    return pools(world)[pool]["size"]


def grow_by_hand(world, size, pool="edge"):
    world.sim.autoscale("shop", pool, enabled=False, size=size)
    world.clock.sleep(60)


def deny_one_write(world):
    world.sim.add_faults(Fault("forbidden", write=True, route="iks.*", times=1))


def changes(run):
    return [(c.attribute, c.before, c.after) for op in run.operations for c in op.changes]
