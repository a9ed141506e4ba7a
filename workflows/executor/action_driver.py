"""An operation of a one-off action, on something that a stack may or may not own."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ...ledger import ownership
from ...ledger.store import encode
from ...sdk.action_registry import action_named
from ...sdk.kind import Job
from ...sdk.registry import kind_named
from ...sdk.steps import Ready, Step, Waiting
from ..model.plan import Record
from ..model.specs import recorded_job
from .attempt import Stop
from .driver import Work


class ActionWork(Work):
    @cached_property
    def job(self) -> Job[Any]:
        visit, operation = self.visit, self.operation
        assert operation.place
        return Job(
            visit.cloud,
            action_named(operation.action).model_validate(operation.attributes),
            operation.place,
            operation.stack,
            operation.address,
            operation.resource_group_id,
            action=operation.action,
            objects=visit.objects,
            memo=visit.progress.memo,
        )

    def begin(self) -> None:
        return

    def steps(self) -> Iterator[Step]:
        return self.job.spec.steps(self.job)

    def undo_steps(self) -> Iterator[Step]:
        return self.job.spec.undo(self.job)

    def write_lock(self) -> str:
        return self.job.place.write_lock

    def first_record(self) -> Record:
        return Record(kind="", place=self.job.place, region=self.operation.region, complete=False)

    def before_write(self) -> None:
        # A failed run holds no locks, so `protect` may have been set before it was resumed.
        operation, record = self.operation, self.visit.record
        if operation.destroys and record and record.protect and not self.visit.progress.undoing:
            raise Stop(
                f"Stack {operation.stack} now protects {operation.address}. "
                "Set `protect: false` there and apply, or cancel this run."
            )

    def finish(self) -> Ready | Waiting:
        visit, operation, record = self.visit, self.operation, self.visit.record
        if learned := self.job.spec.learned(self.job):
            visit.fields["learned"] = encode(learned)
        if record and record.kind:
            # The stack's outputs move to the new id in the same step that ends the action.
            job = recorded_job(
                visit.cloud, operation.stack, operation.address, record, visit.objects
            )
            if found := kind_named(record.kind).read(job):
                self.remember(record.model_copy(update={"outputs": dict(found.outputs)}))
        elif record and (self.job.spec.clears_leftovers or not visit.objects):
            visit.ownership_changes.append(ownership.drop(operation.address))
        return Ready()
