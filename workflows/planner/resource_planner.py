"""One resource of a stack while it is planned: where it is, whose it is, and its operation."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ...errors import InvalidInput
from ...ledger import ownership
from ...ledger.ownership import Owner
from ...sdk.attributes import Difference, Spec
from ...sdk.checks import Planned
from ...sdk.described import DescribesItsCalls, new_key
from ...sdk.kind import Found, Place, StepContext, key_parts
from ...sdk.losses import Loss
from ...stacks.model import Resource
from ...stacks.templates.references import UNKNOWN, contains_unknown, resolve, sole_reference
from ..model.locating import stays_in
from ..model.ownership_errors import owned_by_another, refuse_second_owner
from ..model.plan import Operation
from ..model.record import Record, Source
from ..model.specs import so_far
from .plan_builder import PlanBuilder


class ResourcePlanner:
    def __init__(self, builder: PlanBuilder, resource: Resource) -> None:
        self.builder, self.resource, self.address = builder, resource, resource.address
        self.kind = builder.kind_of(self.address)
        self.record = builder.records.get(self.address)
        self.objects = builder.objects.get(self.address, {})
        if isinstance(self.kind, DescribesItsCalls):
            self.resource = resource = self._with_key(resource)
        self.attributes = resolve(resource.attributes, builder.values.__getitem__)
        self.known = {
            n: value for n, value in self.attributes.items() if not contains_unknown(value)
        }
        self.unknown = self.attributes.keys() - self.known.keys()
        named = resource.resource_group_name
        stacks_group = builder.stack.resource_group_id or builder.group_ids.get(resource.kind)
        self.group = self.kind.group_id(builder.cloud, named) if named else stacks_group
        remembered = bool(self.record and self.record.protect)
        self.protect = remembered if resource.protect is None else resource.protect

    def _with_key(self, resource: Resource) -> Resource:
        builder, record = self.builder, self.record
        kept = record.spec.get("key") if record and record.kind == resource.kind else None
        key = kept or new_key(builder.stack.name, self.address, builder.keys_in_use)
        return resource.model_copy(update={"attributes": resource.attributes | {"key": key}})

    def owns(self, found: Found) -> bool:
        held = self.objects.values()
        return self.kind.grouped or self.kind.preexists or found.id in held or "" in held

    def context(self, spec: Spec, place: Place, **fields: Any) -> StepContext[Any]:
        return StepContext(
            self.builder.cloud,
            spec,
            place,
            self.builder.stack.name,
            self.address,
            self.group,
            objects=dict(self.objects),
            notes=dict(self.record.notes) if self.record else {},
            warn=lambda text: self.builder.warn(self.address, text),
            adopt=self.resource.adopt,
            **fields,
        )

    def locate(self, spec: Spec) -> Place:
        place = self.builder.locator.place(self.kind, spec, self.cluster_id)
        self.claim(place)
        return place

    @property
    def cluster_id(self) -> str:
        """The cluster that it is in and stays in, whatever else takes that cluster's name."""
        record = self.record
        staying = record and stays_in(record, self.builder.cloud)
        return record.place.facts.get("cluster_id", "") if record and staying else ""

    def needs_replace(self, what: str) -> InvalidInput:
        return InvalidInput(
            f"Changing its {what} means destroying it and creating it again. "
            f"If that is what you want, add --replace '{self.address}'."
        )

    def differences(
        self, before: Mapping[str, Any], after: Mapping[str, Any], drifted: Collection[str]
    ) -> list[Difference]:
        old = self.kind.shown({name: value for name, value in before.items() if value is not None})
        new = self.kind.shown({name: spelled_out(after[name]) for name in before})
        return [
            Difference(
                attribute=name, before=old.get(name), after=new.get(name), drift=name in drifted
            )
            for name in before
            if old.get(name) is not None or new.get(name) is not None
        ]

    def add_operation(
        self,
        action: str,
        locks: Mapping[str, str],
        differences: list[Difference],
        losses: Iterable[Loss],
        **fields: Any,
    ) -> None:
        builder, resource = self.builder, self.resource
        if self.record:
            # At once, so that `protect` holds even if the operation never gets to run.
            self._amend(self.record, protect=self.protect)
        operation = Operation(
            resource=self.address,
            action=action,
            kind=resource.kind,
            differences=differences,
            stack=builder.stack.name,
            address=self.address,
            region=builder.request.region,
            region_stated=builder.request.names_region,
            resource_group_id=self.group,
            attributes=resource.attributes,
            ignore_changes=resource.ignore_changes,
            adopt=resource.adopt,
            reach=builder.request.reach,
            **self._settings(),
            **fields,
        )
        operation.add_losses(losses)
        builder.applying[self.address] = builder.plan.add(operation, locks)

    def look_ahead(
        self,
        action: str,
        context: StepContext[Any] | None,
        found: Found | None = None,
        cluster_id: str = "",
    ) -> None:
        cluster_id = context.place.facts.get("cluster_id", "") if context else cluster_id
        if context:
            attributes = context.spec.model_dump(mode="json")
        else:
            attributes = so_far(self.kind, spelled_out(self.attributes, unknown=None))
        earlier = self.builder.planned
        refers_to = {
            name: earlier[other]
            for name, value in self.resource.attributes.items()
            if (other := sole_reference(value)) and other in earlier
        }
        earlier[self.address] = planned = Planned(
            self.builder.cloud,
            action,
            attributes,
            context,
            found,
            cluster_id,
            self.address,
            refers_to,
        )
        self.builder.look_ahead(self.address, self.kind, planned)

    def refresh(self, record: Record, spec: Spec, found: Found) -> None:
        """No operation, but the ledger learns of a new `protect`, order or output."""
        self.claim(record.place)
        seen = {"outputs": dict(found.outputs), "delete_sent": False}
        self._amend(record, spec=spec.declared(), **seen, **self._settings())

    def _amend(self, record: Record, **fields: Any) -> None:
        amended, plan = record.model_copy(update=fields), self.builder.plan
        if amended.protect != record.protect:
            now = "now protected" if amended.protect else "no longer protected"
            plan.summary.notes.append(f"{self.address} is {now}.")
        if amended != record:
            plan.bookkeeping.append(ownership.put_record(self.address, amended.stored()))

    def _settings(self) -> dict[str, Any]:
        resource = self.resource
        return {
            "protect": self.protect,
            "depends_on": resource.needs,
            "timeouts": resource.timeouts,
            "source": Source(file=self.builder.stack.file, lines=resource.lines),
        }

    def take_over(self, place: Place, found: Found) -> None:
        """For an object that exists, and that another key may name too."""
        builder = self.builder
        self.take_members(found)
        if not self.kind.grouped:
            # Such a kind's ids are those of any collection of any API, so they may coincide.
            among = key_parts(place.key)[1] if isinstance(self.kind, DescribesItsCalls) else ""
            self._refuse_twin(f"{self.resource.kind}{among} {found.id}")
            claimant = Owner(builder.stack.name, self.address)
            refuse_second_owner(
                builder.owners, place.key, found.id, claimant, builder.request.reach
            )

    def take_members(self, found: Found) -> None:
        """By id, since another route gives a member another key, maybe in another account."""
        builder = self.builder
        new = {k: id for k, id in found.members.items() if k not in self.objects}
        for owners in (builder.owners, *builder.owners.others()) if new else ():
            for object_key, object_id in new.items():
                for other_key, owner in owners.namings(object_key, object_id).items():
                    if other_key != object_key or builder.address_of(owner) is None:
                        whose = (owner.stack, owner.address, builder.request.reach)
                        raise InvalidInput(owned_by_another(other_key, *whose))

    def _refuse_twin(self, identity: str) -> None:
        twin = self.builder.claimed.setdefault(identity, self.address)
        if twin != self.address:
            raise InvalidInput(f"It is the same object as {twin}. Remove or rename one of the two.")

    def claim(self, place: Place) -> None:
        builder = self.builder
        if self.kind.grouped:
            return
        self._refuse_twin(place.key)
        free = place.key in self.objects or place.key in builder.vacated
        owner = None if free else builder.owners.owner(place.key)
        if owner and (former := builder.address_of(owner)):
            if former in builder.stack.resources:
                raise InvalidInput(
                    f"This stack already owns it as {former}. If that is to give it up, apply "
                    "that change first, and this one afterwards."
                )
            if self.record:
                raise InvalidInput(
                    f"This stack already owns it as {former}, which has left the file. Delete "
                    "that first with --prune, and make this change afterwards."
                )
            raise InvalidInput(
                f"This stack already owns it as {former}. If you renamed that, add "
                f"`moved_from: {former}`."
            )
        if owner:
            reach = builder.request.reach
            raise InvalidInput(owned_by_another(place.key, owner.stack, owner.address, reach))


def spelled_out(value: Any, unknown: str | None = UNKNOWN.value) -> Any:
    if isinstance(value, Mapping):
        return {spelled_out(name): spelled_out(item, unknown) for name, item in value.items()}
    if isinstance(value, list):
        return [spelled_out(item, unknown) for item in value]
    return unknown if value is UNKNOWN else value
