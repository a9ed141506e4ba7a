"""Judges each write as it reaches the cloud, and each effect as it takes place."""

import json
from collections import defaultdict
from dataclasses import dataclass

from moorage.simulator.iks.model import Clusters
from moorage.workflows.model import pacing
from simulation import manifests
from simulation.day_two import ACTIONS as DAY_TWO
from simulation.day_two import DayTwoChecks
from simulation.namesakes import meant
from simulation.violation import Violation, label

INLINE = {"ibm_is_lb": ("lb_pool", "lb_member", "lb_listener"), "ibm_is_lb_pool": ("lb_member",)}
# What an update may delete, because it is a part of the resource and not the whole.
PARTS = {"zone", "addon", "kube_object", "lb_member"}
# A write that took effect is never sent again, even if the cloud would turn it away. Kubernetes
# promises that a repeat changes nothing, and the one setting cannot be read back.
REPEATABLE = ("/kube/", "/global/network/v2/outbound-traffic-protection")
# Nor can a classic pool's rebalance after a removal. A second effect is still a violation.
REBALANCE = "/global/v2/rebalanceWorkerPool"


@dataclass(frozen=True)
class Maker:
    stack: str
    address: str


def minor(cluster):
    return "{}.{}".format(*cluster.version)


def _original(address):
    return address.replace("_moved", "")


class WriteChecks:
    """Of one account."""

    def __init__(self, simulation, account):
        self.simulation, self.account = simulation, account
        self.world = world = simulation.world
        self.requests = simulation.requests
        self.seeded_clusters = self.clusters()
        self.operations = {}  # as planned, by "run/number"
        self.foreign = set(world.things)
        self.makers = {}  # by id
        self.protected = set()
        self.handed_over = set()
        self.stopped_at = {}  # by run
        self.effects = defaultdict(list)  # (verb, thing, time), by operation
        self.effective = {}  # each write that took effect, and the request that carried it
        self.intended = {}  # the key of each operation's latest write
        self.last_write = {}  # by key
        self.failed = set()
        self.replaced = set()
        self.day_two = DayTwoChecks(self)
        self.usable_until = simulation.usable_until

    def clusters(self):
        clusters = self.world.service(Clusters).by_id.values()
        return [cluster for cluster in clusters if cluster.account == self.account.id]

    def cluster_of(self, thing):
        if thing.type == "node":  # its worker may have gone, but that one's id tells
            return next(cluster for cluster in self.clusters() if cluster.id in thing.parent)
        return next((each for each in self._lineage(thing) if each.type == "cluster"), None)

    def clusters_meant(self, request):
        """Of those that were there at the start. A stack may clear away what it once named."""
        if "stack" not in request.body:
            return [meant(self.seeded_clusters, request.body["cluster"], request.region)]
        return [
            meant(self.seeded_clusters, resource[attribute], each.region)
            for each in self._requests_of(request.body["stack"])
            for resource in each.body["resources"].values()
            for attribute in resource.keys() & {"cluster", "cluster_id", "name", "connection"}
        ]

    def _requests_of(self, stack):
        own = (request for request in self.requests.values() if request.account is self.account)
        return [request for request in own if request.body.get("stack") == stack]

    def note_foreign(self, pool_name):
        for thing in self.world.things.values():
            if thing.type == "pool" and thing.name == pool_name and thing.id not in self.makers:
                self.foreign |= {thing.id, *(part.id for part in self._inside(thing))}

    def sending(self, write):
        origin, method, target, body = self.last_write[self.intended.get(write[0])] = write
        if origin not in self.operations:
            raise Violation("outside the plan", f"{origin} sent {method} {target}")
        self._forget_a_failed_update(write)
        self.day_two.before_write(self.requests[origin.partition("/")[0]])
        unseen = target == REBALANCE and any(
            verb == "rebalance" and not thing.cluster.vpc for verb, thing, _ in self.effects[origin]
        )
        if write in self.effective and not target.startswith(REPEATABLE) and not unseen:
            raise Violation("twice", f"{origin} sent {method} {target} again after it took effect")
        since = self.stopped_at.get(origin.partition("/")[0])
        undoing = b'"unschedulable"' in body or "configmaps/iks-ca" in target
        if since and self.simulation.scheduler.time > since + pacing.send_within(1) and not undoing:
            raise Violation("sent while stopped", f"{origin} sent {method} {target}")

    def _forget_a_failed_update(self, write):
        """An update that the cloud itself gave up on may be made again when a person resumes."""
        origin, _, _, body = write
        if origin in self.failed and write in self.effective:
            self.simulation.catch_up()
            _, thing, _ = self.effects[origin][-1]
            if thing.type == "cluster" and b'"version"' in body:
                gave_up = not thing.pending_version and json.loads(body)["version"] != minor(thing)
            else:
                gave_up = thing.type == "secret" and thing.status.endswith("_failed")
            if gave_up:
                del self.effective[write]

    def last_write_took_effect(self, origin):
        """What a person would find out. A write that never left has no effect either."""
        return self.last_write.get(self.intended[origin]) in self.effective

    def effect(self, write, request, verb, thing):
        origin = write[0]
        if self.effective.setdefault(write, request) is not request:
            raise Violation("twice", f"{origin} could {verb} {label(thing)} a second time")
        operation = self.operations[origin]
        self.effects[origin].append((verb, thing, self.world.now))
        if verb == "create":
            self._created(operation, thing)
        elif thing.type == "worker":
            self._disrupted(origin, verb, thing)
        elif thing.type not in ("node", "pod"):
            self._changed(origin, operation, verb, thing)

    def _created(self, operation, thing):
        self.makers[thing.id] = Maker(operation["stack"], _original(operation["address"]))
        # In place of a namesake that was deleted, on a cluster that no stack owns.
        if operation["stack"] == "@actions" and thing.name == operation["attributes"].get("pool"):
            self.handed_over.add(thing.id)
        # A child that goes inline is a resource of its own, which its parent's `protect` leaves be.
        inline = thing.type in INLINE.get(operation.get("kind"), ())
        if operation.get("protect") and thing.type not in PARTS and not inline:
            self.protected.add(thing.id)

    def _changed(self, origin, operation, verb, thing):
        what = f"{origin} ({operation['action']} {operation['resource']}): {verb} {label(thing)}"
        request = self.requests[origin.partition("/")[0]]
        if not operation.get("kind"):
            if not self._is_target(request.body, thing):
                raise Violation("outside the plan", what)
        elif not self._may_have(operation["stack"], thing):
            raise Violation("not its own", what)
        if verb != "delete":
            return
        if thing.type == "kube_object":
            manifests.check_delete(what, request, thing)
        if operation["action"] == "delete":
            asked = request.action == "destroy" or any(request.options.values())
            planned = operation.get("destroys", [])
            if not asked or not (thing.type in PARTS or any(i in thing.id for i in planned)):
                raise Violation("outside the plan", what)
        elif operation["action"] in ("replace", "replace-pool") and thing.type == "pool":
            self._check_capacity(what, thing)
        elif thing.type == "pool":
            # An update may clear away what a cancelled replacement left, if its plan says so.
            if not (operation.get("risk") and thing.name in operation.get("summary", "")):
                raise Violation("outside the plan", what)
        elif thing.type not in PARTS:
            raise Violation("outside the plan", what)
        for taken in (thing, *self._inside(thing)):
            if taken.id in self.protected:
                raise Violation("protected", f"{what} takes {label(taken)}")
            maker = self.makers.get(taken.id)
            if maker and maker.stack not in (operation["stack"], "@actions") and taken is not thing:
                raise Violation("not its own", f"{what} takes {label(taken)} of {maker.stack}")

    def _owner(self, thing):
        """What the cloud made by itself is theirs who made its parent."""
        while thing and thing.id not in self.makers and thing.id not in self.foreign:
            thing = self.world.things.get(thing.parent)
        return self.makers[thing.id].stack if thing and thing.id in self.makers else None

    def _may_have(self, stack, thing):
        """The cloud makes ALBs by itself, so any stack may switch one."""
        return thing.type == "alb" or self._owner(thing) == stack or self._may_adopt(stack, thing)

    def _may_adopt(self, stack, thing):
        """Whether it is nobody's, and the stack has asked to take over it or what holds it."""
        names = {each.name for each in self._lineage(thing)}
        # A cluster's stack lets go of the first pool and its zones, if another adopts them.
        first = (
            thing.type in ("pool", "zone") and "default" in names and thing.id not in self.makers
        )
        return (first or self._owner(thing) in (None, "@actions")) and any(
            resource.get("adopt") and names & {v for v in resource.values() if isinstance(v, str)}
            for request in self._requests_of(stack)
            for resource in request.body["resources"].values()
        )

    def _is_target(self, parameters, thing):
        lineage = {each.type: each for each in self._lineage(thing)}
        pool, wanted = lineage.get("pool"), parameters.get("pool")
        return parameters["cluster"] in (lineage["cluster"].name, lineage["cluster"].id) and (
            not (pool and wanted) or pool.name == wanted or pool.id in self.makers
        )

    def _lineage(self, thing):
        while thing:
            yield thing
            thing = self.world.things.get(thing.parent)

    def _inside(self, container):
        things = self.world.things.values()
        return [t for t in things if t is not container and container in self._lineage(t)]

    def _check_capacity(self, what, old):
        def ready(pool):
            return sum(zone.ready for zone in pool.zones.values())

        was_serving = any(worker.joined for worker in old.workers.values())
        successors = [pool for pool in old.cluster.pools.values() if pool.id in self.makers]
        if was_serving and not any(pool.usable and ready(pool) for pool in successors):
            raise Violation("capacity", f"{what} before another pool is ready")

    def _disrupted(self, origin, verb, worker):
        run = origin.partition("/")[0]
        marks = {(worker.id, "replace"), (worker.id, run), (worker.id, worker.pending_version)}
        if marks & self.replaced:
            raise Violation("twice", f"{origin}: {verb} {label(worker)}")
        self.replaced |= {(worker.id, verb), (worker.id, run)}
        if verb == "replace":
            successor = next(reversed(worker.pool.workers))
            self.replaced.add((successor, run))
        elif worker.pending_version:
            self.replaced.add((worker.id, worker.pending_version))
        if self.requests[run].action in DAY_TWO:
            self.day_two.disrupted(origin, self.requests[run], worker)
            return
        limit = self.requests[run].body.get("max_unavailable", 1)
        pools = worker.pool.cluster.pools.values()
        chosen = self.requests[run].body.get("pool")
        down = sum(pool.missing for pool in pools if chosen in (None, pool.name))
        if down > limit and self.usable_until.get(worker.id) == self.world.now:
            raise Violation("limit", f"{origin} has {down} workers down, and may have {limit}")
