"""What the engine needs from an operation, whether it applies a resource or runs an action."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from ...ledger import ownership
from ...sdk.kind import StepContext
from ...sdk.steps import Ready, Step, Waiting
from ..model.record import Record
from ..model.stored import Unstorable
from .attempt import Attempt, OperationFailed
from .hooks import undo_hooks, with_hooks


class OperationDriver(ABC):
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.operation = attempt.operation
        self.operation_id = f"{attempt.lease.run_id}-{attempt.lease.number}"

    @cached_property
    @abstractmethod
    def context(self) -> StepContext[Any]: ...

    @abstractmethod
    def begin(self) -> None:
        """At the first attempt: check that things are still as the plan saw them."""

    @abstractmethod
    def steps(self) -> Iterator[Step]: ...

    @abstractmethod
    def undo_steps(self) -> Iterator[Step]: ...

    @abstractmethod
    def write_lock(self) -> str: ...

    @abstractmethod
    def first_record(self) -> Record:
        """What to remember as soon as an object is known to be ours."""

    @abstractmethod
    def before_write(self) -> None: ...

    def write_held_back(self) -> None:
        """The write that `before_write` announced is not sent after all."""
        return

    @abstractmethod
    def finish(self) -> Ready | Waiting:
        """Compare what exists with what was asked, and if they agree, record it."""

    def series(self, *, undoing: bool) -> Iterator[Step]:
        """With the steps of its hooks."""
        if undoing:
            return chain(self.undo_steps(), undo_hooks(self.attempt, self.context))
        return with_hooks(self.attempt, self.context, self.steps())

    def current_step(self) -> Step | None:
        progress = self.attempt.progress
        done = {step_id for step_id, _, _ in progress.done}
        passed: set[str] = set()
        for step in self.series(undoing=progress.undoing):
            if step.id not in done:
                return step
            if step.id in passed:  # it would be taken for the first, and never run
                raise OperationFailed(
                    f"Two of its steps have the id '{step.id}'. Give each its own name; "
                    "if the kind or action is Moorage's own, please report it."
                )
            passed.add(step.id)
        return None

    def key_of(self, step: Step) -> str:
        return step.key or self.context.place.key

    def remember(self, record: Record) -> None:
        self.attempt.record = record
        self.attempt.ownership_changes.append(
            ownership.put_record(self.operation.address, record.stored())
        )

    def own(self, object_key: str, object_id: str, within: tuple[str, ...] = ()) -> None:
        attempt = self.attempt
        containers = (*(outer := self.context.place.within), *(x for x in within if x not in outer))
        if not all(isinstance(each, str) for each in (object_key, object_id, *containers)):
            raise Unstorable("the ledger's list of owners")
        if attempt.record is None:
            self.remember(self.first_record())
        if attempt.objects.get(object_key) != object_id:
            attempt.objects[object_key] = object_id
            attempt.ownership_changes.append(
                ownership.own(self.operation.address, object_key, object_id, containers)
            )

    def disown(self, object_key: str, *, gone: bool) -> None:
        if self.attempt.objects.pop(object_key, None) is not None:
            self.attempt.ownership_changes.append(ownership.disown(object_key, gone=gone))
