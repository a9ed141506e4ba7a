"""A run that has not ended says what it waits for, in what anyone can read of it."""

import re

from simulation.violation import Violation

ENDED = ("succeeded", "failed", "cancelled")


def check_it_says_why(run):
    """For a run that has stood still for a while, or that a planner has just put aside."""
    if run.state == "paused":
        says = run.pause_reason == "person" or (run.pause_reason and (run.error or run.detail))
    elif run.state == "awaiting_approval":
        says = run.approve_before and run.operations
    elif run.state == "running":
        says = any(op.state == "running" and op.detail for op in run.operations)
    else:
        says = run.state in ENDED or run.detail
    if not says:
        raise Violation("no reason", f"run {run.id} is {run.state} and does not say why")


def check_the_wait_is_real(run, moorage):
    """In the calm, a run that it claims to wait for has yet to end."""
    for other in map(moorage.summary, re.findall(r"waits for run (\w+)", run.detail)):
        if other.state in ENDED and not other.settling:
            raise Violation("never ends", f"run {run.id} {run.detail}, which is {other.state}")
