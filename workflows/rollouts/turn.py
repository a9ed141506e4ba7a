"""One turn of a rollout that has started. It sleeps until a child changes, or a wait ends."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from ...ledger import reading
from ...ledger.leases import Lease
from ...ledger.reading import StoredRun
from ...ledger.states import FOLLOWS_CHILD, PauseReason, RunState
from ...ledger.transitions import rollouts
from ...stacks.conditions.calendar import Calendar
from ...stacks.rollouts.model import Stage
from ...transport.calls import CallFailed
from ...transport.session import Cloud
from ..health import readings
from ..model import pacing
from ..model.approvals import ApprovalRule
from ..model.plan import Summary
from ..model.results import Result, run_error
from ..model.rollouts.members import Member
from ..model.rollouts.progress import Question, RolloutProgress
from . import questions
from .children import Children
from .visits import Visits

# Its children wake it. This only covers a wake-up that went missing.
RECHECK_SECONDS = 600.0
_MOST_NAMED = 10


@dataclass(frozen=True)
class Standing:
    """How the rollout stands at the end of a turn."""

    state: RunState | None  # None leaves it as it is
    text: str = ""
    due: float | None = None
    reason: PauseReason | None = None
    question: Question | None = None


class Turn:
    def __init__(
        self,
        lease: Lease,
        children: Children,
        time_scale: float,
        cloud: Callable[[], Cloud],
        rules: Callable[[], ApprovalRule],
    ) -> None:
        self._lease, self._time_scale, self._cloud, self._rules = lease, time_scale, cloud, rules
        self._run, self._rollout = children.parent, children.rollout
        self._decisions, self._by = children.decisions, f"rollout {lease.run_id}"
        self._progress = RolloutProgress.model_validate_json(lease.op.progress)
        summary = Summary.model_validate_json(reading.plan_summary_of(lease.store, lease.run_id))
        assert summary.rollout
        self._plan, self._visits = summary.rollout, Visits(lease, children, self._progress)
        self._recheck = lease.now + RECHECK_SECONDS

    def take(self) -> Result:
        orders = json.loads(self._lease.op.orders)
        for order in orders:
            self._obey(order["verb"], int(order["number"]), order["by"])
        state = self._lease.run.state
        if state == RunState.CANCELLED:
            return self._store(self._wind_down())
        if state == RunState.PAUSED and self._run.pause_reason not in FOLLOWS_CHILD:
            return self._store(self._at_rest())
        if state == RunState.FAILED and not orders:
            return self._store(Standing(None))
        try:
            return self._store(self._take_resume() or self._go_on())
        except CallFailed as held:  # a health check, by Moorage's own rate limit
            due = self._lease.now + max(held.answer.retry_after, 1)
            return self._store(Standing(RunState.RUNNING, self._run.detail, due))

    def _obey(self, verb: str, number: int, by: str) -> None:
        progress, visits = self._progress, self._visits
        if verb == "skip":
            visits.skip(number, by)
        elif progress.outcomes.get(number) in ("failed", "skipped"):
            visits.retry(number)
            progress.retries.append(number)

    def _wind_down(self) -> Standing:
        progress = self._progress
        self._visits.follow(cancelled=True)
        for number in range(self._lease.run.operations):
            if number not in progress.visits and number not in progress.outcomes:
                self._visits.end(number, "cancelled", "", quietly=True)
        for number, run in self._visits.runs.items():
            if _stands_still(run):
                text = f"run {run.id} has yet to remove `during`: {self._visits.trouble_of(run)}"
                self._decisions.set(number, detail=text)
        return self._at_rest()

    def _at_rest(self) -> Standing:
        """It counts as settling for as long as a child still watches a write, or tidies up."""
        runs = (self._visits.runs.get(number) for number in self._progress.visits)
        busy = any(not run or (run.busy and not _stands_still(run)) for run in runs)
        return Standing(None, due=self._recheck if busy else None)

    def _take_resume(self) -> Standing | None:
        progress, visits = self._progress, self._visits
        if progress.resumed_at == self._lease.run.resumed_at:
            return None
        paused = {n: run for n, run in visits.runs.items() if run.state == RunState.PAUSED}
        # Or its siblings would go on until it had read the same again.
        ill = [n for n, run in paused.items() if run.pause_reason == PauseReason.UNHEALTHY]
        if bad := self._bad_reading([visits.assignment(number).cluster for number in ill]):
            return bad
        progress.resumed_at, progress.read_well_at = self._lease.run.resumed_at, 0
        question = progress.question
        shown = question.children if question and self._run.confirmed_plan == question.hash else {}
        for number, run in paused.items():
            visits.steer(number, "resume", self._by, plan_hash=shown.get(run.id, ""))
        failed = [number for number, outcome in progress.outcomes.items() if outcome == "failed"]
        for number in failed if progress.gave_up else ():
            visits.retry(number)
        return None

    def _go_on(self) -> Standing:
        progress, visits = self._progress, self._visits
        questions.take_approval(visits)
        visits.follow(cancelled=False)
        for place, stage in enumerate(self._rollout.stages):
            numbers = self._plan.numbers_of(place)
            left = [number for number in numbers if number not in progress.outcomes]
            failed = [number for number in numbers if self._has_failed(number)]
            goes_on = len(failed) <= stage.most_failures(len(numbers))
            if left and (standing := self._work_on(stage, numbers, left, goes_on)):
                return standing
            if progress.visits and (not goes_on or stage.name not in progress.passed):
                return self._of_children(stage, numbers, None)
            if not goes_on:
                allowed = stage.most_failures(len(numbers))
                return self._give_up(f"Stage {stage.name} tolerates {allowed or 'no'} failures")
            if stage.name not in progress.passed and (soaking := self._soak(place, stage)):
                return soaking
        if "failed" in progress.outcomes.values():
            return self._give_up("Every stage is through, with failures that it tolerates")
        return Standing(RunState.SUCCEEDED)

    def _has_failed(self, number: int) -> bool:
        visit = self._progress.visits.get(number)
        return (visit.outcome if visit else self._progress.outcomes.get(number)) == "failed"

    def _work_on(
        self, stage: Stage, numbers: range, left: list[int], goes_on: bool
    ) -> Standing | None:
        """None if nothing of the stage is under way, and nothing may start."""
        progress = self._progress
        waiting = [number for number in left if number not in progress.visits]
        room = stage.most_at_once(len(numbers)) - (len(left) - len(waiting))
        starting = [n for n in waiting if goes_on or n in progress.retries][: max(room, 0)]
        held = self._begin(stage, starting) if starting else None
        if any(number in progress.visits for number in left):
            return self._of_children(stage, numbers, held)
        return held

    def _begin(self, stage: Stage, numbers: list[int]) -> Standing | None:
        """What holds them back, if anything."""
        progress, now = self._progress, self._lease.now
        approved = stage.name in progress.stage_approvals
        if stage.approve and not approved:
            return self._ask(questions.about_stage(progress, stage.name))
        calendar = Calendar(self._rollout.conditions_of(stage), self._lease.run.override_until)
        rules = None if approved or progress.approved_by else self._rules()
        for number in numbers:
            operation = self._visits.operation(number)
            if rules and rules.covers([operation], ""):
                return self._ask(questions.about_plan(progress))
            needed = pacing.room_for(operation.usual_seconds[0], self._time_scale)
            opening = calendar.opening(now, needed, pacing.time_to_start(self._time_scale))
            if opening is None:
                self._visits.end(number, "failed", calendar.too_short("its first step", needed))
                return Standing(RunState.RUNNING, due=now)
            if opening.opens > now:
                text = f"stage {stage.name} {calendar.waiting_for(now, opening)}"
                return Standing(RunState.QUEUED, text, opening.opens)
            self._visits.begin(number)
        return None

    def _ask(self, question: Question) -> Standing:
        # A run without a timer would leave its line.
        due = self._lease.now + 24 * 3600
        return Standing(RunState.AWAITING_APPROVAL, question.text, due, question=question)

    def _of_children(self, stage: Stage, numbers: range, held: Standing | None) -> Standing:
        """It runs while any child does. Otherwise it stands as they do."""
        visits, now = self._visits, self._lease.now
        still = {n: run for n, run in visits.runs.items() if _stands_still(run)}
        waiting = [run for run in visits.runs.values() if (run.waits_until or 0) > now]
        if len(still) + len(waiting) < len(self._progress.visits):
            done = sum(number in self._progress.outcomes for number in numbers)
            text = f"stage {stage.name}: {done} of {len(numbers)} clusters done"
            return Standing(RunState.RUNNING, text, min(self._recheck, _due(held, self._recheck)))
        if waiting:
            first = min(waiting, key=lambda run: run.waits_until or 0)
            own = Standing(RunState.QUEUED, f"stage {stage.name} {first.detail}", first.waits_until)
            opens_sooner = held and held.state == RunState.QUEUED and _due(held, 0) < _due(own, 0)
            return held if held and opens_sooner else own
        return held or self._of_stopped(still)

    def _of_stopped(self, still: dict[int, StoredRun]) -> Standing:
        visits = self._visits
        if asking := {n: r for n, r in still.items() if r.state == RunState.AWAITING_APPROVAL}:
            return self._ask(questions.about_children(visits, asking))
        if changed := {n: r for n, r in still.items() if r.pause_reason == PauseReason.CHANGED}:
            question = questions.about_children(visits, changed)
            return Standing(RunState.PAUSED, question.text, None, PauseReason.CHANGED, question)
        reasons = {run.pause_reason for run in still.values()}
        reason = next((each for each in FOLLOWS_CHILD if {each} == reasons), PauseReason.CHILD)
        lines = [
            f"{visits.operation(n).resource}: {visits.trouble_of(r)}" for n, r in still.items()
        ]
        return Standing(RunState.PAUSED, _first_of(lines), reason=reason)

    def _soak(self, place: int, stage: Stage) -> Standing | None:
        """None once the stage has passed. One with no soak must still read healthy once."""
        progress, now, numbers = self._progress, self._lease.now, self._plan.numbers_of(place)
        changed = [n for n in numbers if progress.outcomes[n] == "succeeded"]
        seconds = stage.soak_seconds if changed else 0
        if self._rollout.healthy and (seconds or numbers.stop < self._lease.run.operations):
            watched = (number for number in changed if number not in progress.unwatched)
            clusters = [self._visits.assignment(number).cluster for number in watched]
            if bad := self._bad_reading(clusters + self._plan.stages[place].current):
                return bad
        since = progress.read_well_at or None
        progress.soaked += readings.watched_seconds(since, now, self._time_scale)
        progress.read_well_at = now
        if (left := seconds - progress.soaked) > 1e-3:
            due = now + min(left, readings.INTERVAL_SECONDS) * self._time_scale
            text = f"stage {stage.name} soaks: {pacing.in_words(left)} left"
            return Standing(RunState.RUNNING, text, due)
        progress.soaked = progress.read_well_at = 0
        progress.passed.append(stage.name)
        if numbers:
            soaked = f", and soaked for {stage.soak}" if seconds else ""
            text = f"stage {stage.name} is through{soaked}"
            self._decisions.events.append({"type": "rollout.stage_passed", "text": text})
        return None

    def _bad_reading(self, clusters: list[Member]) -> Standing | None:
        if not clusters:
            return None
        cloud, checks = self._cloud(), self._rollout.healthy
        # A check that names no cluster is read once.
        asked = {check.about(each.facts): each.label for each in clusters for check in checks}
        found = cloud.each(lambda check: readings.bad_reading([check], cloud), list(asked))
        lines = [f"{label}: {bad}" for label, bad in zip(asked.values(), found, strict=True) if bad]
        if not lines:
            return None
        self._progress.read_well_at = 0
        self._decisions.events.append({"type": "rollout.unhealthy", "text": _first_of(lines)})
        return Standing(RunState.PAUSED, _first_of(lines), reason=PauseReason.UNHEALTHY)

    def _give_up(self, why: str) -> Standing:
        failed = sum(outcome == "failed" for outcome in self._progress.outcomes.values())
        run_id = self._lease.run_id
        return Standing(
            RunState.FAILED,
            f"{why}, and {failed} of {self._lease.run.operations} clusters failed. "
            f"`moorage resume {run_id}` retries them all; `moorage retry {run_id} CLUSTER` and "
            f"`moorage skip {run_id} CLUSTER` take one.",
        )

    def _store(self, standing: Standing) -> Result:
        progress, state, text = self._progress, standing.state, standing.text
        if state:
            progress.gave_up, progress.question = state == RunState.FAILED, standing.question
            is_error = state in (RunState.FAILED, RunState.PAUSED)
            self._decisions.fields |= {
                "detail": "" if is_error else text,
                "error": run_error(text, refused=False) if is_error else "",
                "pause_reason": standing.reason or "",
                "plan_hash": standing.question.hash if standing.question else progress.plan_hash,
                "waits_until": standing.due if state == RunState.QUEUED else "",
            }
        how = {"state": state, "text": standing.reason or text, "due": standing.due}
        rollouts.advance(self._lease, progress.stored(), self._decisions, **how)
        return Result("done" if state == RunState.SUCCEEDED else "waiting", text)


def _stands_still(run: StoredRun) -> bool:
    """Until a person acts."""
    if run.state == RunState.AWAITING_APPROVAL:
        return True
    return run.state == RunState.PAUSED and not run.busy


def _due(standing: Standing | None, otherwise: float) -> float:
    return standing.due if standing and standing.due else otherwise


def _first_of(lines: list[str]) -> str:
    more = [f"And {len(lines) - _MOST_NAMED} more."] if lines[_MOST_NAMED:] else []
    return "\n".join([*lines[:_MOST_NAMED], *more])
