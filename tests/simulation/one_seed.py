"""One seed, from an empty ledger to the last check."""

import itertools
import random
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

from moorage.cloud import sharing
from moorage.cloud.session import Client
from moorage.config.settings import Settings
from moorage.ledger.keys import key
from moorage.ledger.leases import Leases
from moorage.ledger.store import Store
from moorage.ledger.target import Target
from moorage.service import starting
from moorage.service.moorage import Moorage
from moorage.simulator import Simulator
from moorage.simulator.routing import Call
from moorage.simulator.server import environment
from simulation import scenario
from simulation.checks import Checks
from simulation.scheduler import Scheduler, Signal, cooperative_future
from simulation.users import HOUR, LONGEST_RUN, Users
from simulation.workers import Fleet, Hazards
from simulation.write_checks import Violation
from support.samples import lay_ground
from support.sim_transport import SimulatorTransport
from support.world import BASE_URL


class Failure(AssertionError):
    def __init__(self, seed, cause):
        self.rule = cause.rule if isinstance(cause, Violation) else "crash"
        text = cause if isinstance(cause, Violation) else f"{type(cause).__name__}: {cause}"
        super().__init__(
            f"Seed {seed}: {text}\n"
            f"  Replay it with: python tests/simulation/run.py --first {seed} --seeds 1 --trace"
        )


class Simulation:
    def __init__(self, redis, seed, verbose=False):
        redis.flushall()
        self.redis, self.seed, self.verbose = redis, seed, verbose
        self.rng = rng = random.Random(seed)
        self.scheduler = scheduler = Scheduler()
        self.changed = Signal(scheduler)
        self.totals = Counter()
        self.states, self._last_change = {}, "0"

        # The cloud's ids are the same for every seed, so that a loaded stack can be used again.
        durations = scenario.draw_durations(rng)
        self.cloud = Simulator(clock=scheduler.now, base_url=BASE_URL, durations=durations)
        ground = lay_ground(self.cloud, scheduler.sleep)
        self._began = scheduler.time
        self.scripts = scenario.draw_scripts(rng, ground)
        with self.cloud.world() as world:
            world.faults.random.seed(seed)
            self._world = world
            # Workers that are a patch behind their master give a roll something to do.
            for thing in world.things.values():
                if thing.type == "worker":
                    thing.version = "1.34.1_1500"
        self.checks = Checks(self, world)

        self.settings = Settings.from_env(environment(self.cloud))
        client = Client(
            self.settings,
            transport=SimulatorTransport(self.cloud, scheduler.sleep),
            clock=scheduler.now,
            sleep=scheduler.sleep,
        )
        target = Target(self.settings.cloud_id, False, client.account_id())
        self.lane, self.estate = target.lane, target.estate
        self.store = _WatchedStore(self)
        self.leases = Leases(self.store, "waking loop")
        self.users = Users(
            self, Moorage(_settings=self.settings, _store=self.store, _client=client)
        )
        self.fleet = Fleet(self, rng.choice((1, 2, 3, 3)), scenario.draw_hazards(rng))

    def run(self):
        """Raises `Failure`. Afterwards, `totals` says what happened."""
        record_effect, set_usable = Call.effect, self._world.set_usable

        def effect(call, verb, thing):
            record_effect(call, verb, thing)
            self.checks.effect(call, verb, thing)

        def note_usable(thing, usable):
            if thing.usable:
                self.checks.usable_until[thing.id] = self._world.now
            set_usable(thing, usable)

        self._world.set_usable = note_usable
        numbers = itertools.count(1)
        with ExitStack() as patches:
            for owner, name, value in (
                (Call, "effect", effect),
                (sharing, "Future", cooperative_future(self.scheduler)),
                (starting, "new_run_id", lambda: f"r{next(numbers)}"),
            ):
                patches.enter_context(patch.object(owner, name, value))
            try:
                self.scheduler.run(self._play)
            except (Violation, Exception) as cause:
                raise Failure(self.seed, cause) from cause
        return self

    def _play(self):
        rng, users = self.rng, self.users
        faults = scenario.draw_faults(rng)
        self.trace(self.fleet.hazards, [(f.kind, f.write, f.seconds) for f in faults])
        self.cloud.add_faults(*faults)
        users.at_work = len(self.scripts)
        for script in self.scripts:
            self.scheduler.spawn(users.follow, script, after=rng.choice((0, 1, 30)) * rng.random())
        if rng.random() < 0.1:
            self.scheduler.spawn(users.intrude, after=rng.choice((0.3, 30)) * rng.random())
        users.wait(lambda: not users.at_work, LONGEST_RUN)

        self.trace("the faults stop")
        self.cloud.clear_faults()
        self.fleet.hazards = Hazards()
        users.see_to_the_rest()
        self._check_at_rest()
        if rng.random() < 0.2:
            stacks = {r.body["stack"]: r.body for s in self.scripts for r in s if "stack" in r.body}
            for document in reversed(stacks.values()):
                action = rng.choice(("apply", "destroy", "destroy"))
                run = users.finish(scenario.Request(action, document))
                self.note(f"calm {action}: {'refused' if run.refused else run.state}", run.error)
            self._check_at_rest()

    def _check_at_rest(self):
        self.users.wait(lambda: not self.fleet.in_flight, HOUR)
        self.scheduler.sleep(HOUR)  # for whatever the cloud has yet to do
        self.users.see_to_the_rest()
        self.checks.at_rest()

    def catch_up(self):
        self._world.advance(self.scheduler.time)

    def read_changes(self):
        for position, change in self.redis.xrange(key("changes"), f"({self._last_change}"):
            self._last_change = position
            run, state = change["run"], change["state"]
            self.states[run] = state
            self.trace(run, "is", state)
            if state == "paused":
                self.note(f"pauses: {self.redis.hget(key('run', run), 'pause_reason')}")
            elif state in ("succeeded", "failed", "cancelled"):
                self.note(f"runs {state}", self.redis.hget(key("run", run), "error"))
            self.checks.run_is(run, state)
        self.changed.notify()

    def note(self, what, *details):
        self.totals[what] += 1
        self.trace(what, *details)

    def trace(self, *parts):
        if self.verbose:
            print(f"{self.scheduler.time - self._began:9.3f}", *parts)


class _WatchedStore(Store):
    def __init__(self, simulation):
        super().__init__(simulation.redis, simulation.scheduler.now)
        self._simulation = simulation

    def call(self, script, **arguments):
        reply = super().call(script, **arguments)
        self._simulation.checks.transition(script, arguments, reply)
        goes_on = script == "commit" and "due" in arguments
        if not goes_on and script not in ("claim", "lease", "heartbeat", "intend", "write_lock"):
            self._simulation.read_changes()
        return reply
