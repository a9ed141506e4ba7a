"""A run that came out of a backup. The ledger that was lost may have carried it further, so its
own record of what it has sent is not enough."""

from ...sdk.steps import Effect, Step
from ..model import pacing
from ..model.progress import Intent
from .attempt import Result
from .driver import OperationDriver


def hold_back(driver: OperationDriver, step: Step) -> Result | None:
    """None if the write may go out."""
    attempt = driver.attempt
    if "restored_at" not in attempt.lease.run:
        return None
    restored_at = attempt.lease.run["restored_at"]
    # Whatever was sent before the restore shows by then, and the step's look will see it.
    settled_at = float(restored_at) + pacing.SETTLE_SECONDS * attempt.time_scale
    if attempt.reads_began < settled_at:
        attempt.progress.counted_to = None
        return attempt.retry_at(
            f"{step.name}: letting writes from before the restore show", settled_at
        )
    if attempt.lease.op.get("vouched_for") == restored_at or not _deletes_by_name(driver, step):
        return None
    return _ask(driver, step)


def _deletes_by_name(driver: OperationDriver, step: Step) -> bool:
    """Whether the id on record would fit a namesake too, as an Ingress secret's does."""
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
        reply = attempt.record_intent(intent, Effect.CHANGE, "")
        if not (recorded := reply.get("intent") or reply.get("inherited")):
            return attempt.retry_in(f"{step.name}: waiting its turn", pacing.LOCK_RECHECK_SECONDS)
        attempt.intent = Intent.model_validate_json(recorded)
    attempt.intent.in_doubt, attempt.intent.settled_at, attempt.phase = True, 0, "poll"
    return attempt.finish(
        "paused",
        f"This run came out of a backup, and may since have done '{step.name}'. What has that name "
        "now could be a new one, and the cloud gives no id that would tell. If it should go, run "
        f"`moorage resume {run_id} --assume not-done '{attempt.operation.resource}'`; "
        f"if not, `moorage cancel {run_id}`.",
        "doubt",
    )
