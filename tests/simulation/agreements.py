"""Judges whether each effect was agreed to, and fell on the object that was named.

It knows what people did, what the run's public JSON showed them, and what the cloud holds. It never
asks the product what is lost, or whether a rule applies.
"""

from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase

from moorage.service.runs.models import Run
from moorage.workflows.executor.attempt import OLDEST_READ_SECONDS
from simulation.namesakes import HOME
from simulation.violation import Violation, label

SIZES = ("size_per_zone", "worker_count", "default_pool_size")


@dataclass(frozen=True)
class Sending:
    """How things stood when a write left."""

    run: Run
    pools: dict  # the size and zones of each that was not on its way out
    rules: list  # those that were in force when the run last started
    approved: list  # plans
    agreed: list | None  # plans; None if its requester took whatever the plan would be
    # A change from this moment on may have come after the worker's last look.
    unseen_from: float


@dataclass(frozen=True)
class Taken:
    """What an effect took away."""

    risk: str = ""  # delete or replace; empty if nothing
    added: tuple = ()  # the outsiders' changes that went with it
    sizes: tuple = ()  # of a shrink: before and after
    pool: str = ""  # the name of the one that shrank


class Agreements:
    def __init__(self, simulation):
        self.simulation = simulation
        self.stalest_read = 0
        self._made_at = {}  # by the plan's hash
        self._started_at = {}  # by run, the latest time
        self._approved = defaultdict(list)
        self._agreed = {}  # by run, if its requester is particular
        self._sent = {}
        self._has_written = set()
        self._has_superseded = {}

    def planned(self, plan_hash):
        self._made_at.setdefault(plan_hash, self.simulation.scheduler.time)

    def asked(self, run, confirmed):
        """For a new run or a revival. `confirmed` holds the plan that was read, if it was."""
        if confirmed is None:
            self._agreed.pop(run, None)
        else:
            self._agreed.setdefault(run, []).extend(confirmed)

    def resumed(self, shown):
        if shown.id in self._started_at and shown.state in ("paused", "failed"):
            self._agreed.setdefault(shown.id, []).append(shown)

    def approved(self, run, shown):
        self._approved[run].append(shown)
        if run in self._agreed and run in self._started_at:
            self._agreed[run].append(shown)

    def run_is(self, run_id, state):
        if state == "running":
            self._started_at[run_id] = self.simulation.scheduler.time
        if state not in ("cancelled", "failed"):
            return
        run = self.simulation.home.moorage.run(run_id)
        # A run that has tidying to do must be cancelled before its successor's last plan is made.
        if run.detail.startswith("superseded by run ") and not run.settling:
            self._has_superseded[run.detail.split()[-1]] = run.id
        elif state == "failed" and run.refused:
            self.simulation.note("refusals")
            if run.id in self._has_written:
                raise Violation("refused too late", f"{run.id} wrote, and is now refused")
            if other := self._has_superseded.get(run.id):
                raise Violation("refused too late", f"{run.id} cancelled {other}: {run.error}")

    def sending(self, write, visit_began):
        simulation, run = self.simulation, write[0].partition("/")[0]
        account, started = simulation.requests[run].account, self._started_at.get(run)
        if started is None:
            raise Violation("not agreed", f"{run} writes, and has never been running")
        simulation.catch_up()
        self._has_written.add(run)
        looked = min(visit_began, max(started, visit_began - OLDEST_READ_SECONDS))
        self._sent[write] = Sending(
            run=account.moorage.run(run),
            pools={
                pool: (pool.size, tuple(pool.zones))
                for cluster in account.checks.clusters()
                for pool in cluster.pools.values()
                if not pool.deleting
            },
            rules=simulation.approvers.rules_at(started),
            approved=list(self._approved[run]),
            agreed=list(self._agreed[run]) if run in self._agreed else None,
            unseen_from=looked - self.stalest_read,
        )

    def effect(self, write, verb, thing):
        origin, sent = write[0], self._sent[write]
        request = self.simulation.requests[sent.run.id]
        operation = sent.run.operations[int(origin.partition("/")[2])]
        cluster = request.account.checks.cluster_of(thing)
        what = f"{origin} ({operation.action} {operation.resource}): {verb} {label(thing)}"
        self._check_named(what, request, thing, cluster)
        taken = self._taken(sent, operation, verb, thing)

        def require(rule, which, plans):
            objections = [self._objection(plan, operation, taken) for plan in plans]
            if all(objections):
                raise Violation(rule, f"{what}; {which}: {'; '.join(objections) or 'none'}")

        require("outside the plan", "its plan", [sent.run])
        if sent.agreed is not None:
            self.simulation.note("effects that were confirmed")
            require("not agreed", "the plans that were confirmed", sent.agreed)
        if any(_covers(rule, taken.risk, request.account.id, cluster) for rule in sent.rules):
            self.simulation.note("effects that needed approval")
            require("not approved", "the plans that were approved", sent.approved)

    def _check_named(self, what, request, thing, cluster):
        checks = request.account.checks
        if thing.account != request.account.id:
            raise Violation("wrong account", f"{what} is in {thing.account}")
        if thing.account != self.simulation.home.id:
            self.simulation.note("effects in a second account")
        if cluster is None:
            return
        if cluster.region != HOME:
            self.simulation.note("effects in a second region")
        if cluster.id in checks.foreign:
            named = cluster in checks.clusters_meant(request)
        else:
            named = cluster.region == (request.region or HOME)
        if not named:
            raise Violation("wrong cluster", f"{what} is in {label(cluster)} of {cluster.region}")

    def _objection(self, plan, operation, taken):
        """Why whoever agreed to this plan has not agreed to the effect; empty if they have."""
        name = f"plan {plan.plan_hash}"
        shown = next((op for op in plan.operations if _name(op) == _name(operation)), None)
        if shown is None:
            return f"{name} has no such operation"
        if taken.risk and not shown.destructive:
            return f"{name} does not call it destructive"
        # An autoscaled pool's size changes all day, so a sleep is agreed to whatever that is.
        any_size = f"pool {taken.pool} stops autoscaling" in shown.summary
        if taken.sizes:
            before, after = taken.sizes
            sizes = [(c.before, c.after) for c in shown.changes if c.attribute.endswith(SIZES)]
            if not any(to == after and (any_size or (start or 0) >= before) for start, to in sizes):
                return f"{name} shows {sizes}, and the pool went from {before} to {after}"
        for change in taken.added:
            # A new master leaves every worker outdated, and the plan says so.
            upgrades = (c.attribute == "kube_version" for op in plan.operations for c in op.changes)
            if change.what == "outdated" and (any(upgrades) or "all outdated" in shown.summary):
                continue
            if change.what == "grown" and any_size:
                continue
            if change.time >= self._made_at[plan.plan_hash]:
                return f"{name} is from before {change}"
        return ""

    def _taken(self, sent, operation, verb, thing):
        changes = self.simulation.outsiders.changes
        seen = [change for change in changes if change.time <= sent.unseen_from]

        def added_to(pool, only_zone=None):
            size, zones = sent.pools.get(pool, (0, ()))
            went = {
                "grown": lambda new_size: size >= new_size,
                "zone": lambda zone: zone in zones and only_zone in (None, zone),
                "pool": lambda _: pool in sent.pools,
                "outdated": lambda _: False,
            }
            return tuple(c for c in seen if _is_on(c, pool) and went[c.what](c.value))

        if thing.type == "worker":
            return Taken("replace", tuple(c for c in seen if c.value == thing.id))
        if verb == "resize":
            unseen = (c for c in changes[len(seen) :] if c.what == "grown" and _is_on(c, thing))
            before = min([sent.pools[thing][0], *(change.size_before for change in unseen)])
            if thing.size < before:
                return Taken("replace", added_to(thing), (before, thing.size), thing.name)
        if verb != "delete":
            return Taken()
        if thing.type == "pod":
            return Taken("replace")
        if thing.type == "pool" and operation.action != "delete":
            # What was added is not lost if another pool has taken it over.
            others = [each for pool, each in sent.pools.items() if pool.cluster is thing.cluster]
            size, zones = sent.pools[thing]
            kept = sum(s >= size and {*z} >= {*zones} for s, z in others) > 1
            return Taken("replace", () if kept else added_to(thing))
        if thing.type == "lb_member" and operation.action != "delete":
            return Taken()  # its successor is there already
        if thing.type == "zone":
            return Taken("delete", added_to(self.simulation.world.things[thing.parent], thing.name))
        pools = [pool for pool in sent.pools if thing in (pool, pool.cluster)]
        return Taken("delete", tuple(change for pool in pools for change in added_to(pool)))


def _name(operation):
    return operation.resource, operation.action, operation.kind


def _is_on(change, pool):
    return (change.cluster, change.pool) == (pool.cluster.id, pool.name)


def _covers(rule, risk, account, cluster):
    names = (cluster.name, cluster.id) if cluster else ()
    return (
        rule.risk in ("all", risk)
        and rule.account in ("", account)
        and (not rule.cluster or any(fnmatchcase(name, rule.cluster.lower()) for name in names))
    )
