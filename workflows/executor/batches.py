"""A step that stands for many independent writes, each harmless to repeat.

They follow the write protocol together. One intent names every object that may have been written
to, and stays open until all the effects show. Each further round of calls is added to it first.
"""

from dataclasses import dataclass, field

from ...ledger.states import Phase
from ...ledger.transitions.operations import PartIntent, Recorded
from ...sdk.kind import key
from ...sdk.steps import Broken, Effect, Seen, Send, Sent, Step, Waiting
from ...transport.calls import Answer, Outcome
from ..model import pacing
from ..model.progress import Intent
from ..model.results import Result
from . import conditions, consent, restored, waits, writes
from .attempt import Attempt, OperationFailed
from .driver import OperationDriver

# Few enough for the last call to leave before the send-by time, and for a pause to be noticed soon.
CALLS_PER_ROUND = 200
# After this many real seconds of sending, the attempt ends, and the next looks again.
SENDING_SECONDS = 20

Order = tuple[Step, Send]


@dataclass
class _Survey:
    """What a look at each part found."""

    to_send: list[Order] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    problem: str = ""
    undecided: bool = False  # some write has, or may have, taken effect, and does not show


def carry_on(driver: OperationDriver, step: Step, *, may_send: bool) -> Result | None:
    """None once the effect of every part is there."""
    attempt = driver.attempt
    survey = _survey(driver, step, only_sent=False)
    if problem := (attempt.intent and attempt.intent.refusal) or survey.problem:
        if survey.undecided and not attempt.write.window_has_passed(attempt.reads_began):
            attempt.write.resend_refused(problem)
            return waits.retry(attempt, step, f"{step.name}: looking for writes that are out")
        attempt.write.lost()
        raise OperationFailed(problem)
    if survey.to_send and may_send:
        return _send(driver, step, survey.to_send)
    if survey.to_send:
        attempt.write.phase = Phase.SUBMIT
        return waits.retry(attempt, step, f"{step.name}: {len(survey.to_send)} left")
    if survey.waiting:
        return waits.wait(attempt, step, first_of(survey.waiting))
    attempt.write.seen()
    return None


def watch(driver: OperationDriver, step: Step) -> Result | None:
    """For a run that has stopped. None once there is nothing more to learn by looking."""
    attempt = driver.attempt
    undecided = _survey(driver, step, only_sent=True).undecided
    if undecided and not attempt.write.window_has_passed(attempt.reads_began):
        text = f"stopped; still looking for the outcome of '{step.name}'"
        waited = attempt.seconds_since(attempt.progress.wrote_at)
        return attempt.retry_in(text, pacing.retry_gap(waited))
    attempt.write.lost()  # a resume looks at every part again
    return None


def first_of(texts: list[str]) -> str:
    return texts[0] + (f" (and {len(texts) - 1} more)" if texts[1:] else "")


def _survey(driver: OperationDriver, step: Step, *, only_sent: bool) -> _Survey:
    assert step.parts
    attempt, survey = driver.attempt, _Survey()
    sent = attempt.intent.parts if attempt.intent else {}
    overdue = attempt.seconds_since(attempt.progress.wrote_at) > step.typical_seconds
    for part in step.parts():
        assert part.look and part.key and part.idempotent, f"{part.name} cannot go in a batch"
        accepted = sent.get(part.key)
        if only_sent and accepted is None:
            continue
        verdict = part.look(None if accepted is None else Sent({}, accepted))
        if isinstance(verdict, Seen) and part.reads_lag and part.effect is not Effect.CHANGE:
            unsent = accepted is None and writes.too_young_to_be_gone(attempt, part)
            if unsent or writes.may_be_stale(driver, part):
                verdict = Waiting(f"{part.name}: letting an earlier change show")
        survey.undecided |= accepted is not None and not isinstance(verdict, Seen)
        match verdict:
            case Seen():
                foreign = writes.claim(driver, part, verdict, accepted)
                survey.problem = survey.problem or foreign
            case Send() if accepted and not overdue:
                survey.waiting.append(f"{part.name} was accepted, and does not show yet")
            case Send():
                survey.to_send.append((part, verdict))
            case Waiting(text):
                survey.waiting.append(text)
            case Broken(text):
                survey.problem = survey.problem or text
    return survey


def _send(driver: OperationDriver, step: Step, orders: list[Order]) -> Result:
    attempt, progress, api = driver.attempt, driver.attempt.progress, orders[0][1].call.api
    if held := restored.hold_back(driver, step, api.settle_seconds):
        return held
    if waiting := consent.check_write(driver, step, *(part for part, _ in orders)):
        return waiting
    if held := conditions.hold_back(attempt, step):
        return held
    driver.before_write()
    stop_at, total = attempt.clock() + SENDING_SECONDS, len(orders)
    troubles: list[tuple[Step, Answer]] = []
    while orders and attempt.clock() < stop_at:
        now, orders = orders[:CALLS_PER_ROUND], orders[CALLS_PER_ROUND:]
        before = attempt.intent.parts if attempt.intent else {}
        answers = _send_round(driver, step, now)
        if isinstance(answers, Result):
            return answers
        outcomes = _take_answers(driver, step, now, answers)
        headway = Outcome.ACCEPTED in outcomes
        for order, answer, outcome in zip(now, answers, outcomes, strict=True):
            if headway and not answer.sent:
                orders.append(order)  # its turn came after the send-by time
            elif outcome is not Outcome.ACCEPTED:
                troubles.append((order[0], answer))
            elif not before.get(order[0].key):
                progress.step_spent = 0  # the deadline is for a step that is stuck, not a long one
        if attempt.intent and attempt.intent.refusal:
            return attempt.advance(Phase.POLL, f"{step.name}: one was refused")
        if all(answer.status is None for answer in answers):
            break  # the rest would get no answer either
    if not (troubles or orders):
        return attempt.advance(Phase.POLL, f"{step.name}: {total} accepted")
    attempt.write.phase = Phase.SUBMIT
    if not troubles:
        return attempt.retry_at(f"{step.name}: {len(orders)} left", attempt.now())
    progress.waiting_since = progress.step_began
    text = first_of([f"{part.name} is not taken yet: {answer}" for part, answer in troubles])
    part, answer = troubles[0]
    if advice := part.advise and part.advise(answer):
        text += f". {advice}"
    # Parts often wait for each other, so the gaps grow slowly, and from the last that was taken.
    return waits.retry(attempt, step, text, answer, waited=progress.step_spent / 8)


def _send_round(driver: OperationDriver, step: Step, orders: list[Order]) -> list[Answer] | Result:
    attempt, api = driver.attempt, orders[0][1].call.api
    prepared = [attempt.cloud.prepare(order.call) for _, order in orders]
    earlier = attempt.intent.parts if attempt.intent else {}
    intent = Intent(
        key=key("batch", driver.operation_id),
        step=step.id,
        fingerprint="",
        stale_seconds=api.stale_seconds,
        parts={**earlier, **{part.key: False for part, _ in orders}},
    )
    parts = [
        PartIntent(
            key=part.key,
            effect=part.effect,
            path=writes.address_of(order.call),
            again=part.key in earlier,
        )
        for part, order in orders
    ]
    by_key = writes.has_other_routes(orders[0][1].call)
    attempt.progress.wrote_at = attempt.now()
    send_by = attempt.send_by()
    reply = attempt.write.open(
        lambda: attempt.record_intent(
            intent, Effect.CHANGE, "", api.settle_seconds, parts, step.name, by_key
        )
    )
    if not isinstance(reply, Recorded):
        return writes.held_back(attempt, step, reply)
    return attempt.cloud.each(lambda call: call.send(lambda: attempt.clock() < send_by), prepared)


def _take_answers(
    driver: OperationDriver, step: Step, orders: list[Order], answers: list[Answer]
) -> list[Outcome]:
    attempt, progress = driver.attempt, driver.attempt.progress
    progress.wrote_at = progress.fresh_after = progress.waiting_since = attempt.now()
    outcomes: dict[str, Outcome] = {}
    refusals: list[str] = []
    for (part, order), answer in zip(orders, answers, strict=True):
        outcome = outcomes[part.key] = writes.outcome_of(attempt, part, answer)
        if outcome is Outcome.REFUSED:
            refusals.append(writes.refusal(part, answer))
        elif outcome is not Outcome.NOT_TAKEN:
            writes.note_sent(driver, part, order, answer, outcome)
    _log(attempt, step, [part for part, _ in orders], answers, outcomes)
    settled_at = attempt.now() + answers[0].call.api.settle_seconds * attempt.time_scale
    attempt.write.parts_answered(outcomes, settled_at)
    if refusals and attempt.intent is None:
        raise OperationFailed(first_of(refusals))
    if refusals:
        attempt.write.resend_refused(first_of(refusals))
    return list(outcomes.values())


def _log(
    attempt: Attempt,
    step: Step,
    parts: list[Step],
    answers: list[Answer],
    outcomes: dict[str, Outcome],
) -> None:
    """One event for each outcome, so that a large batch cannot crowd out a run's history."""
    for outcome in dict.fromkeys(outcomes.values()):
        texts = [
            f"{part.name}: {answer}"
            for part, answer in zip(parts, answers, strict=True)
            if outcomes[part.key] is outcome
        ]
        attempt.log(f"write.{outcome}", f"{step.name}: {first_of(texts)}")
