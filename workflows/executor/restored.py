"""A run that came out of a backup. The ledger that was lost may have carried it further, so its
own record of what it has sent is not enough."""

from ...sdk.steps import Effect, Step
from ..model import pacing
from ..model.progress import Intent
from .attempt import Result
from .driver import Work


def hold_back(work: Work, step: Step) -> Result | None:
    """None if the write may go out."""
    visit = work.visit
    if "restored_at" not in visit.lease.run:
        return None
    restored_at = visit.lease.run["restored_at"]
    # Whatever was sent before the restore shows by then, and the step's look will see it.
    settled_at = float(restored_at) + pacing.SETTLE_SECONDS * visit.time_scale
    if visit.reads_began < settled_at:
        visit.progress.counted_to = None
        return visit.park(f"{step.name}: letting writes from before the restore show", settled_at)
    if visit.lease.op.get("vouched_for") == restored_at or not _deletes_by_name(work, step):
        return None
    return _ask(work, step)


def _deletes_by_name(work: Work, step: Step) -> bool:
    """Whether the id on record would fit a namesake too, as an Ingress secret's does."""
    object_key = work.key_of(step)
    object_id = work.visit.objects.get(object_key)
    deletes = step.effect is Effect.DELETE or work.operation.action == "delete"
    if object_id is None or not deletes:
        return False
    return not object_id or object_key.rpartition("/")[2] in object_id.split("/")


def _ask(work: Work, step: Step) -> Result:
    visit, run_id = work.visit, work.visit.lease.run_id
    if visit.intent is None:
        intent = Intent(key=work.key_of(step), step=step.id, fingerprint="", answer="a restore")
        reply = visit.record_intent(intent, Effect.CHANGE, "")
        if not (recorded := reply.get("intent") or reply.get("inherited")):
            return visit.park_for(f"{step.name}: waiting its turn", pacing.LOCK_RECHECK_SECONDS)
        visit.intent = Intent.model_validate_json(recorded)
    visit.intent.in_doubt, visit.intent.settled_at, visit.phase = True, 0, "poll"
    return visit.end(
        "paused",
        f"This run came out of a backup, and may since have done '{step.name}'. What has that name "
        "now could be a new one, and the cloud gives no id that would tell. If it should go, run "
        f"`moorage resume {run_id} --assume not-done '{visit.operation.resource}'`; "
        f"if not, `moorage cancel {run_id}`.",
        "doubt",
    )
