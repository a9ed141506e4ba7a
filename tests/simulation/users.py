"""The people: they make requests, meddle with runs, and see to what is left when calm returns."""

import json
from contextlib import suppress
from functools import lru_cache

from moorage.errors import Conflict, NotFound
from moorage.ledger.keys import key
from simulation.scenario import Request
from simulation.write_checks import Violation
from support.world import load

HOUR = 3600
# Longer than any step's own deadline, so a run that outlasts it has none.
LONGEST_RUN = 12 * HOUR
ACTIVE = ("planning", "queued", "running")


@lru_cache(maxsize=4096)
def _stack(text):
    return load(json.loads(text))


class Users:
    def __init__(self, simulation, moorage):
        self.simulation, self.moorage = simulation, moorage
        self.scheduler, self.rng = simulation.scheduler, simulation.rng
        self.runs = []
        self.at_work = 0

    def follow(self, script):
        for request in script:
            run = self.ask(request)
            if run:
                self.wait(lambda run=run: self.state(run) not in ACTIVE, request.patience or HOUR)
            if run and self.state(run) in ("failed", "paused") and self.rng.random() < 0.5:
                self.simulation.cloud.repair_workers()
                self.steer("resume", run)
                self.wait(lambda run=run: self.state(run) not in ACTIVE, request.patience or HOUR)
            self.scheduler.sleep(self.rng.choice((0, 0, 5, 400)) * self.rng.random())
        self.at_work -= 1
        self.simulation.changed.notify()

    def ask(self, request):
        self.simulation.trace("asks", request.action, json.dumps(request.body), request.options)
        try:
            if request.action in ("apply", "destroy"):
                start = getattr(self.moorage, request.action)
                run = start(_stack(json.dumps(request.body)), **request.options).id
            else:
                run = self.moorage.act(request.action, request.body).id
        except Conflict:
            return None
        if run not in self.runs:
            self.runs.append(run)
            self.simulation.checks.requests[run] = request
            self.simulation.note("runs", run)
        self.simulation.fleet.watch_the_ledger()
        return run

    def state(self, run):
        return self.simulation.states[run]

    def wait(self, condition, within):
        end = self.scheduler.time + within
        while not (met := condition()) and self.scheduler.time < end:
            self.simulation.changed.wait(end - self.scheduler.time + 0.001)
        return met

    def steer(self, verb, run, **options):
        with suppress(Conflict):
            getattr(self.moorage, verb)(run, **options)
            self.simulation.note(f"{verb} by a person", run, options)
        self.simulation.fleet.watch_the_ledger()

    def meddle(self):
        run, verb = self.rng.choice(self.runs[-2:]), self.rng.choice(("pause", "cancel", "resume"))
        self.steer(verb, run)
        if verb == "pause":
            verb = self.rng.choice(("resume", "resume", "cancel"))
            after = self.rng.choice((0.01, 5, 60, 600)) * self.rng.random()
            self.scheduler.spawn(self.steer, verb, run, after=after)

    def intrude(self):
        """Someone else takes a name that a stack may be about to use, for a pool unlike its own."""
        with suppress(Conflict, NotFound):
            self.simulation.cloud.seed_pool("shop", "edge", flavor="m3c.8x64")
            self.simulation.checks.note_foreign("edge")
            self.simulation.note("intrusions")

    def see_to_the_rest(self):
        """Every run must now end, or pause with a reason. A paused one is resumed once."""
        resumed = set()
        while paused := self._come_to_rest():
            run = self.moorage.run(paused[0])
            if not run.pause_reason or (run.pause_reason != "person" and not run.error):
                raise Violation("no reason", f"run {run.id} is paused and does not say why")
            if run.id in resumed:
                self.simulation.note("paused again in the calm", run.error)
            if run.id in resumed or self.rng.random() < 0.3:
                self.steer("cancel", run.id)
                continue
            resumed.add(run.id)
            self.simulation.cloud.repair_workers()
            verdict = f"resume {run.id} --assume"  # not one that is wanted of another run
            doubted = [n for n, op in enumerate(run.operations) if verdict in op.detail]
            for number in doubted:
                done = self.simulation.checks.last_write_took_effect(f"{run.id}/{number}")
                operation = run.operations[number].resource
                self.steer("resume", run.id, assume=("not-done", "done")[done], operation=operation)
            if not doubted:
                self.steer("resume", run.id)

    def _come_to_rest(self):
        """The paused runs, once nothing moves but what waits for them."""

        def at_rest():
            redis = self.simulation.redis
            states = [self.state(run) for run in self.runs]
            return not any(
                state in ACTIVE or redis.exists(key("timers", run))
                for run, state in zip(self.runs, states, strict=True)
                if not ("paused" in states and state in ("queued", "running"))
            )

        if not self.wait(at_rest, LONGEST_RUN):
            stuck = [run for run in map(self.moorage.run, self.runs) if not run.stopped]
            said = [(r.id, r.state, r.detail, [op.detail for op in r.operations]) for r in stuck]
            raise Violation("never ends", str(said))
        return [run for run in self.runs if self.state(run) == "paused"]

    def finish(self, request):
        """With no faults, and nobody else at work."""
        run = self.ask(Request(request.action, request.body, request.options))
        self.see_to_the_rest()
        return self.moorage.run(run)
