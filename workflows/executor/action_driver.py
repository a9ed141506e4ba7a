"""An operation of a one-off action, on something that a stack may or may not own."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ...ledger import ownership
from ...ledger.store import encode
from ...sdk.kind import StepContext
from ...sdk.registry import action_named, kind_named
from ...sdk.sleep import parse_sleepers
from ...sdk.steps import Ready, Step, Waiting
from ..model.record import Record
from ..model.specs import recorded_context
from .attempt import OperationFailed
from .driver import OperationDriver


class ActionDriver(OperationDriver):
    @cached_property
    def context(self) -> StepContext[Any]:
        attempt, operation = self.attempt, self.operation
        assert operation.place
        return StepContext(
            attempt.cloud,
            action_named(operation.action).model_validate(operation.attributes),
            operation.place,
            operation.stack,
            operation.address,
            operation.resource_group_id,
            action=operation.action,
            objects=attempt.objects,
            memo=attempt.progress.memo,
            operation_id=self.operation_id,
        )

    def begin(self) -> None:
        return

    def steps(self) -> Iterator[Step]:
        return self.context.spec.steps(self.context)

    def undo_steps(self) -> Iterator[Step]:
        return self.context.spec.undo(self.context)

    def write_lock(self) -> str:
        return self.context.place.write_lock

    def first_record(self) -> Record:
        return Record(
            kind="", place=self.context.place, region=self.operation.region, complete=False
        )

    def before_write(self) -> None:
        # A failed run holds no locks, so `protect` may have been set before it was resumed.
        operation, record = self.operation, self.attempt.record
        if operation.destroys and record and record.protect and not self.attempt.progress.undoing:
            raise OperationFailed(
                f"Stack {operation.stack} now protects {operation.address}. "
                "Set `protect: false` there and apply, or cancel this run."
            )
        self._store_sleepers(done=False)

    def _store_sleepers(self, done: bool) -> None:
        if not (cluster_id := self.context.place.facts.get("cluster_id")):
            return
        held = parse_sleepers(self.attempt.owners.sleepers(cluster_id))
        if (sleepers := self.context.spec.sleepers(self.context, held, done)) != held:
            stored = {name: each.model_dump_json() for name, each in sleepers.items()}
            self.attempt.ownership_changes.append(ownership.put_sleepers(cluster_id, stored))

    def finish(self) -> Ready | Waiting:
        self._store_sleepers(done=True)
        attempt, operation, record = self.attempt, self.operation, self.attempt.record
        if learned := self.context.spec.learned(self.context):
            attempt.fields["learned"] = encode(learned)
        if record and record.kind:
            # The stack's outputs move to the new id in the same step that ends the action.
            context = recorded_context(
                attempt.cloud, operation.stack, operation.address, record, attempt.objects
            )
            if found := kind_named(record.kind).read(context):
                self.remember(record.model_copy(update={"outputs": dict(found.outputs)}))
        elif record and (self.context.spec.clears_leftovers or not attempt.objects):
            attempt.ownership_changes.append(ownership.drop(operation.address))
        return Ready()
