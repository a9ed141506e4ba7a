"""The three links of an operation's chain: submit, poll and verify."""

from ...ledger.counters import finished_operation
from ...ledger.states import OperationState, Phase
from ...sdk.steps import Broken, Effect, Ready, Seen, Send, Step, Waiting
from ..model import pacing
from ..model.results import Result
from . import batches, conditions, waits, writes
from .attempt import Attempt, OperationFailed
from .driver import OperationDriver

# For a wait this long, the first look is put off a little, so that others can share its read.
LONG_WAIT_SECONDS = 60


def submit(driver: OperationDriver) -> Result:
    """Pass over the steps that need nothing, and send the first that needs a write."""
    attempt = driver.attempt
    while step := enter_step(driver):
        if step.parts:
            if unfinished := batches.carry_on(driver, step, may_send=True):
                return unfinished
            if not isinstance(step.readiness(), Ready):
                return attempt.advance(Phase.POLL, f"{step.name}: nothing to send")
            _complete(driver, step)
            continue
        if step.look is None:
            return attempt.advance(Phase.POLL, step.name)
        match writes.look(driver, step):
            case Send() as order:
                return writes.send(driver, step, order)
            case Waiting(text):
                # What it waits for may itself need the lock, and nothing of ours is under way.
                attempt.lets_go = attempt.intent is None
                return waits.wait(attempt, step, text)
            case Broken(text):
                raise OperationFailed(text)
            case Seen() as seen:
                if attempt.intent is None and writes.too_young_to_be_gone(attempt, step):
                    return waits.wait(attempt, step, "making sure that it is gone", soon=True)
                writes.acknowledge(driver, step, seen)
                if step.progress:
                    return attempt.advance(Phase.POLL, f"{step.name}: nothing to send")
                _complete(driver, step)
    return attempt.advance(Phase.VERIFY, "nothing to send")


def poll(driver: OperationDriver) -> Result:
    attempt, progress = driver.attempt, driver.attempt.progress
    step = enter_step(driver)
    if step is None or attempt.write.phase != Phase.POLL:
        return attempt.retry_at("starting its next step", attempt.lease.now)
    if step.parts:
        if unfinished := batches.carry_on(driver, step, may_send=False):
            return unfinished
    elif attempt.intent:
        just_sent = progress.fresh_after == progress.wrote_at
        if just_sent and step.typical_seconds >= LONG_WAIT_SECONDS:
            return waits.wait(attempt, step, attempt.lease.op.detail or step.name, soon=True)
        match writes.look(driver, step):
            case Seen() as seen:
                writes.acknowledge(driver, step, seen)
            case Send():
                return writes.not_seen(attempt, step)
            case Waiting(text):
                return waits.wait(attempt, step, text)
            case Broken(text, no_effect):
                if no_effect:
                    attempt.write.lost()
                raise OperationFailed(text)
    if step.soak_seconds and (soaking := conditions.soak(attempt, step)):
        return soaking
    quiet_until = progress.wrote_at + step.quiet_seconds * attempt.time_scale
    if step.quiet_seconds and attempt.reads_began < quiet_until:
        return attempt.retry_at(f"{step.name}: letting the change show", quiet_until)
    match step.progress() if step.progress else Ready():
        case Ready(text):
            progress.result = text or progress.result
            waits.note_result(attempt, step)
            _complete(driver, step)
            return attempt.advance(Phase.VERIFY, text or f"{step.name}: done")
        case Waiting(text):
            return waits.wait_for_result(attempt, step, text)
        case Broken(text):
            raise OperationFailed(text)


def verify(driver: OperationDriver) -> Result:
    attempt, progress = driver.attempt, driver.attempt.progress
    if step := driver.current_step():
        return attempt.next_chain(f"next: {step.name}")
    if progress.undoing:
        return attempt.finish(OperationState.CANCELLED, attempt.lease.op.left)
    match driver.finish():
        case Ready(text):
            taken = "adopted" if progress.adopted else ""
            parts = (progress.found_after or taken, progress.result or text)
            parts += tuple(f"warning: {warning}" for warning in progress.warnings)
            return _succeed(attempt, "; ".join(filter(None, parts)) or "done")
        case Waiting(text):
            progress.step_began = progress.step_began or attempt.lease.now
            if attempt.seconds_since(progress.step_began) < pacing.SETTLE_SECONDS:
                return waits.retry(attempt, None, f"checking the result: {text}")
            # Every step looks before it writes, so a resume can safely go through them again.
            progress.done, progress.memo = [], dict(attempt.operation.memo)
            progress.step_began, attempt.write.phase = 0, Phase.SUBMIT
            raise OperationFailed(
                f"The result is not as asked: {text}. See whether someone else changed it."
            )


def enter_step(driver: OperationDriver) -> Step | None:
    attempt, progress = driver.attempt, driver.attempt.progress
    step = driver.current_step()
    step_id = step.id if step else ""
    if step and step.name != step_id:
        progress.names[step_id] = step.name
    if step_id != progress.step:
        assert attempt.intent is None, f"'{progress.step}' vanished with its write still open"
        progress.step, progress.sends, progress.step_spent, progress.wrote_at = step_id, 0, 0, 0
        progress.step_began = progress.waiting_since = attempt.lease.now
        attempt.write.phase = Phase.SUBMIT
    return step


def _complete(driver: OperationDriver, step: Step) -> None:
    attempt, progress = driver.attempt, driver.attempt.progress
    conditions.note_done(attempt, step)
    progress.done.append((step.id, progress.step_began, round(attempt.now(), 3)))
    progress.step, progress.step_began, progress.step_spent = "", 0, 0
    for each in step.parts() if step.parts else [step]:
        if each.effect is Effect.DELETE:
            driver.disown(driver.key_of(each), gone=True)


def _succeed(attempt: Attempt, text: str) -> Result:
    label = attempt.operation.kind or attempt.operation.action
    seconds = attempt.lease.now - attempt.lease.op.started_at
    attempt.counters |= finished_operation(label, seconds)
    # A finished run is kept for its history, which needs none of the working state.
    attempt.progress.spec, attempt.progress.memo = None, {}
    return attempt.finish(OperationState.SUCCEEDED, text)
