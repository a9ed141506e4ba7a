"""What a person should type when a run has stopped for them."""

import shlex

from .models import Run


def what_next(run: Run) -> str:
    """Empty unless the run has failed, is paused or awaits approval."""
    if run.state == "awaiting_approval":
        return (
            f"Run {run.id} waits for approval. Someone other than {run.requested_by} gives it "
            f"with `moorage approve {run.id}`."
        )
    if run.state == "failed":
        return _after_failure(run)
    return _after_pause(run) if run.state == "paused" else ""


def _after_failure(run: Run) -> str:
    if run.refused:
        return f"Run {run.id} wrote nothing. Fix the cause, then run the same command again."
    if run.read_only:
        return (
            f"Run {run.id} failed. It stays read-only, even if resumed. To write, run the same "
            "command without MOORAGE_READ_ONLY."
        )
    if run.rollout and run.operations:
        return f"Run {run.id} failed. Applying its file again also does only what is left."
    if run.parent:
        return f"Run {run.id} failed. Go on with `moorage retry {run.parent} CLUSTER`."
    resume = f"continue with `moorage resume {run.id}`"
    if run.action != "apply":
        return f"Run {run.id} failed. Fix the cause, then {resume}."
    why = "a resume keeps the run's own copy of the stack"
    if "apply again" in (run.error or "").lower():
        return f"Run {run.id} failed. Do as the error says, and apply again: {why}."
    return (
        f"Run {run.id} failed. If the cure is an edit of the stack, apply again: {why}. "
        f"Otherwise fix the cause, then {resume}."
    )


def _after_pause(run: Run) -> str:
    held = run.parent and run.pause_reason in ("rollout", "unhealthy", "restored")
    resume = f"moorage resume {run.parent if held else run.id}"
    if run.pause_reason == "doubt":
        stuck = next((op.resource for op in run.operations if op.state == "paused"), "OPERATION")
        return (
            f"Run {run.id} is paused: a write's outcome cannot be learned. Look in the cloud, "
            f"then say which it was:\n  {resume} --assume done {shlex.quote(stuck)}\n"
            f"  {resume} --assume not-done {shlex.quote(stuck)}"
        )
    why = {
        "deadline": " at a deadline",
        "interrupted": " because its command was interrupted",
        "unhealthy": " because a health check failed",
        "rollout": " with its rollout",
        "restored": " because the ledger was restored",
    }.get(run.pause_reason or "", "")
    settling = " A write that is already out is still watched." if run.settling else ""
    return f"Run {run.id} is paused{why}.{settling} Continue with `{resume}`."
