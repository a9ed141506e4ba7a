"""Guards and the Terraforms behind them, in virtual time. Either can be killed at any call.

The gateway, the engine and the ledger are the production ones. This stands in for the sockets,
for Celery and for the operating system.
"""

import itertools
import random
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from unittest.mock import patch

import httpx
import redis

from moorage.config.settings import Settings
from moorage.errors import Unavailable
from moorage.interfaces.guard.gateway import Gateway
from moorage.interfaces.guard.messages import DROPPED, Incoming, Upstream
from moorage.interfaces.guard.surroundings import Surroundings
from moorage.ledger.leases import HEARTBEAT_SECONDS, Leases
from moorage.ledger.store import Store
from moorage.service.guard.handovers import Handovers
from moorage.service.guard.receipts import words_of
from moorage.service.runs import starting
from moorage.simulator import API_KEY, Simulator
from moorage.simulator.server import environment
from moorage.simulator.terraform.clients import Provider
from moorage.simulator.terraform.core import Terraform
from moorage.transport import single_flight
from moorage.workflows.engine import chain_from
from simulation.scheduler import Scheduler, Signal, cooperative_future
from support.sim_transport import SimulatorTransport
from support.world import BASE_URL, Death


@dataclass
class Folder:
    """A Terraform project."""

    resources: dict
    name: str = "infra"
    key: str = API_KEY
    aliases: dict = field(default_factory=dict)  # each one's key
    state: dict = field(default_factory=dict)
    state_can_be_read: bool = True

    def state_ids(self):
        ids = {words_of(held["id"]) for held in self.state.values()}
        return ids if self.state_can_be_read else None


class Bench:
    """A cloud and a ledger. Call `run` with what is to happen on them."""

    def __init__(self, redis, seed=0, verbose=False, **simulator_options):
        redis.flushall()
        self.redis, self.rng, self.verbose = redis, random.Random(seed), verbose
        self.scheduler, self.totals = Scheduler(), Counter()
        self.sim = Simulator(self.scheduler.now, seed=seed, base_url=BASE_URL, **simulator_options)
        self.env = environment(self.sim)
        self.store = Store(redis, self.scheduler.now)
        self.numbers, self._began = itertools.count(1), self.scheduler.time
        self.before_call = lambda process: None  # to the cloud or the ledger, and after it
        self.ledger_fails = lambda: False

    def run(self, play):
        with ExitStack() as patches:
            future = cooperative_future(self.scheduler)
            patches.enter_context(patch.object(single_flight, "Future", future))
            patches.enter_context(
                patch.object(starting, "new_run_id", lambda: f"r{next(self.numbers)}")
            )
            results = []
            self.scheduler.run(lambda: results.append(play()))
        return results[0]

    def command(self, folder, verb="apply", *arguments, **options):
        """Runs to its end, and gives the `Command`."""
        return self.run(partial(Command(self, folder, **options).run, verb, *arguments))

    def as_outsider(self):
        """A provider that goes straight to the cloud."""
        return Provider(self.env, SimulatorTransport(self.sim, lambda _: None), lambda _: None)

    def together(self, jobs):
        left, done = list(jobs), Signal(self.scheduler)

        def work(job):
            with suppress(Death):
                job()
            left.remove(job)
            done.notify()

        for job in jobs:
            self.scheduler.spawn(work, job, after=self.rng.random() * 0.2)
        while left:
            done.wait()

    def trace(self, *parts):
        if self.verbose:
            print(f"{self.scheduler.time - self._began:9.3f}", *parts)


class Process:
    def __init__(self, bench, name):
        self.bench, self.name, self.dead, self.frozen_until = bench, name, False, 0

    def sleep(self, seconds):
        scheduler = self.bench.scheduler
        scheduler.sleep(seconds)
        while not self.dead and self.frozen_until > scheduler.time:
            scheduler.sleep(self.frozen_until - scheduler.time)
        self.check()

    def check(self):
        if self.dead:
            raise Death

    def interleave(self):
        self.check()
        self.bench.before_call(self)
        self.sleep(self.bench.rng.random() * 0.004)

    def spawn(self, function, *arguments):
        def task():
            with suppress(Death):
                function(*arguments)

        self.bench.scheduler.spawn(task)

    def repeat(self, job, seconds):
        def loop():
            while True:
                with suppress(Unavailable, redis.ConnectionError):
                    job()
                self.sleep(seconds)

        self.spawn(loop)


class Command:
    """`moorage guard -- terraform VERB`, or without `guarded` Terraform alone."""

    def __init__(self, bench, folder, guarded=True, wait_for_albs=False, **env):
        self.bench, self.folder, self.guarded, self.env = bench, folder, guarded, bench.env | env
        self.number, self._for_albs = next(bench.numbers), wait_for_albs
        self.guard = Process(bench, f"guard {self.number}")
        self.terraform = Process(bench, f"terraform {self.number}")
        self.guard.command = self.terraform.command = self
        self.errors, self.receipts, self.report, self.changes = {}, [], None, None
        self._is_waking = False

    @property
    def passed(self):
        return not (self.errors or self.was_killed)

    def kill(self):
        self.guard.dead = self.terraform.dead = True

    def run(self, verb, *arguments):
        try:
            if self.guarded:
                self._start_guard()
            with suppress(Death):
                self._run_terraform(verb, arguments)
            self.was_killed = self.terraform.dead
            self.terraform.dead = True
            if self.guarded:
                self.guard.sleep(0.5)
                self._end_guard()
        except (Death, Unavailable, redis.ConnectionError):
            self.was_killed = True
        self.kill()
        self.bench.trace(self.terraform.name, verb, "ends", self.was_killed, self.errors)
        return self

    def _run_terraform(self, verb, arguments):
        folder, wire = self.folder, _ProvidersWire(self)
        keys = {"": folder.key} | folder.aliases
        sleep = self.terraform.sleep
        providers = {each: Provider(self.env, wire, sleep, api_key=keys[each]) for each in keys}

        def together(jobs):
            self.bench.together(jobs)
            self.terraform.check()

        self.core = Terraform(folder.resources, folder.state, providers, together, self.errors)
        self.changes = getattr(self.core, verb)(*arguments)

    def _start_guard(self):
        bench, guard, settings = self.bench, self.guard, Settings.from_env(self.env)
        store, clock = _Ledger(guard), bench.scheduler.now
        self.handovers = Handovers(store, settings.cloud_id, self.folder.name, str(self.number))
        self.leases = Leases(store, self.handovers.guard, random.Random(bench.rng.random()))
        signal = partial(_Event, guard)
        around = Surroundings(settings, store, _Network(guard), clock, guard.sleep, signal, 5.0)
        self.gateway = Gateway(around, self.leases, self.handovers, wait_for_albs=self._for_albs)
        self.handovers.begin(self.folder.state_ids, 1.0, lambda _: guard.sleep(1))
        self.runs = runs = self.gateway.runs
        self.leases.heartbeat(runs.info)
        guard.repeat(lambda: self.leases.heartbeat(runs.info), HEARTBEAT_SECONDS * 2)
        guard.repeat(runs.reap, 30)
        guard.repeat(self._wake, 1)

    def _wake(self):
        if lanes := self.runs.lanes():
            for due in self.leases.claim(lanes, 32).due:
                self.guard.spawn(self._run_chain, due)
            self.runs.sweep()

    def _run_chain(self, due):
        with suppress(Unavailable):
            for link in chain_from(due.phase):
                result = self.runs.run(due.run, due.op, link)
                self.bench.trace(self.guard.name, due.run, due.label, link, result)
                if result.status != "done":
                    break

    def _end_guard(self):
        self.leases.sign_off(self.runs.info, [])
        self.runs.end_all()
        self.receipts = [
            each.shown() for each in self.handovers.end(self.passed, self.folder.state_ids)
        ]
        self.report = self.gateway.report.document(self.folder.name, 0, self.receipts)


class _Event:
    def __init__(self, process):
        self._process, self._signal, self._is_set = process, Signal(process.bench.scheduler), False

    def set(self):
        self._is_set = True
        self._signal.notify()

    def wait(self, timeout):
        if not self._is_set:
            self._signal.wait(timeout)
        self._process.sleep(0)


class _Ledger(Store):
    def __init__(self, process):
        super().__init__(process.bench.redis, process.bench.scheduler.now)
        self._process = process

    def call(self, script, **arguments):
        process = self._process
        if script in ("claim", "heartbeat"):  # so many that mishaps would hit little else
            process.check()
            return super().call(script, **arguments)
        process.interleave()
        lost = process.bench.ledger_fails()
        if not lost or process.bench.rng.random() < 0.7:
            reply = super().call(script, **arguments)
            process.interleave()
        if lost:
            raise Unavailable("Connection reset.")
        return reply


class _Network(SimulatorTransport):
    def __init__(self, process):
        super().__init__(process.bench.sim, process.sleep)
        self._process = process

    def handle_request(self, request):
        process = self._process
        process.interleave()
        if before_sending := request.extensions.get("trace"):
            before_sending("http11.send_request_headers.started", {})
        request.extensions.setdefault("timeout", {"read": 900})
        request.headers["x-origin"] = process.name
        response = super().handle_request(request)
        process.bench.trace("   ", process.name, request.method, request.url.path, response)
        process.interleave()
        return httpx.Response(
            response.status_code,
            headers=response.headers,
            stream=httpx.ByteStream(response.content),
        )


class _ProvidersWire(httpx.BaseTransport):
    def __init__(self, command):
        self._command, self._direct = command, _Network(command.terraform)

    def handle_request(self, request):
        command, path = self._command, request.url.path
        terraform, guard, scheduler = command.terraform, command.guard, command.bench.scheduler
        if not command.guarded or path.startswith("/identity"):
            return self._direct.handle_request(request)
        terraform.interleave()
        if guard.dead:  # as its standby does
            if request.method == "GET":
                return self._direct.handle_request(request)
            return httpx.Response(423, text="moorage guard was killed")
        service, base = ("iks", "/global") if path.startswith("/global") else ("vpc", "/v1")
        upstream, target = Upstream(service, "us-south", BASE_URL + base), request.url.raw_path
        headers = request.headers.multi_items()
        call = Incoming(upstream, request.method, target.decode(), headers, request.content)
        replies, answered = [], Signal(scheduler)
        patience = request.extensions["timeout"]["read"]
        gives_up_at = scheduler.time + patience

        def connected():
            return not terraform.dead and scheduler.time < gives_up_at

        def serve():
            replies.append(None)
            try:
                replies[0] = command.gateway.answer(call, connected)
            finally:
                replies[0] = replies[0] or DROPPED
                answered.notify()

        guard.spawn(serve)
        answered.wait(patience)
        terraform.interleave()
        if not replies[0] or scheduler.time > gives_up_at:
            raise httpx.ReadTimeout("timed out")
        command.bench.trace(terraform.name, request.method, path, replies[0].status)
        if not replies[0].status:
            raise httpx.RemoteProtocolError("Server disconnected.")
        return replies[0].response()
