"""The second of the two checks on consent; `planner/gate.py` is the first.

A write that would take away more than the plan says is not sent. The plan is amended, and the run
goes through the gate again.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from ...digests import digest
from ...ledger import reading
from ...sdk.attributes import Difference
from ...sdk.kind import Place
from ...sdk.losses import Loss, deletion
from ...sdk.steps import Effect, Step
from ..model.plan import Operation
from ..model.results import Result
from .attempt import Attempt, OperationFailed
from .driver import OperationDriver


class Unforeseen(Exception):
    """An operation would go beyond its plan: it would lose more, or needs more locks."""

    def __init__(self, losses: Sequence[Loss] = (), place: Place | None = None) -> None:
        self.losses, self.place = losses, place


def check_write(driver: OperationDriver, *steps: Step) -> Result | None:
    """None if the steps' writes may go out. It rests on the same reads as their looks."""
    attempt = driver.attempt
    losses = [loss for step in steps for loss in _losses_of(driver, step)]
    if not (more := _not_agreed(attempt.operation, losses)):
        return None
    keys = {key for loss in more for key in (loss.key, loss.size_of) if key}
    if attempt.reads_began < (shown_by := max(map(attempt.owners.stale_until, keys))):
        return attempt.retry_at(f"{steps[0].name}: letting an earlier change show", shown_by)
    own = [loss for loss in more if loss.verb == "delete" and loss.key in attempt.objects]
    if own and attempt.operation.protect:
        raise OperationFailed(
            f"It is protected, and this would delete {own[0].text}. Declare it with "
            "`protect: false` to allow that."
        )
    raise Unforeseen(more)


def check_place(attempt: Attempt, place: Place) -> None:
    """For a resource that the plan could not locate, since it refers to a new one."""
    held = reading.locks_of(attempt.lease.store, attempt.lease.run_id) or {}
    # A run that has a cluster to itself, as when it creates one, needs no lock within it.
    alone = any(held.get(name) == "exclusive" for name in place.run_locks)
    if not alone and place.run_locks.keys() - held.keys():
        raise Unforeseen(place=place)


def ask_again(attempt: Attempt, more: Unforeseen) -> Result:
    operation = attempt.operation
    if place := more.place:
        operation.add_clusters(place.run_locks, place)
        text = f"{operation.resource} turns out to be in {', '.join(operation.clusters)}."
        return attempt.amend(text, place.run_locks, None)
    for loss in more.losses:
        _show(operation, loss)
    operation.add_losses(more.losses)
    lost = "; ".join(loss.text for loss in more.losses)
    text = f"The cloud has changed, and {operation.resource} would now take away {lost}."
    return attempt.amend(text, {}, digest([asdict(loss) for loss in more.losses]))


def _show(operation: Operation, loss: Loss) -> None:
    """Put the loss where people read the plan."""
    if not loss.attribute:
        operation.takes.append(loss.text)
        return
    others = [each for each in operation.differences if each.attribute != loss.attribute]
    change = Difference(attribute=loss.attribute, before=loss.size, after=loss.new_size, drift=True)
    operation.differences = [*others, change]


def _losses_of(driver: OperationDriver, step: Step) -> Iterable[Loss]:
    if step.losses:
        return step.losses()
    if step.effect is not Effect.DELETE:
        return ()
    object_key = driver.key_of(step)
    return [deletion(object_key, driver.attempt.objects.get(object_key, ""))]


def _not_agreed(operation: Operation, losses: list[Loss]) -> list[Loss]:
    if operation.losses is None:
        return [loss for loss in losses if not _is_agreed_in_format_1(operation, loss)]
    agreed: dict[str, list[Loss]] = defaultdict(list)
    for loss in operation.losses:
        agreed[loss.key].append(loss)
    return [loss for loss in losses if not any(each.covers(loss) for each in agreed[loss.key])]


def _is_agreed_in_format_1(operation: Operation, loss: Loss) -> bool:
    """Such a plan tells only the size that it shrinks from, and that it is destructive."""
    if loss.verb != "shrink":
        return bool(operation.risk)
    shown = (each.before for each in operation.differences if each.attribute == loss.attribute)
    return any(isinstance(size, int) and size >= (loss.size or 0) for size in shown)
