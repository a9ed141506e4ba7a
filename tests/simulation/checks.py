"""Judges what is reported, by what the cloud holds. The ledger is asked only what it claims."""

import json
import re
from urllib.parse import unquote

from moorage.ledger.keys import key
from simulation import day_two
from simulation.violation import Violation, label
from simulation.write_checks import WriteChecks, minor

# Changes after which nothing needs to become usable.
COSMETIC = {"tag", "untag", "set_labels", "set_taints", "disable"}
# How the cloud holds a declared attribute, by type of object.
ATTRIBUTES = {
    "pool": {
        **dict.fromkeys(("size_per_zone", "worker_count"), lambda pool: pool.size),
        **dict.fromkeys(("machine_type", "flavor"), lambda pool: pool.flavor),
        "labels": lambda pool: pool.labels,
    },
    "cluster": {"kube_version": minor},
    "secret": {"cert_crn": lambda secret: secret.crn},
    "alb": {"enable": lambda alb: alb.usable},
}


class Checks(WriteChecks):
    def transition(self, script, arguments, reply):
        """Called with each of the ledger's transitions, at the moment that it is made."""
        run = arguments.get("run")
        if script == "begin" and arguments.get("plan") and not reply:
            for number, stored in enumerate(arguments["plan"]["operations"]):
                self.operations[f"{run}/{number}"] = operation = json.loads(stored["definition"])
                self.simulation.note(f"drawn: {operation.get('kind') or operation['action']}")
        elif script == "intend" and "refusal" not in reply:
            self.intended[f"{run}/{arguments['op']}"] = object_key = arguments["intent"]["key"]
            if "inherited" not in reply:
                self.last_write.pop(object_key, None)
        elif script == "commit" and not reply:
            for event in arguments["events"]:
                if event["type"] == "operation.error":
                    raise Violation("unexpected error", f"{run}/{arguments['op']}: {event['text']}")
            if arguments.get("state") == "failed":
                self.failed.add(f"{run}/{arguments['op']}")
            if arguments.get("state") == "succeeded":
                self._operation_succeeded(f"{run}/{arguments['op']}")
        elif script == "hold_plan" and "did not expect" in arguments["fields"].get("error", ""):
            raise Violation("unexpected error", f"{run}: {arguments['fields']['error']}")

    def run_is(self, run, state):
        if state in ("paused", "cancelled", "failed"):
            self.stopped_at.setdefault(run, self.simulation.scheduler.time)
        else:
            self.stopped_at.pop(run, None)
        if state == "succeeded":
            self.simulation.catch_up()
            request = self.requests[run]
            if request.action == "apply":
                self._as_declared(run, request)
            elif request.action == "destroy":
                self._all_gone(run, request.body["stack"])
            else:
                self._as_asked(run, request)

    def _changed_outside(self, request, what, cluster):
        """Since the request was made, or too shortly before for a read to show it."""
        since = request.made_at - self.simulation.agreements.stalest_read
        return self.simulation.outsiders.since(since, what, cluster)

    def _has_grown(self, request, pool):
        grown = self._changed_outside(request, "grown", pool.cluster)
        return any(change.value == pool.size for change in grown)

    def _as_asked(self, run, request):
        action, asked, [cluster] = request.action, request.body, self.clusters_meant(request)
        if cluster is None:
            raise Violation("wrong cluster", f"{run} succeeded, and names no one cluster")
        if action in day_two.ACTIONS:
            self.day_two.succeeded(run, request, cluster)
            return
        outdated = [change.value for change in self._changed_outside(request, "outdated", cluster)]
        pool = cluster.pools.get(asked.get("new_name", asked.get("pool")))
        workers = [w for w in (pool or cluster).workers.values() if w.id not in outdated]
        rolls = action in ("update-workers", "upgrade-cluster")
        truths = {
            "size": lambda size: pool.size == size or self._has_grown(request, pool),
            "flavor": lambda flavor: pool.flavor == flavor and pool.usable,
            "version": lambda version: minor(cluster) >= version,
            "crn": lambda crn: any(secret.crn == crn for secret in cluster.secrets.values()),
            "cluster": lambda _: (
                not rolls
                or all(w.version == cluster.version.worker for w in workers if not w.leaving)
            ),
        }
        for name, holds in truths.items():
            if name in asked and not holds(asked[name]):
                raise Violation("not as asked", f"{run}: {action} succeeded, but not for {name}")
        # What an action made on a cluster that no stack owns is now that cluster's owner's.
        if pool and pool.id in self.makers and self.makers[pool.id].stack == "@actions":
            self.handed_over.add(pool.id)

    def _operation_succeeded(self, origin):
        if self.requests[origin.partition("/")[0]].action == "sleep-cluster":
            return  # it only takes workers away, and mends none that had failed
        self.simulation.catch_up()
        last = {thing: (verb, time) for verb, thing, time in self.effects[origin]}
        for thing, (verb, time) in last.items():
            # A child that went inline with its parent is judged by an operation of its own.
            inline = verb == "create" and thing.type.startswith("lb_") and thing.owner in last
            if thing.type in ("node", "pod") or verb in COSMETIC or inline:
                continue
            if verb in ("delete", "replace"):
                if self.world.exists(thing):
                    raise Violation("done too early", f"{origin}: {label(thing)} is still there")
            elif verb == "update" and thing.type == "worker" and not self.world.exists(thing):
                continue  # while the roll was stopped, another run removed it
            elif not thing.usable and self.usable_until.get(thing.id, 0) <= time:
                raise Violation("done too early", f"{origin}: {label(thing)} is not usable")

    def _as_declared(self, run, request):
        document, claims = request.body, self._claims()
        for address, resource in document["resources"].items():
            ids = [i for (s, a, _), i in claims.items() if (s, a) == (document["stack"], address)]
            if not ids:
                raise Violation("not as declared", f"{run} succeeded, and owns no {address}")
            for thing in filter(None, map(self.world.things.get, ids)):
                if thing.id in self.makers and thing.usable_at is None:
                    raise Violation("done too early", f"{run}: {label(thing)} was never usable")
                readers = {"name": lambda thing: thing.name} | ATTRIBUTES.get(thing.type, {})
                if thing.type == "pool" and self._has_grown(request, thing):
                    del readers["size_per_zone"], readers["worker_count"]
                for name, read in readers.items():
                    if name in resource and read(thing) != resource[name]:
                        text = f"{run} succeeded, and {name} of {label(thing)} is {read(thing)}"
                        raise Violation("not as declared", text)
            if gone := [i for i in ids if i in self.makers and i not in self.world.things]:
                raise Violation("not as declared", f"{run} succeeded, and {address} {gone} is gone")

    def _all_gone(self, run, stack):
        for thing in self.world.things.values():
            if thing.id in self.makers and self.makers[thing.id].stack == stack:
                raise Violation("left behind", f"{run} destroyed {stack}, but not {label(thing)}")

    def _claims(self):
        """The id of each object that the ledger says is owned, by stack, address and key."""
        redis = self.simulation.redis
        stacks = sorted({operation["stack"] for operation in self.operations.values()})
        return {
            (stack, address, object_key): object_id
            for estate in self.account.estates
            for stack in stacks
            for address, objects in sorted(redis.hgetall(key("objects", estate, stack)).items())
            for object_key, object_id in sorted(json.loads(objects).items())
        }

    def at_rest(self):
        """Nothing is left that the ledger does not know, and it claims nothing of another's."""
        self.simulation.catch_up()
        claims, things = self._claims(), self.world.things
        for (stack, address, _), object_id in claims.items():
            thing = things.get(object_id)
            if thing and stack != "@actions" and not self._may_have(stack, thing):
                raise Violation("not its own", f"{address} of {stack} owns {label(thing)}")
        # Where the ledger has no id of the cloud's, each key stands for one object.
        keys = [k for (_, _, k), object_id in claims.items() if object_id not in things]
        for estate in self.account.estates:
            keys += self.simulation.redis.hkeys(key("intents", estate))
        for thing in things.values():
            if thing.id in self.makers.keys() - self.handed_over - {*claims.values()}:
                if named := next((k for k in keys if _names(k, thing, things)), None):
                    keys.remove(named)
                elif not self._comes_with_its_parent(thing, claims):
                    raise Violation("orphan", f"the ledger does not know {label(thing)}")

    def _comes_with_its_parent(self, thing, claims):
        """A zone of a pool that declares its zones, or the pool of a cluster's own workers."""
        maker = self.makers[thing.id]
        if thing.type == "zone":
            return self.makers.get(thing.parent) == maker
        holders = {stack for (stack, _, _), held in claims.items() if held == thing.parent}
        adopted = maker.stack in holders
        return thing.name == "default" and (adopted or self.makers.get(thing.parent) == maker)


def _names(object_key, thing, things):
    parts = [unquote(part) for part in object_key.split("/")]
    if thing.type == "zone":
        return parts[-2:] == [things[thing.parent].name, thing.name]
    if parts[1] == "zone":
        return False  # a zone's key holds its pool's name too, but does not stand for the pool
    if thing.name.startswith("unnamed-") or thing.type == "security_group_target":
        return thing.parent in parts and thing.type.rpartition("_")[2] in parts[1]
    return re.split("[/]|^tcp:", thing.name)[-1] in parts[2:]
