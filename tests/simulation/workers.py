"""Workers, their waking loop and the broker between them, with all that can befall them.

A worker is the production engine with its own client, for each account. It can be overtaken,
killed or frozen on either side of each call to the ledger and to the cloud.
"""

import math
import random
from contextlib import suppress
from dataclasses import dataclass

import redis
from greenlet import getcurrent

from moorage.errors import Unavailable
from moorage.ledger import reading
from moorage.ledger.keys import key
from moorage.ledger.leases import HEARTBEAT_SECONDS, LEASE_SECONDS, Leases, WorkerInfo
from moorage.ledger.rate_limit import RateLimit
from moorage.ledger.store import Store
from moorage.ledger.transitions import presence
from moorage.providers.ibm.api.services import IBM_APIS
from moorage.sdk.registry import APIS
from moorage.transport.session import Client
from moorage.workflows.engine import Engine, chain_from
from support.sim_transport import SimulatorTransport
from support.world import Death

ORIGIN = "x-origin"  # a header that tells the checks which operation sent a write
LONGEST_FREEZE = 900
RATE_WINDOW = 10
# Most calls are polls. Mishaps are this much likelier in a visit that has a write to send.
NEAR_A_WRITE = 12


@dataclass(frozen=True)
class Hazards:
    """The chance of each mishap, per call or per message."""

    crash: float = 0
    freeze: float = 0
    stall: float = 0
    lost_connection: float = 0
    steer: float = 0
    bad_message: float = 0


class Fleet:
    def __init__(self, simulation, size, hazards):
        self.simulation, self.hazards = simulation, hazards
        self.scheduler, self.rng = simulation.scheduler, simulation.rng
        self.in_flight = 0
        self._lanes = [account.lane for account in simulation.accounts]
        if simulation.connections:
            self._lanes.append(simulation.home.keyless_lane)
        self._started = 0
        self._next_claim = math.inf
        self.workers = [self._start() for _ in range(size)]

    def _start(self):
        self._started += 1
        return Worker(self, f"w{self._started}")

    def kill(self, worker):
        worker.dead = True
        self.simulation.note("crashes", worker.name)
        self.workers[self.workers.index(worker)] = self._start()
        self.may_miss(worker)

    def may_miss(self, worker):
        """The others may see its connection close, and also take a frozen one for dead."""
        if self.rng.random() < 0.5:
            self.scheduler.spawn(self._take_over, worker.name, after=presence.GONE_SECONDS)

    def _take_over(self, name):
        store = self.simulation.store
        if alive_until := reading.last_heartbeats(store).get(name):
            presence.take_over(store, name, alive_until)
            self.simulation.note("is taken for dead", name)
            self.watch_the_ledger()

    def watch_the_ledger(self):
        """Stands in for the waking loop's many claims that find nothing due."""
        for lane in self._lanes:
            for _, due in self.simulation.redis.zrange(key("due", lane), 0, 0, withscores=True):
                self._claim_in(due - self.scheduler.time)

    def _claim_in(self, seconds):
        seconds = max(seconds, 0) + self.rng.uniform(0.002, 0.1)
        if self.scheduler.time + seconds < self._next_claim:
            self._next_claim = self.scheduler.time + seconds
            self.scheduler.spawn(self._claim, self._next_claim, after=seconds)

    def _claim(self, planned_for):
        if planned_for != self._next_claim:
            return
        self._next_claim = math.inf
        awake = [worker for worker in self.workers if worker.frozen_until <= self.scheduler.time]
        if not awake:
            self._claim_in(min(w.frozen_until for w in self.workers) - self.scheduler.time)
            return
        # What can befall a claim is a lost or late message, so it needs no mishaps of its own.
        claim = self.simulation.leases.claim(self._lanes, self.rng.choice((1, 4, 50)))
        for due in claim.due:
            self._publish(due.run, due.op, chain_from(due.phase))
        if claim.seconds_to_next is not None:
            self._claim_in(claim.seconds_to_next)

    def _publish(self, *message):
        delays = [self.rng.uniform(0, 0.01)]
        if self.rng.random() < self.hazards.bad_message:
            late = self.rng.choice((0.01, 1, 30, 600)) * self.rng.random()
            fates = {"lost": [], "late": [late], "doubled": [*delays, late]}
            fate = self.rng.choice(list(fates))
            self.simulation.note(f"messages {fate}", *message)
            delays = fates[fate]
        for delay in delays:
            self.in_flight += 1
            self.scheduler.spawn(self._deliver, *message, after=delay)

    def _deliver(self, run, op, links):
        awake = [worker for worker in self.workers if worker.frozen_until <= self.scheduler.time]
        status = self.rng.choice(awake or self.workers).attempt(run, op, links[0])
        self.in_flight -= 1
        if status == "done" and links[1:]:
            self._publish(run, op, links[1:])
        else:
            self.watch_the_ledger()
        if not self.in_flight and self._next_claim == math.inf:
            self.simulation.changed.notify()


class Worker:
    def __init__(self, fleet, name):
        self.fleet, self.name = fleet, name
        self.simulation, self.scheduler, self.rng = fleet.simulation, fleet.scheduler, fleet.rng
        self.dead, self.frozen_until = False, 0.0
        self.visits = {}  # the operation that each task is at, and since when
        self.writing = set()
        self._beating = False
        # No two machines agree on the time.
        offset = self.rng.uniform(-1e6, 1e6) - self.scheduler.time

        def clock():
            return self.scheduler.time + offset

        ledger, simulation = _Ledger(self), self.simulation
        self.leases = Leases(ledger, name, random.Random(self.rng.random()))
        limit, rules = simulation.extras.rate_limit, simulation.approvers.a_workers_file()
        self._limits = {
            service: RateLimit(ledger, service.name, limit, RATE_WINDOW, clock)
            for service in (IBM_APIS if limit else ())
        }
        wiring = {"limiter": self._take_slot, "clock": clock, "sleep": self.sleep}
        self.engines = {
            account: Engine(
                self.leases,
                Client(account.settings, APIS, transport=_Network(self), **wiring),
                approvals=rules,
                connections=simulation.connections,
                hooks=simulation.hooks.listed,
                clock=clock,
            )
            for account in simulation.accounts
        }

    def _take_slot(self, service):
        wait = self._limits[service].take() if service in self._limits else 0
        if wait:
            self.simulation.note("waits for the limiter", self.name, wait)
        return wait

    def attempt(self, run, op, link):
        task = getcurrent()
        self.visits[task] = f"{run}/{op}", self.scheduler.time
        if not self._beating:
            self._beating = True
            self.scheduler.spawn(self._beat, after=self.rng.uniform(0, HEARTBEAT_SECONDS))
        try:
            result = self.engines[self.simulation.account_in_ledger(run)].run(run, op, link)
        except (Death, Unavailable):
            return "lost"
        finally:
            del self.visits[task]
            self.writing.discard(task)
        self.simulation.trace(self.name, run, op, link, result.status, result.text)
        return result.status

    def _beat(self):
        infos = [WorkerInfo(self.name, account.lane, "", "") for account in self.engines]
        with suppress(Death):
            while self.visits:
                with suppress(Unavailable):
                    self.leases.heartbeat(*infos)
                self.sleep(HEARTBEAT_SECONDS)
        self._beating = False

    def sleep(self, seconds):
        self.scheduler.sleep(seconds)
        while not self.dead and self.frozen_until > self.scheduler.time:
            self.scheduler.sleep(self.frozen_until - self.scheduler.time)
        if self.dead:
            raise Death

    def happens(self, chance):
        weight = NEAR_A_WRITE if getcurrent() in self.writing else 1
        return chance and self.rng.random() < chance * weight

    def interleave(self):
        """Between two effects: others get their turn, and anything may happen to this worker."""
        hazards, rng, pause = self.fleet.hazards, self.rng, self.rng.random() * 0.004
        if self.dead:
            raise Death
        self.simulation.replica.may_be_promoted(NEAR_A_WRITE if getcurrent() in self.writing else 1)
        if self.happens(hazards.steer):
            self.simulation.users.meddle()
        if self.happens(hazards.crash):
            self.fleet.kill(self)
        elif self.happens(hazards.freeze):
            seconds = LEASE_SECONDS + rng.choice((5, 60, LONGEST_FREEZE)) * rng.random()
            self.frozen_until = max(self.frozen_until, self.scheduler.time + seconds)
            self.simulation.note("freezes", self.name, round(seconds))
            self.fleet.may_miss(self)
        elif self.happens(hazards.stall):
            pause = rng.uniform(0, 2 * LEASE_SECONDS)  # one thread alone; heartbeats go on
        self.sleep(pause)

    def across_the_wire(self, call, *arguments, **options):
        """A call to Redis, which may never arrive or never be answered."""
        self.interleave()
        lost = self.happens(self.fleet.hazards.lost_connection)
        if not lost or self.rng.random() < 0.7:
            answer = call(*arguments, **options)
            self.interleave()
        if lost:
            self.simulation.note("ledger calls lost", self.name)
            raise redis.ConnectionError("Connection reset.")
        return answer


class _Remote:
    """A Redis client or pipeline, as one worker reaches it."""

    def __init__(self, target, worker):
        self._target, self._worker = target, worker

    def pipeline(self, **options):
        pipeline = self._target.pipeline(**options)
        execute = pipeline.execute
        pipeline.execute = lambda: self._worker.across_the_wire(execute)
        return pipeline

    def __getattr__(self, name):
        command = getattr(self._target, name)
        return lambda *arguments: self._worker.across_the_wire(command, *arguments)


class _Ledger(Store):
    def __init__(self, worker):
        super().__init__(_Remote(worker.simulation.redis, worker), worker.scheduler.now)
        self._worker = worker

    def call(self, script, **arguments):
        worker = self._worker
        if script == "intend":
            worker.writing.add(getcurrent())
        try:
            return worker.across_the_wire(worker.simulation.store.call, script, **arguments)
        except redis.ConnectionError as error:
            raise Unavailable(str(error)) from error


class _Network(SimulatorTransport):
    def __init__(self, worker):
        super().__init__(worker.simulation.cloud, worker.sleep)
        self._worker = worker

    def handle_request(self, request):
        worker = self._worker
        worker.interleave()
        # As httpx does once connected. This is the send-by check, and nothing comes between it and
        # the send: the one schedule that the promise excludes.
        if before_sending := request.extensions.get("trace"):
            before_sending("http11.send_request_headers.started", {})
        is_read = request.method == "GET" or "dryRun" in request.url.params
        if not is_read and request.url.path != "/identity/token":
            origin, began = worker.visits[getcurrent()]
            request.headers[ORIGIN] = origin
            write = (origin, request.method, request.url.raw_path.decode(), request.read())
            worker.simulation.sending(write, began)
        response = super().handle_request(request)
        if worker.simulation.verbose:
            worker.simulation.trace("   ", request.method, request.url.path, response.status_code)
        worker.interleave()
        return response
