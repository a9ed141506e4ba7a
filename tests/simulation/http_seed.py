"""One seed of `http_resource`: the same workers, broker and people, against any other API."""

import itertools
import random
from collections import Counter
from types import SimpleNamespace
from unittest.mock import patch

from moorage.config.settings import Settings
from moorage.ledger.leases import Leases
from moorage.ledger.target import Target
from moorage.sdk.registry import APIS
from moorage.service.moorage import Moorage
from moorage.service.runs import starting
from moorage.service.runs.run_service import RunService
from moorage.transport import single_flight
from moorage.transport.session import Client
from simulation import scenario
from simulation.approvers import Approvers
from simulation.extras import Extras, Rule
from simulation.http_api import PAGES, FaultyApi, draw_habits
from simulation.http_checks import THEIRS, HttpChecks
from simulation.one_seed import Failure, Simulation, WatchedStore
from simulation.replica import Replica
from simulation.scheduler import Scheduler, Signal, cooperative_future
from simulation.users import HOUR, LONGEST_RUN, Users
from simulation.violation import Violation
from simulation.workers import Fleet, Hazards
from support.sim_transport import SimulatorTransport
from support.widget_api import stack_with, widget

SHARE_OF_SEEDS = 0.1


def is_drawn(seed):
    return random.Random(f"http drawn {seed}").random() < SHARE_OF_SEEDS


class _NoAccount:
    def __init__(self, simulation):
        self.settings, self.ground = Settings.from_env({}), {}
        target = Target(self.settings.cloud_id, False).without_key()
        self.lane, self.estate = target.lane, target.account_key
        client = Client(self.settings, APIS, transport=SimulatorTransport(simulation.cloud))
        moorage = Moorage._around(RunService.on(simulation.store, self.settings, client))
        self.moorage = moorage.acting_as("requester", "python")


class HttpSimulation(Simulation):
    def __init__(self, redis, seed, verbose=False):
        redis.flushall()
        self.redis, self.seed, self.verbose = redis, seed, verbose
        self.replica = Replica(self, exists=False)
        self.rng = rng = random.Random(f"http {seed}")
        self.scheduler = Scheduler()
        self.changed, self._began = Signal(self.scheduler), self.scheduler.time
        self.totals, self.requests = Counter(), {}
        self.states, self.changed_at, self._last_change = {}, {}, "0"
        rules = (Rule("delete"), Rule("replace")) if rng.random() < 0.2 else ()
        self.extras = Extras(rules=rules, reviving=rng.random() < 0.5)
        self.store, self.habits = WatchedStore(self), draw_habits(rng)
        self.cloud = FaultyApi(self, self.habits)
        self.home = _NoAccount(self)
        self.accounts, self.hooks = [self.home], SimpleNamespace(listed=())
        self.connections = None  # the stacks bring their own
        self.checks = self.agreements = HttpChecks(self)
        self.stacks = ["one", "two"][: rng.choice((1, 1, 2))]
        self.leases = Leases(self.store, "waking loop")
        self.approvers, self.users = Approvers(self, rules), Users(self)
        self.approvers.bring_in_the_rules()
        self.fleet = Fleet(self, rng.choice((1, 2, 3)), scenario.draw_hazards(rng))

    def run(self):
        numbers = itertools.count(1)
        with (
            patch.object(single_flight, "Future", cooperative_future(self.scheduler)),
            patch.object(starting, "new_run_id", lambda: f"r{next(numbers)}"),
        ):
            try:
                self.scheduler.run(self._play)
            except (Violation, Exception) as cause:
                raise Failure(self.seed, cause, " --http") from cause
        return self

    def _play(self):
        rng, users = self.rng, self.users
        self.trace(self.habits, self.fleet.hazards, self.extras)
        for number in range(rng.choice((0, 2, 7))):
            theirs = self.cloud.api.add(name=f"{THEIRS}-{number}")
            if rng.random() < 0.5:  # which moves the later ones to another page
                self.scheduler.spawn(self.cloud.api.remove, theirs["id"], after=rng.uniform(0, 900))
        self.scheduler.sleep(self.habits.stalest)
        for stack in self.stacks * rng.choice((1, 1, 2)):
            script = [self._draw_request(stack, n) for n in range(rng.choice((2, 3, 5)))]
            users.at_work += 1
            self.scheduler.spawn(users.follow, script, after=rng.choice((0, 30)) * rng.random())
        users.wait(lambda: not users.at_work, LONGEST_RUN)

        self.trace("the faults stop")
        self.cloud.clear_faults()
        self.fleet.hazards = Hazards()
        users.see_to_the_rest()
        self._check_at_rest()
        for stack in self.stacks:
            for each in self.checks.widgets_of(stack):
                if rng.random() < 0.3:
                    self.cloud.api.change(each["id"], size=0)
                    self.note("outside changes")
            self.scheduler.sleep(self.habits.stalest)
            run = users.finish(self._draw_request(stack, 1))
            self.note(f"calm {run.action}: {run.state}", run.error)
            if run.state == "failed" and not run.refused:
                raise Violation("failed for nothing", run.error)
        self._check_at_rest()

    def _draw_request(self, stack, number):
        rng, habits = self.rng, self.habits
        find = {"get": "/widgets", "pick": "items[?name=='${self.key}']"}
        find["pages"] = PAGES[habits.paging]
        resources = {}
        for address in rng.choice(("a", "ab", "ab", "ac")):
            body = {"stack": stack, "address": address, "size": rng.choice((1, 2, 3))}
            body |= {"colour": rng.choice(("red", "red", "blue")), "password": "hidden"}
            resource = resources[address] = widget(
                find={"get": "/widgets/${self.key}"} if habits.by_name else find,
                body=body | ({"parent": "${a.id}"} if address == "b" else {}),
                settle=habits.settle,
            )
            resource["create"]["repeatable"] = habits.unique_names
        document = stack_with(stack, **resources)
        if number and rng.random() < 0.25:
            return scenario.Request("destroy", document, account=self.home)
        options = {"prune": rng.random() < 0.7}
        if number and rng.random() < 0.15:
            options["replace"] = [rng.choice([*resources])]
        return scenario.Request("apply", document, options, rng.choice((None, None, 20)), self.home)

    def _check_at_rest(self):
        self.users.wait(lambda: not self.fleet.in_flight, HOUR)
        self.scheduler.sleep(HOUR)
        self.users.see_to_the_rest()
        self.checks.at_rest(self.stacks)

    def sending(self, write, visit_began):
        self.note("writes", *write[:3], write[3].decode())

    def checks_of(self, run_or_origin):
        return self.checks

    def transition(self, script, arguments, reply):
        if arguments.get("run") in self.requests:
            self.checks.transition(script, arguments, reply)

    def _run_is(self, run, state):
        self.checks.run_is(run, state)
        if state == "awaiting_approval":
            self.approvers.notice(run)
