"""An operation on one resource of a stack."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from ...errors import InvalidInput
from ...ledger import ownership
from ...ledger.ownership import Owner
from ...sdk.attributes import Spec
from ...sdk.clusters import InCluster
from ...sdk.kind import Child, Found, Place, StepContext
from ...sdk.registry import kind_named
from ...sdk.steps import Ready, Step, Waiting
from ...stacks.templates.references import references, resolve, sole_reference
from ..model.locating import Locator
from ..model.ownership_errors import owned_by_another, refuse_second_owner
from ..model.pacing import SETTLE_SECONDS
from ..model.plan import Carried
from ..model.record import Record
from ..model.specs import acting_attributes, build_spec, keep_ignored, unlike, values_of
from ..model.versions import kind_for, migrated, renamed
from . import consent
from .attempt import Attempt, OperationFailed
from .driver import OperationDriver


class NotVisibleYet(Exception):
    """What the operation starts from cannot be seen. The cloud may only be slow to show it."""


class ResourceDriver(OperationDriver):
    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt)
        operation, record = self.operation, attempt.record
        if record and record.kind:
            record.usable_kind()
        stored = (operation.version, attempt.progress.version)
        self.kind = kind_for(operation.kind, max(stored))
        self.deleting = operation.action == "delete"
        if min(stored) < self.kind.version:
            self._migrate()

    def _migrate(self) -> None:
        """The operation was planned or begun under an earlier version of its kind."""
        kind, operation, progress = self.kind, self.operation, self.attempt.progress
        before = operation.attributes
        after = operation.attributes = migrated(kind, operation.version, before)
        operation.changes = renamed(kind, operation.changes, before, after)
        operation.ignore_changes = renamed(kind, operation.ignore_changes, before, after)
        if progress.spec is not None:
            progress.spec = migrated(kind, progress.version, progress.spec)
        operation.version = progress.version = kind.version

    @cached_property
    def context(self) -> StepContext[Any]:
        attempt, operation = self.attempt, self.operation
        spec, record = self._spec(), attempt.record
        place = attempt.progress.place or operation.place
        assert place, "the first attempt locates the resource"
        creating = operation.action == "create"
        return StepContext(
            attempt.cloud,
            spec,
            place,
            operation.stack,
            operation.address,
            operation.resource_group_id,
            action=operation.action,
            changes=frozenset(operation.changes) | (acting_attributes(spec) if creating else set()),
            previous=build_spec(self.kind, record.spec) if record else None,
            objects=attempt.objects,
            memo=attempt.progress.memo,
            notes=attempt.notes,
            warn=attempt.warn,
            children=tuple(map(self._child, operation.carries)),
            adopt=operation.adopt,
            operation_id=self.operation_id,
            never_ready=operation.never_ready,
            successors=tuple(self._record_of(other).place.key for other in operation.successors),
        )

    def begin(self) -> None:
        if self.deleting:
            self._check_still_ours()
            return
        attempt, operation = self.attempt, self.operation
        if operation.action != "create" or references(operation.attributes):
            attributes = resolve(operation.attributes, self._values)
            kept = None if operation.action == "create" else attempt.record
            attempt.progress.spec = keep_ignored(attributes, kept, operation.ignore_changes)
        if operation.place is None:
            locator = Locator(attempt.cloud, attempt.owners, operation.reach, operation.stack)
            located = locator.place(self.kind, self._spec_to_locate(), operation.cluster_id)
            consent.check_place(attempt, located)
            attempt.progress.place = located
        if not self.kind.grouped:
            self._take_place(self.context.place)

    def steps(self) -> Iterator[Step]:
        if self.deleting:
            return self.kind.delete(self.context) if self.attempt.objects else iter(())
        return self.kind.apply(self.context)

    def undo_steps(self) -> Iterator[Step]:
        return self.kind.undo(self.context)

    def write_lock(self) -> str:
        return self.kind.write_lock(self.context)

    def first_record(self) -> Record:
        return self._record(outputs={}, complete=False)

    def before_write(self) -> None:
        # If this run goes no further, the next plan must finish the change, though it may by
        # then read as made: a new size shows long before its workers are usable.
        record, context = self.attempt.record, self.context
        if record and self.operation.action == "create" and record.complete:
            self.remember(self.first_record())
        elif record and self.deleting:
            self.remember(record.model_copy(update={"delete_sent": True}))
        elif record and not context.changes <= set(record.pending):
            pending = sorted(context.changes.union(record.pending))
            self.remember(record.model_copy(update={"pending": pending}))

    def finish(self) -> Ready | Waiting:
        if self.deleting:
            for object_key in list(self.attempt.objects):
                self.disown(object_key, gone=not self.kind.preexists)
            self.attempt.ownership_changes.append(ownership.drop(self.operation.address))
            return Ready("gone")
        context = self.context
        found = self.kind.read(context)
        if found is None or found.deleting or not self._is_ours(found):
            return Waiting("it cannot be read back")
        wanted = context.spec.model_dump(mode="json")
        if wrong := unlike(context.spec, None, found, context.changes):
            live, asked = self.kind.shown(wrong), self.kind.shown(wanted)
            return Waiting(
                "; ".join(f"{name} reads {live[name]!r}, not {asked[name]!r}" for name in wrong)
            )
        if not self.kind.grouped:
            self.own(context.place.key, found.id)
        record = self._record(found.outputs, complete=True)
        self.remember(record)
        self.attempt.keep_outputs(dict(self.kind.shown(wanted)) | record.outputs)
        return Ready()

    def _spec(self) -> Spec:
        attributes = self.attempt.progress.spec
        if attributes is None:
            # A delete carries the last applied spec, in which `${` is no longer a template.
            attributes = self.operation.attributes
            attributes = attributes if self.deleting else resolve(attributes, self._values)
        return build_spec(self.kind, attributes)

    def _spec_to_locate(self) -> Spec:
        """With the id of the cluster that the plan found by name, which spares listing them all."""
        spec, kind, operation = self._spec(), self.kind, self.operation
        found = operation.cluster_id if operation.action == "create" else ""
        if found and isinstance(kind, InCluster) and kind.cluster_attribute in operation.attributes:
            return spec.model_copy(update={kind.cluster_attribute: found})
        return spec

    def _is_ours(self, found: Found) -> bool:
        return self.kind.grouped or self.kind.preexists or self.context.id in (None, found.id)

    def _check_still_ours(self) -> None:
        context = self.context
        found = self.kind.read(context) if context.id and not self.kind.grouped else None
        if found and found.id != context.id:
            self.disown(context.place.key, gone=True)  # ours is gone, and another has its name

    def _take_place(self, place: Place) -> None:
        attempt, operation = self.attempt, self.operation
        owner = attempt.owners.owner(place.key)
        claimant = Owner(operation.stack, operation.address)
        if owner not in (None, claimant):
            raise OperationFailed(
                owned_by_another(place.key, owner.stack, owner.address, operation.reach)
            )
        old_key = attempt.record.place.key if attempt.record else place.key
        if not operation.found_id:
            if operation.adopt and (found := self.kind.read(self.context)):
                refuse_second_owner(attempt.owners, place.key, found.id, claimant, operation.reach)
            if old_key != place.key:
                self.disown(old_key, gone=False)
            if self.kind.preexists:
                self.own(place.key, "")  # no create will, and two stacks must not both switch it
            return
        if old_key != place.key and old_key in attempt.objects:
            if self.kind.add_before_remove:
                return  # its own steps make the new one and remove the old
            self._move(old_key, place)
        found = self.kind.read(self.context)
        if found is None or found.deleting:
            raise NotVisibleYet("the plan saw it, but now it cannot be found")
        # An empty id: its parent's call has made it anew.
        if found.id != operation.found_id and {found.id, ""}.isdisjoint(attempt.objects.values()):
            raise OperationFailed(
                f"The plan saw id {operation.found_id} under this name, and now there is "
                f"{found.id}. Cancel this run, then plan again."
            )
        if operation.action == "adopt":
            attempt.progress.adopted = True
            self.own(place.key, found.id)

    def _move(self, old_key: str, place: Place) -> None:
        """A rename keeps the object, and changes its key."""
        assert self.attempt.record
        object_id = self.attempt.objects[old_key]
        self.attempt.progress.former_key = old_key
        self.disown(old_key, gone=False)
        self.own(place.key, object_id)
        self.remember(self.attempt.record.model_copy(update={"place": place}))

    def _record(self, outputs: Mapping[str, Any], *, complete: bool) -> Record:
        operation, before = self.operation, self.attempt.record
        shows_by = self.attempt.now() + SETTLE_SECONDS * self.attempt.time_scale
        return Record(
            kind=operation.kind,
            version=self.kind.version,
            spec=self.context.spec.declared(),
            place=self.context.place,
            region=operation.region,
            region_stated=None if operation.losses is None else operation.region_stated,
            resource_group_id=operation.resource_group_id,
            outputs=dict(outputs),
            depends_on=operation.depends_on,
            protect=operation.protect,
            timeouts=operation.timeouts,
            source=operation.source,
            complete=complete,
            notes=dict(self.attempt.notes),
            born_at=before.born_at if before and complete else self.attempt.lease.now,
            shows_by=0 if complete else shows_by,
        )

    def _record_of(self, address: str) -> Record:
        record = Record.parse(self.attempt.owners.record(self.operation.stack, address))
        if record is None:
            raise InvalidInput(f"It refers to {address}, which this stack no longer owns.")
        return record

    def _values(self, address: str) -> dict[str, Any]:
        return values_of(self._record_of(address))

    def _child(self, carried: Carried) -> Child:
        family = {self.operation.address, *(each.address for each in self.operation.carries)}
        attributes = {
            name: f"@{relative}"
            if (relative := sole_reference(value)) in family
            else resolve(value, self._values)
            for name, value in carried.attributes.items()
        }
        return Child(
            carried.address, carried.kind, build_spec(kind_named(carried.kind), attributes)
        )
