"""Looks for a step's effect, sends its write, and acts on what `write_protocol.py` decides."""

import json

from ...ledger import ownership
from ...ledger.states import OperationState, PauseReason, Phase
from ...ledger.store import encode
from ...ledger.transitions.operations import (
    Intended,
    MayStillLand,
    NewPrimary,
    Owned,
    Recorded,
    Unreplicated,
    Unsettled,
)
from ...sdk.steps import Effect, Look, Seen, Send, Sent, Step, Waiting
from ...transport.calls import Answer, Call, Outcome, advice_for
from ..model import pacing
from ..model.ownership_errors import owned_by_another
from ..model.progress import Intent
from ..model.results import Result
from . import conditions, consent, failover, held_names, restored, waits
from .attempt import Attempt, OperationFailed
from .driver import OperationDriver
from .write_protocol import Absence

NOT_SHOWN = "was accepted, and does not show yet"


def look(driver: OperationDriver, step: Step) -> Look:
    assert step.look
    attempt, intent = driver.attempt, driver.attempt.intent
    verdict = step.look(Sent(json.loads(intent.note), intent.accepted) if intent else None)
    verdict = held_names.review(attempt, verdict)
    if isinstance(verdict, Seen):
        if may_be_stale(driver, step):
            return Waiting(f"{step.name}: letting an earlier change show")
    elif isinstance(verdict, Send) and not (step.repeatable or intent):
        # The run that held our locks before us may have made this very call.
        all_shown = (
            attempt.lease.run.resumed_at + verdict.call.api.stale_seconds * attempt.time_scale
        )
        if step.only_under_key:
            all_shown = attempt.owners.stale_until(driver.key_of(step))
        if attempt.reads_began < all_shown:
            return Waiting(f"{step.name}: letting any earlier change show")
    return verdict


def may_be_stale(driver: OperationDriver, step: Step) -> bool:
    """A stale read can show the namesake that was just deleted, or the value just left."""
    attempt = driver.attempt
    me = f"{attempt.lease.run_id}/{attempt.lease.number}"
    but_for = "" if step.effect is Effect.DELETE else me  # absence may predate our own create
    return attempt.reads_began < attempt.owners.stale_until(driver.key_of(step), but_for)


def too_young_to_be_gone(attempt: Attempt, step: Step) -> bool:
    """A list can lag behind a create. Believing it would give up an object that exists."""
    return (
        step.effect is Effect.DELETE
        and step.reads_lag
        and attempt.record is not None
        and not attempt.progress.done
        and attempt.reads_began
        < attempt.record.born_at + pacing.SETTLE_SECONDS * attempt.time_scale
    )


def send(driver: OperationDriver, step: Step, order: Send) -> Result:
    attempt, progress, api = driver.attempt, driver.attempt.progress, order.call.api
    if held := restored.hold_back(driver, step, api.settle_seconds):
        return held
    if waiting := consent.check_write(driver, step):
        return waiting
    if held := conditions.hold_back(attempt, step):
        return held
    prepared = attempt.cloud.prepare(order.call)
    driver.before_write()
    intent = Intent(
        key=driver.key_of(step),
        step=step.id,
        fingerprint="",
        note=encode(order.note),
        stale_seconds=api.stale_seconds,
    )
    progress.wrote_at = progress.waiting_since = attempt.now()
    # Counted from before the ledger is asked, so it cannot end later than the ledger's own.
    send_by = attempt.send_by()
    # The intent goes first: if we die mid-call, the next worker knows to look before it sends.
    path = address_of(order.call)
    by_key = has_other_routes(order.call)
    reply = attempt.write.open(
        lambda: attempt.record_intent(
            intent, step.effect, path, api.settle_seconds, by_key=by_key, repeatable=step.repeatable
        )
    )
    if not isinstance(reply, Recorded) or reply.inherited:
        driver.write_held_back()
        return held_back(attempt, step, reply)

    answer = prepared.send(lambda: attempt.clock() < send_by)

    progress.wrote_at = progress.fresh_after = progress.waiting_since = attempt.now()
    outcome = outcome_of(attempt, step, answer)
    attempt.log(f"write.{outcome}", f"{step.name}: {answer}")
    settled_at = attempt.now() + api.settle_seconds * attempt.time_scale
    attempt.write.answered(outcome, answer, settled_at)
    if outcome is Outcome.NOT_TAKEN:
        progress.waiting_since = progress.step_began
        return waits.retry(attempt, step, f"{step.name} is not taken yet: {answer}", answer)
    if attempt.intent is None:
        if held_names.begin_search(attempt, step, answer):
            return waits.retry(attempt, step, f"{step.name}: {answer.brief}, its name is taken")
        raise OperationFailed(refusal(step, answer))
    if outcome is Outcome.REFUSED and (
        step.idempotent or answer.status not in api.duplicate_statuses
    ):
        attempt.write.resend_refused(refusal(step, answer))
    note_sent(driver, step, order, answer, outcome)
    verdict = "accepted" if outcome is Outcome.ACCEPTED else "outcome unknown"
    return attempt.advance(Phase.POLL, f"{step.name}: {answer.brief}, {verdict}")


def address_of(call: Call) -> str:
    return f"{call.cluster_id}{call.path}"


def has_other_routes(call: Call) -> bool:
    """A cluster's objects do: through its cloud, and through any number of connections."""
    return bool(call.cluster_id)


def note_sent(
    driver: OperationDriver, step: Step, order: Send, answer: Answer, outcome: Outcome
) -> None:
    """For a write that has, or may have, taken effect."""
    irreversible = driver.attempt.progress.irreversible
    if _is_irreversible(step, order) and step.name not in irreversible:
        irreversible.append(step.name)
    if outcome is Outcome.ACCEPTED and step.effect is Effect.CREATE:
        driver.own(driver.key_of(step), _new_id(step, answer), step.within)


def claim(driver: OperationDriver, step: Step, seen: Seen, accepted: bool | None) -> str:
    """Own what a create has seen, or say why it is foreign. `accepted` is None if none was sent."""
    if step.effect is not Effect.CREATE:
        return ""
    attempt, object_key, sent = driver.attempt, driver.key_of(step), accepted is not None
    ours = attempt.objects.get(object_key) in (seen.id, "") or (sent and not seen.mismatch)
    if not ours and not attempt.operation.adopt:
        return _foreign(step, seen, object_key)
    driver.own(object_key, seen.id, step.within)
    attempt.progress.adopted |= not ours or accepted is False
    if sent:
        attempt.ownership_changes += [
            ownership.own(address, child_key, "", [object_key, seen.id])
            for address, child_key in seen.children.items()
        ]
    return ""


def acknowledge(driver: OperationDriver, step: Step, seen: Seen) -> None:
    """The effect is there. Close the intent, and for a create, decide whose object it is."""
    attempt, progress = driver.attempt, driver.attempt.progress
    intent = attempt.intent
    if foreign := claim(driver, step, seen, intent.accepted if intent else None):
        attempt.write.lost()
        raise OperationFailed(foreign)
    attempt.ownership_changes += [
        ownership.own(address, child_key, "", [seen.id])
        for child_key, address in seen.renewed.items()
    ]
    # Only now: an error above must not leave the object with neither an intent nor an owner.
    attempt.write.seen()
    if intent and not intent.accepted:
        progress.wrote_at = attempt.now()  # it may have landed only just now
        progress.found_after = f"found after {intent.answer}"
        attempt.counters["adoptions"] = 1
        attempt.log("write.found", f"{step.name}: {progress.found_after}")


def not_seen(attempt: Attempt, step: Step) -> Result:
    """A look found no trace of the open write: wait, send again, or ask a person."""
    intent, sends = attempt.intent, attempt.progress.sends
    assert intent
    answer = intent.answer_in_full or intent.answer
    waited = attempt.seconds_since(attempt.progress.wrote_at)
    absence = attempt.write.not_seen(step, attempt.reads_began, waited)
    if absence is Absence.HARMLESS:
        return waits.retry(attempt, step, f"{step.name}: {answer}")
    if absence is Absence.NOT_SHOWN:
        text = f"{step.name} {NOT_SHOWN}"
        return waits.wait(attempt, step, text, soon=True)
    if absence is Absence.TOO_EARLY:
        return waits.wait(attempt, step, f"{step.name}: looking after {intent.answer}", soon=True)
    attempt.log("write.absent", f"{step.name}: no trace after {intent.answer}")
    if absence is Absence.REFUSED:
        raise OperationFailed(intent.refusal)
    if absence is Absence.LOST:
        return attempt.retry_at(f"{step.name} was lost; sending it again", attempt.lease.now)

    resume = f"moorage resume {attempt.lease.run_id}"
    if step.repeatable:
        advice = attempt.advise_resume(f"It was sent {sends} times.", "tries again")
    else:
        advice = (
            "A second call could take effect twice. Check the account, then run "
            f"`{resume} --assume done|not-done '{attempt.operation.resource}'`."
        )
    text = f"No trace of '{step.name}' ({answer}). {advice}"
    return attempt.finish(OperationState.PAUSED, text, PauseReason.DOUBT)


def take_verdict(attempt: Attempt, step: Step, verdict: str) -> None:
    """A person has said whether the open write took effect."""
    attempt.fields["assume"] = ""
    if attempt.intent is None:
        return
    if verdict == "not-done":
        attempt.fields["vouched_for"] = attempt.lease.run.restored_at
        attempt.write.lost()
    else:
        attempt.write.taken_as_done(step)


def outcome_of(attempt: Attempt, step: Step, answer: Answer) -> Outcome:
    if special := step.classify and step.classify(answer):
        return special
    # The cloud can deny knowing what it has just made, or what has just gone.
    api = answer.call.api
    young = attempt.seconds_since(attempt.progress.step_began) < api.settle_seconds
    return Outcome.NOT_TAKEN if answer.status in api.lagging_statuses and young else answer.outcome


def _is_irreversible(step: Step, order: Send) -> bool:
    shrinks = any(loss.verb == "shrink" for loss in (step.losses() if step.losses else ()))
    deletes = step.effect is Effect.DELETE or order.call.method == "DELETE"
    return shrinks or deletes or not step.repeatable


def _new_id(step: Step, answer: Answer) -> str:
    try:
        return (step.id_from(answer.body) if step.id_from else None) or ""
    except (KeyError, TypeError, AttributeError):
        return ""  # an accepted create stays ours whatever its body; the look will give the id


def held_back(attempt: Attempt, step: Step, reply: Intended) -> Result:
    match reply:
        case Recorded():
            return attempt.advance(Phase.POLL, f"{step.name}: an earlier run left its outcome open")
        case Owned():
            raise OperationFailed(owned_by_another(*reply, attempt.operation.reach))
        case Unsettled(run, their_step, doubted):
            text = f"run {run} has yet to learn the outcome of '{their_step}'"
            if doubted:
                text += (
                    f"; say whether it took effect with `moorage resume {run} "
                    f"--assume done|not-done '{doubted}'`"
                )
            return waits.retry(attempt, step, text)
        case Unreplicated() | NewPrimary():
            return failover.hold_back(attempt, step, reply)
        case MayStillLand(until):
            text = f"{step.name}: an earlier write to it went unanswered, and may still arrive"
            return attempt.retry_at(text, until)
        case _:
            return attempt.retry_at("the run was stopped before this write", attempt.lease.now)


def refusal(step: Step, answer: Answer) -> str:
    advice = (step.advise and step.advise(answer)) or advice_for(answer)
    return f"The cloud refused to {step.name}: {answer}. {advice}"


def _foreign(step: Step, seen: Seen, object_key: str) -> str:
    unlike = f" ({seen.mismatch})" if seen.mismatch else ""
    return (
        f"Cannot {step.name}: {object_key} exists, with id {seen.id}, and Moorage did not create "
        f"it{unlike}. Choose another name, or take it over with `adopt: true`; then apply again."
    )
