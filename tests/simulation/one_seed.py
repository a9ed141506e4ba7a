"""One seed, from an empty ledger to the last check."""

import itertools
import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

from moorage.ledger.keys import key
from moorage.ledger.leases import Leases
from moorage.ledger.store import Store
from moorage.ledger.transitions import replicas
from moorage.service.runs import starting
from moorage.simulator import ACCOUNT, API_KEY, Simulator
from moorage.simulator.http.routing import Call
from moorage.transport import single_flight
from simulation import balancers, day_two, manifests, namesakes, replica, routes, scenario
from simulation.accounts import Account
from simulation.agreements import Agreements
from simulation.approvers import Approvers
from simulation.checks import Checks
from simulation.extras import OTHER_ACCOUNT, OTHER_KEY, draw_extras
from simulation.hooks import Hooks
from simulation.outsiders import OLD_PATCH, Outsiders
from simulation.scheduler import Scheduler, Signal, cooperative_future
from simulation.users import HOUR, LONGEST_RUN, Users
from simulation.violation import Violation, label
from simulation.waiting_checks import check_it_says_why
from simulation.workers import ORIGIN, Fleet, Hazards
from support.world import BASE_URL

CHANGE_NO_STATE = ("claim", "lease", "heartbeat", "intend", "write_lock", "take_slot", "rules")
CHANGE_NO_STATE += ("replicas",)


class Failure(AssertionError):
    def __init__(self, seed, cause, flags=""):
        self.rule = cause.rule if isinstance(cause, Violation) else "crash"
        text = cause if isinstance(cause, Violation) else f"{type(cause).__name__}: {cause}"
        super().__init__(
            f"Seed {seed}: {text}\n"
            f"  Replay it with: python tests/simulation/run.py --first {seed} --seeds 1 --trace"
            + flags
        )


class Simulation:
    def __init__(self, redis, seed, verbose=False):
        redis.flushall()
        self.redis, self.seed, self.verbose = redis, seed, verbose
        self.rng = rng = random.Random(seed)
        self.scheduler = scheduler = Scheduler()
        self.changed = Signal(scheduler)
        self.totals = Counter()
        self.states, self.changed_at, self._last_change = {}, {}, "0"
        self.requests = {}  # by run
        self.usable_until = {}  # by id
        self.extras = extras = draw_extras(seed)
        self.store = WatchedStore(self)
        self.replica = replica.Replica(self, replica.is_drawn(seed))
        self.replica.attach()

        # The cloud's ids are the same for every seed, so that a loaded stack can be used again.
        durations = scenario.draw_durations(rng)
        self.cloud = Simulator(clock=scheduler.now, base_url=BASE_URL, durations=durations)
        with self.cloud.world() as world:
            world.faults.random.seed(seed)
            self.world = world
        self.home = Account(self, ACCOUNT, API_KEY)
        self.accounts = [self.home]
        if extras.second_account:
            self.accounts.append(Account(self, OTHER_ACCOUNT, OTHER_KEY))
        if extras.second_region:
            for account in self.accounts:
                namesakes.seed_abroad(rng, self.cloud, account)
        self._began = scheduler.time
        self.catch_up()
        # Workers that are a patch behind their master give a roll something to do.
        workers = [thing for thing in world.things.values() if thing.type == "worker"]
        for worker in workers[:: 2 if extras.outside_changes else 1]:
            worker.version = OLD_PATCH
        for account in self.accounts:
            account.checks = Checks(self, account)
        self.connections = routes.connections(self) if routes.is_drawn(seed, extras) else None
        self.scripts = self._draw_scripts()

        self.leases = Leases(self.store, "waking loop")
        self.agreements = Agreements(self)
        self.approvers = Approvers(self, extras.rules)
        self.outsiders = Outsiders(self, extras.outside_changes)
        self.users = Users(self)
        self.hooks = Hooks(self)
        self.approvers.bring_in_the_rules()
        self.fleet = Fleet(self, rng.choice((1, 2, 3, 3)), scenario.draw_hazards(rng))

    def _draw_scripts(self):
        rng, drawn, first = self.rng, [], self.rng.getstate()
        for account in self.accounts:
            # The very same requests in two accounts are the likeliest to be mixed up.
            if drawn and rng.random() < 0.7:
                rng.setstate(first)
            if day_two.is_drawn(self.seed):
                scripts = scenario.draw_day_two(rng, self, account)
            elif balancers.is_drawn(self.seed):
                scripts = scenario.draw_balancer_edits(rng, account.ground)
            elif manifests.is_drawn(self.seed):
                scripts = scenario.draw_manifest_edits(rng, account.ground)
            elif self.connections:
                scripts = scenario.draw_rerouted(rng, account.ground)
            else:
                scripts = scenario.draw_scripts(rng, account.ground, self.extras)
            if self.extras.second_region:
                namesakes.vary_naming(rng, scripts, account.checks.seeded_clusters)
            drawn += ([replace(each, account=account) for each in script] for script in scripts)
        return drawn

    def run(self):
        """Raises `Failure`. Afterwards, `totals` says what happened."""
        record_effect, set_usable = Call.effect, self.world.set_usable

        def effect(call, verb, thing):
            record_effect(call, verb, thing)
            request = call.request
            origin = request.headers[ORIGIN]
            write = (origin, request.method, request.target, request.body)
            self.note("effects", origin, verb, label(thing))
            self.agreements.effect(write, verb, thing)
            self.hooks.effect(origin, verb, thing)
            self.checks_of(origin).effect(write, request, verb, thing)

        def note_usable(thing, usable):
            if thing.usable:
                self.usable_until[thing.id] = self.world.now
            set_usable(thing, usable)

        self.world.set_usable = note_usable
        numbers = itertools.count(1)
        with ExitStack() as patches:
            patches.enter_context(self.hooks.installed())
            for owner, name, value in (
                (Call, "effect", effect),
                (replicas, "confirm", self.replica.confirm),
                (single_flight, "Future", cooperative_future(self.scheduler)),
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
        faults = scenario.draw_faults(rng, self.extras)
        if self.connections:
            faults = routes.within_the_promise(faults, self.scripts)
        self.agreements.stalest_read = sum(f.seconds for f in faults if f.kind == "stale_read")
        self.trace(self.extras)
        self.trace(self.fleet.hazards, [(f.kind, f.write, f.seconds) for f in faults])
        self.cloud.add_faults(*faults)
        users.at_work = len(self.scripts)
        for script in self.scripts:
            self.scheduler.spawn(users.follow, script, after=rng.choice((0, 1, 30)) * rng.random())
        if rng.random() < 0.1:
            self.scheduler.spawn(users.intrude, after=rng.choice((0.3, 30)) * rng.random())
        users.wait(lambda: not users.at_work, LONGEST_RUN)

        self.trace("the faults stop")
        self.totals["spoiled answers"] += sum(c.fault == "spoiled" for c in self.cloud.calls())
        self.cloud.clear_faults()
        self.fleet.hazards, self.replica.chance = Hazards(), 0
        users.see_to_the_rest()
        self._check_at_rest()
        if rng.random() < 0.2:
            requests = (r for script in self.scripts for r in script if "stack" in r.body)
            for last in reversed({(r.account, r.body["stack"]): r for r in requests}.values()):
                action = rng.choice(("apply", "destroy", "destroy"))
                run = users.finish(scenario.Request(action, last.body, account=last.account))
                self.note(f"calm {action}: {'refused' if run.refused else run.state}", run.error)
            self._check_at_rest()

    def _check_at_rest(self):
        self.users.wait(lambda: not self.fleet.in_flight, HOUR)
        self.scheduler.sleep(HOUR)  # for whatever the cloud has yet to do
        self.users.see_to_the_rest()
        for account in self.accounts:
            account.checks.at_rest()

    def checks_of(self, run_or_origin):
        return self.requests[run_or_origin.partition("/")[0]].account.checks

    def account_in_ledger(self, run):
        """Whose key a worker takes for the run. The checks go by who asked, and not by this."""
        if len(self.accounts) == 1:
            return self.home
        lane = self.redis.hget(key("run", run), "lane")
        return next(account for account in self.accounts if account.lane == lane)

    def sending(self, write, visit_began):
        self.note("writes", *write[:3], write[3].decode())
        self.checks_of(write[0]).sending(write)
        self.agreements.sending(write, visit_began)

    def transition(self, script, arguments, reply):
        """Called with each of the ledger's transitions, at the moment that it is made."""
        if (run := arguments.get("run")) not in self.requests:
            return
        self.checks_of(run).transition(script, arguments, reply)
        if reply:
            return
        if script == "begin" or "amendment" in arguments:
            self.agreements.planned(self.home.moorage.summary(run).plan_hash)
            if "amendment" in arguments:
                self.note("plans amended", run, arguments["amendment"]["text"])
        elif script == "hold_plan":
            check_it_says_why(self.home.moorage.run(run))

    def catch_up(self):
        self.world.advance(self.scheduler.time)

    def read_changes(self):
        for position, change in self.redis.xrange(key("changes"), f"({self._last_change}"):
            self._last_change = position
            run, state = change["run"], change["state"]
            self.states[run], self.changed_at[run] = state, self.scheduler.time
            self.trace(run, "is", state)
            if state == "paused":
                self.note(f"pauses: {self.redis.hget(key('run', run), 'pause_reason')}")
            elif state in ("succeeded", "failed", "cancelled"):
                self.note(f"runs {state}", self.redis.hget(key("run", run), "error"))
            if run in self.requests:
                self._run_is(run, state)
        self.changed.notify()

    def _run_is(self, run, state):
        self.checks_of(run).run_is(run, state)
        self.agreements.run_is(run, state)
        if state == "awaiting_approval":
            self.approvers.notice(run)
        if state in ("awaiting_approval", "running", "paused", "failed"):
            self.outsiders.notice(run)

    def note(self, what, *details):
        self.totals[what] += 1
        self.trace(what, *details)

    def trace(self, *parts):
        if self.verbose:
            print(f"{self.scheduler.time - self._began:9.3f}", *parts)


class WatchedStore(Store):
    def __init__(self, simulation):
        super().__init__(simulation.redis, simulation.scheduler.now)
        self._simulation = simulation

    def call(self, script, **arguments):
        arguments = {name: value for name, value in arguments.items() if value is not None}
        reply = super().call(script, **arguments)
        self._simulation.replica.after(script)
        self._simulation.transition(script, arguments, reply)
        goes_on = script == "commit" and "due" in arguments
        if "amendment" in arguments or not (goes_on or script in CHANGE_NO_STATE):
            self._simulation.read_changes()
        return reply
