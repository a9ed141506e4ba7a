"""The people: they make requests, meddle with runs, and see to what is left when calm returns."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from moorage.errors import Conflict, NotFound
from moorage.ledger.keys import key
from simulation.violation import Violation
from simulation.waiting_checks import check_it_says_why, check_the_wait_is_real
from support.world import load

HOUR = 3600
# Longer than any step's own deadline, so a run that outlasts it has none.
LONGEST_RUN = 12 * HOUR
# Longer than a frozen worker or a late message can keep a run from being looked at.
LONGEST_SILENCE = 1800
ACTIVE = ("planning", "queued", "awaiting_approval", "running")
WRONG_HASH = "0" * 16


@lru_cache(maxsize=4096)
def _stack(text):
    return load(json.loads(text))


class Users:
    def __init__(self, simulation):
        self.simulation, self.moorage = simulation, simulation.home.moorage
        self.extras = simulation.extras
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
                if self.extras.reviving and self.rng.random() < 0.6:
                    self.scheduler.sleep(self.rng.choice((0, 100)) * self.rng.random())
                    run = self.ask(request) or run
                else:
                    self.steer("resume", run)
                self.wait(lambda run=run: self.state(run) not in ACTIVE, request.patience or HOUR)
            self.scheduler.sleep(self.rng.choice((0, 0, 5, 400)) * self.rng.random())
        self.at_work -= 1
        self.simulation.changed.notify()

    def ask(self, request):
        simulation, options, confirmed = self.simulation, {}, None
        if self.extras.confirming and self.rng.random() < self.extras.confirming:
            options["confirmed_plan"], confirmed = self._read_the_plan(request)
        simulation.trace("asks", request.action, json.dumps(request.body), request.options, options)
        before = dict(simulation.states)
        try:
            run = self._start(request, **options)
        except Conflict:
            if simulation.states != before:
                raise Violation("refused too late", "a refused request changed a run") from None
            return None
        if run not in self.runs:
            self.runs.append(run)
            simulation.note("runs", run)
        elif before[run] != self.state(run):
            simulation.note("revivals", run)
        if before.get(run) != self.state(run):
            simulation.agreements.asked(run, confirmed)
        return run

    def _start(self, request, **options):
        simulation, moorage = self.simulation, request.account.moorage
        options |= request.options
        if self.extras.second_account and self.rng.random() < 0.5:
            moorage = self.rng.choice(simulation.accounts).moorage
            options["account"] = request.account.id
        if request.action in ("apply", "destroy"):
            run = getattr(moorage, request.action)(_stack(json.dumps(request.body)), **options).id
        else:
            run = moorage.act(request.action, request.body, **options).id
        first = simulation.requests.setdefault(run, replace(request, made_at=self.scheduler.time))
        if first.account is not request.account:
            raise Violation("wrong account", f"a request joined {run}, of another account")
        simulation.fleet.watch_the_ledger()
        return run

    def _read_the_plan(self, request):
        """The hash to confirm, and the plan that it stands for. It may be stale by then."""
        if self.rng.random() < 0.08:
            self.simulation.note("wrong confirmations")
            return WRONG_HASH, []
        run = self._start(request, dry_run=True)

        def has_stopped():
            return self.simulation.redis.hget(key("run", run), "state") not in ACTIVE

        if not self.wait(has_stopped, LONGEST_RUN):
            raise Violation("never ends", f"plan {run}: {self.moorage.run(run).detail}")
        if (shown := self.moorage.run(run)).state != "succeeded":
            return None, None
        self.simulation.note("confirmations", run, shown.plan_hash)
        self.simulation.outsiders.notice(run)
        self.scheduler.sleep(self.rng.choice((1, 10, 100)) * self.rng.random())
        return shown.plan_hash, [shown]

    def state(self, run):
        return self.simulation.states[run]

    def wait(self, condition, within):
        end = self.scheduler.time + within
        while not (met := condition()) and self.scheduler.time < end:
            self.simulation.changed.wait(end - self.scheduler.time + 0.001)
        return met

    def steer(self, verb, run, **options):
        shown = verb == "resume" and self.moorage.run(run)
        with suppress(Conflict):
            if shown:  # first, since the resume may start it
                self.simulation.agreements.resumed(shown)
            getattr(self.moorage, verb)(run, **options)
            self.simulation.note(f"{verb} by a person", run, options)
        self.simulation.fleet.watch_the_ledger()

    def meddle(self):
        if not self.runs:
            return
        run, verb = self.rng.choice(self.runs[-2:]), self.rng.choice(("pause", "cancel", "resume"))
        self.steer(verb, run)
        if verb == "pause":
            verb = self.rng.choice(("resume", "resume", "cancel"))
            after = self.rng.choice((0.01, 5, 60, 600)) * self.rng.random()
            self.scheduler.spawn(self.steer, verb, run, after=after)

    def intrude(self):
        """Someone else takes a name that a stack may be about to use, for a pool unlike its own."""
        with suppress(Conflict, NotFound):
            home = self.simulation.home
            self.simulation.cloud.seed_pool(home.ground["classic"], "edge", flavor="m3c.8x64")
            home.checks.note_foreign("edge")
            self.simulation.note("intrusions")

    def see_to_the_rest(self):
        """Every run must now end, or pause with a reason. A paused one is resumed once."""
        resumed = set()
        while paused := self._come_to_rest():
            run = self.moorage.run(paused[0])
            check_it_says_why(run)
            if run.id in resumed:
                self.simulation.note("paused again in the calm", run.error)
            if run.id in resumed or self.rng.random() < 0.3:
                self.steer("cancel", run.id)
                continue
            resumed.add(run.id)
            self.simulation.cloud.repair_workers()
            verdict = f"resume {run.id} --assume"  # not one that is wanted of another run
            doubted = [n for n, op in enumerate(run.operations) if verdict in op.detail]
            checks = self.simulation.checks_of(run.id)
            for number in doubted:
                done = checks.last_write_took_effect(f"{run.id}/{number}")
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

        for _ in range(LONGEST_RUN // LONGEST_SILENCE):
            before = dict(self.simulation.changed_at)
            if self.wait(at_rest, LONGEST_SILENCE):
                break
            for run in self.runs:
                if self.simulation.changed_at[run] == before[run]:
                    check_it_says_why(shown := self.moorage.run(run))
                    check_the_wait_is_real(shown, self.moorage)
        else:
            stuck = [run for run in map(self.moorage.run, self.runs) if not run.stopped]
            said = [(r.id, r.state, r.detail, [op.detail for op in r.operations]) for r in stuck]
            raise Violation("never ends", str(said))
        return [run for run in self.runs if self.state(run) == "paused"]

    def finish(self, request):
        """With no faults, and nobody else at work."""
        run = self.ask(request)
        self.see_to_the_rest()
        return self.moorage.run(run)
