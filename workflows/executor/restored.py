"""A run that came out of a backup. The ledger that was lost may have carried it further, so its
own record of what it has sent is not enough."""

from ...ledger.states import OperationState, PauseReason
from ...ledger.transitions.operations import Recorded
from ...sdk.steps import Effect, Step
from ..model import pacing
from ..model.progress import Intent
from ..model.results import Result
from .driver import OperationDriver


def hold_back(driver: OperationDriver, step: Step, settle_seconds: float) -> Result | None:
    """None if the write may go out."""
    attempt = driver.attempt
    if not (restored_at := attempt.lease.run.restored_at):
        return None
    # Whatever was sent before the restore shows by then, and the step's look will see it.
    settled_at = float(restored_at) + settle_seconds * attempt.time_scale
    if attempt.reads_began < settled_at:
        attempt.progress.counted_to = None
        return attempt.retry_at(
            f"{step.name}: letting writes from before the restore show", settled_at
        )
    unknowable = step.leaves_no_trace or _deletes_by_name(driver, step)
    if attempt.lease.op.vouched_for == restored_at or not unknowable:
        return None
    return _ask(driver, step)


def _deletes_by_name(driver: OperationDriver, step: Step) -> bool:
    """Whether the id on record is only the object's name, which a newer one could have too."""
    object_key = driver.key_of(step)
    object_id = driver.attempt.objects.get(object_key)
    deletes = step.effect is Effect.DELETE or driver.operation.action == "delete"
    if object_id is None or not deletes:
        return False
    return not object_id or object_key.rpartition("/")[2] in object_id.split("/")


def _ask(driver: OperationDriver, step: Step) -> Result:
    attempt, run_id = driver.attempt, driver.attempt.lease.run_id
    if attempt.intent is None:
        intent = Intent(key=driver.key_of(step), step=step.id, fingerprint="", answer="a restore")
        reply = attempt.write.open(
            lambda: attempt.record_intent(intent, Effect.CHANGE, "", pacing.SETTLE_SECONDS), sends=0
        )
        if not isinstance(reply, Recorded):
            return attempt.retry_in(f"{step.name}: waiting its turn", pacing.LOCK_RECHECK_SECONDS)
    attempt.write.doubt_after_restore()
    why = (
        "The cloud keeps no trace of that. To do it now"
        if step.leaves_no_trace
        else "What has that name now could be a new one, and the cloud gives no id that would "
        "tell. If it should go"
    )
    return attempt.finish(
        OperationState.PAUSED,
        f"This run came out of a backup, and may since have done '{step.name}'. {why}, run "
        f"`moorage resume {run_id} --assume not-done '{attempt.operation.resource}'`; "
        f"if not, `moorage cancel {run_id}`.",
        PauseReason.DOUBT,
    )
