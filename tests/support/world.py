"""The production planner, engine and scripts on a real Redis, against the simulator, in virtual
time. It stands in for Celery and the waking loop alone."""

import random
from pathlib import Path

from moorage.config.settings import Settings
from moorage.ledger import reading
from moorage.ledger.leases import Leases
from moorage.ledger.store import Store
from moorage.sdk import registry
from moorage.sdk.registry import APIS
from moorage.sdk.testing.trouble import Death
from moorage.service.moorage import Moorage
from moorage.service.runs.run_service import RunService
from moorage.simulator import Simulator
from moorage.simulator.server import environment
from moorage.stacks.loader.loading import load_file, load_object, load_text
from moorage.transport.session import Client
from moorage.workflows.engine import Engine, chain_from
from support.sim_transport import SimulatorTransport

EXAMPLES = Path(__file__).parents[2] / "examples"
BASE_URL = "http://127.0.0.1:9"  # never dialled: the transport goes straight to the simulator
DAY = 24 * 3600


class VirtualClock:
    def __init__(self):
        self.time = 1_800_000_000.0

    def __call__(self):
        return self.time

    def sleep(self, seconds):
        self.time += max(seconds, 0)


def load(stack, variables=None):
    if isinstance(stack, Path):
        return load_file(stack, variables or {})
    return (load_text if isinstance(stack, str) else load_object)(stack, variables or {})


class World:
    load = staticmethod(load)

    def __init__(self, redis, seed=0, approvals=None, **simulator_options):
        redis.flushall()
        self.clock = VirtualClock()
        self.sim = Simulator(clock=self.clock, seed=seed, base_url=BASE_URL, **simulator_options)
        self.env = environment(self.sim)
        self.store = Store(redis, self.clock)
        self.transport = SimulatorTransport(self.sim, self.clock.sleep)
        self.approvals, self.hooks = approvals, ()
        self.connections = None  # the worker's own; set it, then `restart`
        self.restart()

    def restart(self, **env):
        """A new worker and a new caller, with these changes to their environment."""
        self.env |= env
        self.settings = Settings.from_env(self.env)
        self.client = self.new_client()
        self.engine = self.new_engine(self.client)
        self.service = RunService.on(self.store, self.settings, self.client)
        self.moorage = Moorage._around(self.service)

    def new_client(self):
        return Client(
            self.settings, APIS, transport=self.transport, clock=self.clock, sleep=self.clock.sleep
        )

    def new_engine(self, client, name="worker"):
        leases = Leases(self.store, name, random.Random(0), registry.versions())
        return Engine(
            leases,
            client,
            approvals=self.approvals,
            clock=self.clock,
            connections=self.connections,
            hooks=self.hooks,
        )

    def apply(self, stack, variables=None, **options):
        return self.finish(self.moorage.apply(load(stack, variables), **options))

    def destroy(self, stack, variables=None, **options):
        return self.finish(self.moorage.destroy(load(stack, variables), **options))

    def plan(self, stack, variables=None, **options):
        return self.apply(stack, variables, dry_run=True, **options)

    def act(self, action, dry_run=False, **params):
        return self.finish(self.moorage.act(action, params, dry_run=dry_run))

    def resume(self, run, **options):
        return self.finish(self.moorage.resume(run.id, **options))

    def finish(self, run):
        """Work until the run stops, and give it."""
        self.work_until(lambda: self.moorage.summary(run.id).stopped)
        surprises = [e.text for e in self.moorage.events(run.id) if e.type == "operation.error"]
        assert not surprises, "see the captured log"
        return self.moorage.run(run.id)

    def work_until(self, condition, within=3 * DAY):
        end = self.clock() + within
        while not condition():
            assert self.clock() < end, "the condition never came true"
            assert self.step() or condition(), "nothing is due, and the condition is not true"

    def work_for(self, seconds):
        end = self.clock() + seconds
        while self.clock() < end and self.step(until=end):
            pass
        self.clock.time = max(self.clock(), end)

    def step(self, until=float("inf")):
        """Run one chain, or move the clock to the next due time. False if nothing is due."""
        claim = self.engine.leases.claim(reading.busy_lanes(self.store), 1)
        if not claim.due:
            if claim.seconds_to_next is None:
                return False
            self.clock.sleep(min(claim.seconds_to_next, until - self.clock()) + 0.001)
        for due in claim.due:
            try:
                for link in chain_from(due.phase):
                    self.clock.sleep(0.001)
                    if self.engine.run(due.run, due.op, link).status != "done":
                        break
            except Death:
                self.restart()
        return True
