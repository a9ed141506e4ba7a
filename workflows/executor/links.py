"""The three links of an operation's chain: submit, poll and verify."""

from ...ledger.counters import finished_operation
from ...sdk.steps import Broken, Effect, Ready, Seen, Send, Step, Waiting
from ..model import pacing
from . import waits, writes
from .attempt import Result, Stop, Visit
from .driver import Work

# For a wait this long, the first look is left to the next beat, where others can share it.
LONG_WAIT_SECONDS = 60


def submit(work: Work) -> Result:
    """Pass over the steps that need nothing, and send the first that needs a write."""
    visit = work.visit
    while step := enter_step(work):
        if step.look is None:
            return visit.go_on("poll", step.name)
        match writes.look(work, step):
            case Send() as order:
                return writes.send(work, step, order)
            case Waiting(text):
                # What it waits for may itself need the lock, and nothing of ours is under way.
                visit.lets_go = visit.intent is None
                return waits.wait(visit, step, text)
            case Broken(text):
                raise Stop(text)
            case Seen() as seen:
                if _too_young_to_be_gone(visit, step):
                    return waits.wait(visit, step, "making sure that it is gone", soon=True)
                writes.acknowledge(work, step, seen)
                if step.progress:
                    return visit.go_on("poll", f"{step.name}: nothing to send")
                _complete(work, step)
    return visit.go_on("verify", "nothing to send")


def poll(work: Work) -> Result:
    visit, progress = work.visit, work.visit.progress
    step = enter_step(work)
    if step is None or visit.phase != "poll":
        return visit.park("starting its next step", visit.lease.now)
    if visit.intent:
        just_sent = progress.fresh_after == progress.wrote_at
        if just_sent and step.typical_seconds >= LONG_WAIT_SECONDS:
            return waits.wait(visit, step, visit.lease.op.get("detail", step.name), soon=True)
        match writes.look(work, step):
            case Seen() as seen:
                writes.acknowledge(work, step, seen)
            case Send():
                return writes.not_seen(visit, step)
            case Waiting(text):
                return waits.wait(visit, step, text)
            case Broken(text):
                raise Stop(text)
    quiet_until = progress.wrote_at + step.quiet_seconds * visit.time_scale
    if step.quiet_seconds and visit.reads_began < quiet_until:
        return visit.park(f"{step.name}: letting the change show", quiet_until)
    match step.progress() if step.progress else Ready():
        case Ready(text):
            progress.result = text or progress.result
            _complete(work, step)
            return visit.go_on("verify", text or f"{step.name}: done")
        case Waiting(text):
            return waits.wait(visit, step, text)
        case Broken(text):
            raise Stop(text)


def verify(work: Work) -> Result:
    visit, progress = work.visit, work.visit.progress
    if step := work.current_step():
        return visit.next_chain(f"next: {step.name}")
    if progress.undoing:
        return visit.end("cancelled", visit.lease.op["left"])
    match work.finish():
        case Ready(text):
            taken = "adopted" if progress.adopted else ""
            parts = (progress.found_after or taken, progress.result or text)
            return _succeed(visit, "; ".join(filter(None, parts)) or "done")
        case Waiting(text):
            progress.step_began = progress.step_began or visit.lease.now
            if visit.seconds_since(progress.step_began) < pacing.SETTLE_SECONDS:
                return waits.retry(visit, None, f"checking the result: {text}")
            # Every step looks before it writes, so a resume can safely go through them again.
            progress.done, progress.memo = [], dict(visit.operation.memo)
            progress.step_began, visit.phase = 0, "submit"
            raise Stop(f"The result is not as asked: {text}. See whether someone else changed it.")


def enter_step(work: Work) -> Step | None:
    visit, progress = work.visit, work.visit.progress
    step = work.current_step()
    step_id = step.id if step else ""
    if step and step.name != step_id:
        progress.names[step_id] = step.name
    if step_id != progress.step:
        assert visit.intent is None, f"'{progress.step}' vanished with its write still open"
        progress.step, progress.sends, progress.step_spent, progress.wrote_at = step_id, 0, 0, 0
        progress.step_began = progress.waiting_since = visit.lease.now
        visit.phase = "submit"
    return step


def _complete(work: Work, step: Step) -> None:
    visit, progress = work.visit, work.visit.progress
    progress.done.append((step.id, progress.step_began, round(visit.now(), 3)))
    progress.step, progress.step_began, progress.step_spent = "", 0, 0
    if step.effect is Effect.DELETE:
        work.disown(work.key_of(step), gone=True)


def _succeed(visit: Visit, text: str) -> Result:
    label = visit.operation.kind or visit.operation.action
    seconds = visit.lease.now - float(visit.lease.op["started_at"])
    visit.counters |= finished_operation(label, seconds)
    # A finished run is kept for its history, which needs none of the working state.
    visit.progress.spec, visit.progress.memo = None, {}
    return visit.end("succeeded", text)


def _too_young_to_be_gone(visit: Visit, step: Step) -> bool:
    """A list can lag behind a create. Believing it would give up an object that exists."""
    return (
        step.effect is Effect.DELETE
        and visit.intent is None
        and visit.record is not None
        and not visit.progress.done
        and visit.reads_began < visit.record.born_at + pacing.SETTLE_SECONDS * visit.time_scale
    )
