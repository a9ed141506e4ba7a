"""What must hold of a rollout. It is judged from the cloud's side, and from what people did."""

import json
from collections import Counter

from moorage.ledger.keys import key
from simulation.rollouts.drawing import PERIOD
from simulation.violation import Violation

# How long each usually takes, as the manual states it.
MASTER_SECONDS, NODE_SECONDS = 1200, {True: 600, False: 960}
SEND_WITHIN = 10  # a write leaves at most this long after it was let through


class Invariants:
    def __init__(self, simulation):
        self.simulation, self.drawn = simulation, simulation.drawn
        self.stages = self.drawn.file["stages"]
        self.clusters = {each.name: each for each in self.drawn.clusters}
        self.stopped_by = ""  # what forbids new writes, until a person resumes
        self.approved = set()  # stages, and "" for the whole
        self.skipped = set()
        self.overrides = []
        self.last_effect = dict.fromkeys(self.clusters, 0.0)
        self.changes = Counter()

    @property
    def now(self):
        return self.simulation.scheduler.time

    def _field(self, run, name):
        return self.simulation.redis.hget(key("run", run), name)

    def intended(self, run, arguments):
        """The ledger has let a write through."""
        if self.stopped_by and not arguments["undoing"] and self._field(run, "action") != "destroy":
            raise Violation("after a stop", f"{run} was let through after {self.stopped_by}")

    def sending(self, write):
        origin, method, path, body = write
        run = origin.partition("/")[0]
        self._check_approval(run)
        cluster = self.clusters.get(self._field(run, "subject"))
        cordon = json.loads(body or "{}").get("spec", {}).get("unschedulable")
        if not cluster or cordon is False or "applyRBAC" in path:
            return  # part of `during`, an uncordon, or a sign-in
        master = method == "PUT" and "/workers/" not in path
        drains = self.drawn.file["params"].get("drain")
        begins = master or cordon or not drains
        usual = MASTER_SECONDS if master else NODE_SECONDS[cluster.vpc]
        self._check_window(cluster, usual - SEND_WITHIN if begins else 0, write)
        if begins:
            self._check_reading(cluster, write)
        self._check_stages(cluster)
        if "during" in self.drawn.file and f"quiet-{cluster.name}" not in self._networks():
            raise Violation("no during", f"{cluster.name} is changed without its stack")

    def effect(self, verb, thing):
        if thing.type not in ("worker", "cluster") or verb == "delete":
            return
        # A pool's id begins with its cluster's.
        name = self.simulation.names[(thing.parent or thing.id).partition("-")[0]]
        self.last_effect[name] = self.now
        self.changes[name, thing.type] += 1
        self.changes[thing.id] += 1
        if self.changes[thing.id] > 1 or self.changes[name, "worker"] > self.clusters[name].size:
            raise Violation("twice", f"{verb} of {thing.type} {thing.id} in {name}")

    def run_is(self, run, state):
        if state == "queued" and self._field(run, "waits_until") and self._field(run, "holding"):
            raise Violation("holds a lock", f"{run} waits for its window with its locks")

    def _check_window(self, cluster, needed, write):
        if any(begins <= self.now <= ends - needed for begins, ends in self.overrides):
            return
        lasts, (begins, ends) = self.drawn.open_for.get(cluster.stage), self.drawn.freeze
        if lasts and self.now % PERIOD + needed > lasts:
            raise Violation("outside the window", f"{write} at second {self.now % PERIOD:.0f}")
        if begins - needed < self.now < ends:
            raise Violation("outside the window", f"{write} falls in the freeze")

    def _check_reading(self, cluster, write):
        if "healthy" not in self.drawn.file:
            return
        for call in reversed(self.simulation.world.observed.calls):
            if call.time < self.last_effect[cluster.name]:
                break
            if call.target.endswith(f"/health/{cluster.name}") and call.status == 200:
                return
        raise Violation("no good reading", f"{write} follows none")

    def _check_approval(self, run):
        drawn = self.drawn
        risks = {"all", "delete" * ("during" in drawn.file)}
        risks.add("replace" * (drawn.file["action"] != "update-master"))
        accounts = {"", *(each.account for each in drawn.clusters)}
        if (
            drawn.rule in risks - {""}
            and drawn.rule_account in accounts
            and "" not in self.approved
        ):
            raise Violation("not approved", f"{run} writes, and nobody approved its rollout")

    def _check_stages(self, cluster):
        stage, cells = self.stages[cluster.stage], self.simulation.cells()
        if stage["approve"] and stage["name"] not in self.approved:
            raise Violation("not approved", f"stage {stage['name']} has begun")
        at_work = [name for name in stage["clusters"] if cells[name] == "running"]
        if len(at_work) > stage["at_once"]:
            raise Violation("too many at once", f"{at_work} in stage {stage['name']}")
        for earlier in self.stages[: cluster.stage]:
            names = [name for name in earlier["clusters"] if name not in self.skipped]
            left = [name for name in names if not self.is_done(name)]
            if len(left) > earlier["tolerate"] or any(cells[name] != "failed" for name in left):
                raise Violation("out of order", f"{cluster.name} is changed before {left}")
            done = [self.last_effect[name] for name in names if cells[name] == "succeeded"]
            if done and self.now < max(done) + int(earlier.get("soak", "0s")[:-1]):
                raise Violation("no soak", f"{cluster.name} follows {earlier['name']} too soon")

    def is_done(self, name):
        action, changes = self.drawn.file["action"], self.changes
        master = action == "update-workers" or changes[name, "cluster"]
        workers = action == "update-master" or changes[name, "worker"] == self.clusters[name].size
        return master and workers

    def _networks(self):
        things = self.simulation.world.things.values()
        return [each.name for each in things if each.type == "vpc" and each.usable]

    def at_rest(self, run):
        left = [name for name in self.clusters if not (name in self.skipped or self.is_done(name))]
        if run.state == "succeeded" and left:
            raise Violation("not done", f"it succeeded without {left}")
        if self._networks() and not self.simulation.totals["a removal failed"]:
            raise Violation("left behind", f"{self._networks()} of `during`")
        if locks := self.simulation.redis.keys(key("lock", "*")):
            raise Violation("left behind", f"the locks {locks}")
