"""One seed's rollout, on the same troubled workers as any other seed's runs."""

import random
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

from moorage.config.settings import Settings
from moorage.errors import Conflict
from moorage.ledger import reading
from moorage.ledger.keys import key
from moorage.ledger.leases import Leases
from moorage.ledger.states import ENDED
from moorage.ledger.target import Target
from moorage.service.moorage import Moorage
from moorage.service.runs import starting
from moorage.service.runs.run_service import RunService
from moorage.simulator import ACCOUNT, API_KEY, Simulator
from moorage.simulator.http.routing import Call
from moorage.simulator.server import environment
from moorage.simulator.tables import DURATIONS
from moorage.stacks.files import load_object
from moorage.transport import single_flight
from moorage.workflows.model.approvals import ApprovalRule, Requirement
from simulation import scenario
from simulation.extras import OTHER_ACCOUNT, OTHER_KEY, Extras
from simulation.one_seed import Failure, WatchedStore
from simulation.outsiders import OLD_PATCH
from simulation.replica import Replica
from simulation.rollouts.drawing import draw
from simulation.rollouts.invariants import Invariants
from simulation.scheduler import Scheduler, Signal, cooperative_future
from simulation.violation import Violation
from simulation.workers import Fleet, Hazards
from support.world import BASE_URL

RUN = "r1"
SHARE_OF_SEEDS = 0.1
DAY = 24 * 3600
TROUBLED_STOPS, MOST_STOPS = 6, 30


def is_drawn(seed):
    return random.Random(f"rollouts {seed}").random() < SHARE_OF_SEEDS


@dataclass(frozen=True, eq=False)
class _Lane:
    """What a worker needs of an account."""

    lane: str
    settings: Settings


class RolloutSimulation:
    def __init__(self, redis, seed, verbose=False):
        redis.flushall()
        self.redis, self.seed, self.verbose = redis, seed, verbose
        self.rng = rng = random.Random(f"a rollout {seed}")
        self.scheduler = Scheduler()
        self.scheduler.time += rng.choice((0, 0, 600, 3500))
        self.changed, self.totals, self._last_change = Signal(self.scheduler), Counter(), "0"
        self.store, self.calm = WatchedStore(self), False
        self.replica = Replica(self, exists=False)
        self._lay_ground()
        drawn = self.drawn
        required = [Requirement(drawn.rule, drawn.rule_account)] if drawn.rule else []
        rules = ApprovalRule(expires_seconds=100 * DAY, scoped=frozenset(required))
        # What `Fleet` asks of a simulation.
        self.extras, self.hooks, self.users = Extras(), SimpleNamespace(listed=()), self
        self.approvers = SimpleNamespace(a_workers_file=lambda: rules)
        self.connections, self.leases = None, Leases(self.store, "waking loop")
        self.invariants = Invariants(self)
        self.fleet = Fleet(self, rng.choice((1, 2, 3)), scenario.draw_hazards(rng))

    def _lay_ground(self):
        rng, scale = self.rng, self.rng.choices((0.003, 0.05), (9, 1))[0]
        durations = {name: seconds * scale for name, seconds in DURATIONS.items()}
        self.cloud = Simulator(clock=self.scheduler.now, base_url=BASE_URL, durations=durations)
        self.cloud.add_key(OTHER_KEY, OTHER_ACCOUNT)
        self.drawn = draw(rng, [ACCOUNT, OTHER_ACCOUNT], self.scheduler.time)
        self.names = {}
        for each in self.drawn.clusters:
            provider = "vpc-gen2" if each.vpc else "classic"
            version = "1.34" if "version" in self.drawn.file["params"] else ""
            how = {"size": each.size, "version": version, "account": each.account}
            self.names[self.cloud.seed_cluster(each.name, provider, **how)] = each.name
        with self.cloud.world() as self.world:
            self.world.faults.random.seed(self.seed)
        if self.drawn.file["action"] == "update-workers":
            for worker in (each for each in self.world.things.values() if each.type == "worker"):
                worker.version = OLD_PATCH
        self.accounts = []
        for account, api_key in ((ACCOUNT, API_KEY), (OTHER_ACCOUNT, OTHER_KEY), ("-", "")):
            settings = Settings.from_env(environment(self.cloud) | {"IBMCLOUD_API_KEY": api_key})
            self.accounts.append(_Lane(Target(settings.cloud_id, False, account).lane, settings))
        self.moorage = Moorage._around(RunService.on(self.store, self.accounts[-1].settings))

    def run(self):
        """Raises `Failure`. Afterwards, `totals` says what happened."""
        record_effect = Call.effect

        def effect(call, verb, thing):
            record_effect(call, verb, thing)
            self.note("effects of rollouts", verb, thing.type, thing.name)
            self.invariants.effect(verb, thing)

        with ExitStack() as patches:
            for owner, name, value in (
                (Call, "effect", effect),
                (single_flight, "Future", cooperative_future(self.scheduler)),
                (starting, "new_run_id", lambda: RUN),
            ):
                patches.enter_context(patch.object(owner, name, value))
            try:
                self.scheduler.run(self._play)
            except (Violation, Exception) as cause:
                raise Failure(self.seed, cause, " --rollouts") from cause
        return self

    def _play(self):
        rng = self.rng
        faults = scenario.draw_faults(rng, self.extras)
        faults = [each for each in faults if each.kind not in scenario.OBJECT_FAULTS]
        self.trace(self.drawn, self.fleet.hazards, [(f.kind, f.write) for f in faults])
        self.cloud.add_faults(*faults)
        self.moorage.apply(load_object(self.drawn.file))
        for stops in range(MOST_STOPS):
            if stops == TROUBLED_STOPS:
                self._calm_down()
            run = self._wait()
            if run.state in ENDED and not self._children_in_need():
                break
            self.scheduler.sleep(rng.choice((0, 1, 500)) * rng.random())
            self._help(self.moorage.run(RUN))
        else:
            raise Violation("never ends", f"{run.state}: {run.error or run.detail}")
        self._calm_down()
        self.note(f"rollouts {run.state}")
        self.scheduler.sleep(600)  # for whatever the cloud has yet to do
        self.catch_up()
        self.invariants.at_rest(run)

    def _calm_down(self):
        self.cloud.clear_faults()
        self.fleet.hazards, self.calm = Hazards(), True

    def _wait(self):
        """Until neither the rollout nor any child is at work."""
        end = self.scheduler.time + 20 * DAY
        self.fleet.watch_the_ledger()
        while True:
            run = self.moorage.summary(RUN)
            if run.stopped and (run.state not in ENDED or not reading.busy_lanes(self.store)):
                return self.moorage.run(RUN)
            if self.scheduler.time > end:
                raise Violation("never ends", f"{run.state}: {run.detail}")
            self.changed.wait(DAY)

    def _children_in_need(self):
        return self.moorage.runs(state="paused")

    def _help(self, run):
        """Does what the rollout's last message asks for."""
        invariants, rng = self.invariants, self.rng
        self.note(f"rollouts stop: {run.pause_reason or run.state}", run.error)
        for name in self.names.values():
            if self.calm or rng.random() < 0.8:
                self.cloud.set_health(name, True)
        with suppress(Conflict):  # someone else was quicker
            for child in map(self.moorage.run, (each.id for each in self._children_in_need())):
                stuck = next((op.resource for op in child.operations if op.state == "paused"), None)
                if child.pause_reason == "doubt" and stuck:
                    self.moorage.resume(child.id, assume="not-done", operation=stuck)
                elif run.state in ENDED:
                    self.moorage.resume(child.id)
            failed = [op.resource for op in run.operations if op.state == "failed"]
            if run.state == "awaiting_approval":
                asks = run.detail.split()[1] if run.detail.startswith("Stage ") else ""
                self.moorage.acting_as("approver", "python").approve(RUN, run.plan_hash)
                invariants.approved.add(asks)
            elif run.state == "failed" and failed and rng.random() < 0.5:
                self._order(rng.choice(("skip", "retry")), rng.choice(failed))
            elif run.state not in ENDED:
                self._steer("resume")

    def _order(self, verb, cluster):
        getattr(self.moorage, verb)(RUN, cluster)
        self.note(f"{verb} of a cluster", cluster)
        if verb == "skip":
            self.invariants.skipped.add(cluster)

    def _steer(self, verb):
        getattr(self.moorage, verb)(RUN)
        self.note(f"{verb} of a rollout")
        if self.invariants.stopped_by != "a cancel":
            self.invariants.stopped_by = "" if verb == "resume" else f"a {verb}"

    def meddle(self):
        """A person acts, between any two of a worker's calls."""
        rng, cells = self.rng, self.cells()
        verb = rng.choices(("pause", "resume", "cancel", "skip", "override"), (4, 2, 1, 2, 1))[0]
        with suppress(Conflict):
            if verb == "override":
                self.moorage.override(RUN, lasts="30m", reason="drawn")
                self.invariants.overrides.append((self.scheduler.time, self.scheduler.time + 1800))
                self.note("overrides")
            elif verb != "skip":
                self._steer(verb)
            elif all(cells.values()):
                self._order(verb, rng.choice(list(cells)))
        self.fleet.watch_the_ledger()

    def cells(self):
        """The state of each cluster's operation, which are in the order of their names."""
        names = self.names.values()
        return {name: self.redis.hget(key("op", RUN, n), "state") for n, name in enumerate(names)}

    def account_in_ledger(self, run):
        lane = self.redis.hget(key("run", run), "lane")
        return next(each for each in self.accounts if each.lane == lane)

    def sending(self, write, visit_began):
        self.catch_up()
        self.trace("writes", *write)
        self.invariants.sending(write)
        if not self.calm and self.rng.random() < 0.1:
            self.cloud.set_health(self.rng.choice(list(self.names.values())), False)

    def transition(self, script, arguments, reply):
        if script == "intend" and "intent" in reply:
            self.invariants.intended(arguments["run"], arguments)
        if reply or script not in ("commit", "advance"):
            return
        if arguments["fields"].get("pause_reason") == "unhealthy":
            self.invariants.stopped_by = self.invariants.stopped_by or "a bad reading"
            self.note("bad readings")
        for fields in arguments.get("operations", {}).values():
            if "could not be removed" in fields.get("detail", ""):
                self.note("a removal failed")

    def catch_up(self):
        self.world.advance(self.scheduler.time)

    def read_changes(self):
        for position, change in self.redis.xrange(key("changes"), f"({self._last_change}"):
            self._last_change = position
            if run := change.get("run"):
                self.trace(run, "is", change["state"])
                self.invariants.run_is(run, change["state"])
                if run != RUN and self.redis.hexists(key("run", run), "waits_until"):
                    self.note("windows that closed in mid-roll")
        self.changed.notify()

    def note(self, what, *details):
        self.totals[what] += 1
        self.trace(what, *details)

    def trace(self, *parts):
        if self.verbose:
            print(f"{self.scheduler.time % 1e6:9.3f}", *parts)
