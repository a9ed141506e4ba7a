"""A stack's plan while it is being made."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from ...ledger.ownership import Owner, Ownership
from ...sdk.checks import Planned
from ...sdk.kind import Kind, StepContext
from ...sdk.registry import kind_named
from ...stacks.model import Stack
from ...stacks.templates.references import contains_unknown
from ...transport.session import Cloud
from ..model.locating import Locator
from ..model.ownership_errors import ACTIONS_OWNER
from ..model.plan import Plan
from ..model.record import Record
from ..model.request import Request
from ..model.specs import recorded_context, so_far
from .freshness import Freshness
from .look_ahead import LookAhead


@dataclass
class PlanBuilder:
    """The fields are grouped by the stage of `plan_stack` that fills them, in order. A later
    stage may read an earlier one's. Each is by a resource's address, unless it says otherwise."""

    # Given at the start.
    request: Request
    stack: Stack
    cloud: Cloud
    owners: Ownership
    records: dict[str, Record]
    objects: dict[str, dict[str, str]]  # what each owns: id by object key
    freshness: Freshness
    claimed_before: dict[str, str]  # `claimed` of the first pass, if this is the second
    must_run: dict[str, str] = field(default_factory=dict)  # why, though it has no change itself

    # The result, to which every stage adds.
    plan: Plan = field(default_factory=Plan)
    problems: list[str] = field(default_factory=list)

    # 1. The records are brought up to date.
    moved: dict[str, str] = field(default_factory=dict)  # the new address, for `moved_from`
    corrected: dict[str, Owner] = field(default_factory=dict)  # by the object's true key
    handed_over: dict[str, str] = field(default_factory=dict)  # the new owner, by object key
    taking_over: dict[str, Record] = field(default_factory=dict)  # new resources that are so given
    # The error for a resource that may not change its object, since another owns it too.
    second_owners: dict[str, str] = field(default_factory=dict)
    vacated: dict[str, str] = field(default_factory=dict)  # by key: who gives it up for another

    # 2. Each declared resource is planned, after those that it refers to.
    group_ids: dict[str, str | None] = field(default_factory=dict)  # the stack's group, by kind
    to_replace: set[str] = field(default_factory=set)
    values: dict[str, dict[str, Any]] = field(default_factory=dict)  # for references, if known
    planned: dict[str, Planned] = field(default_factory=dict)  # as its checks see it
    applying: dict[str, int] = field(default_factory=dict)  # its operation's position in the plan
    sizes: dict[str, int] = field(default_factory=dict)  # what the plan sets, by object key
    claimed: dict[str, str] = field(default_factory=dict)  # address by key, or by kind and id
    # By object key: the resource that sets that object only as long as no other claims it.
    overlapped: dict[str, str] = field(default_factory=dict)
    to_delete: set[str] = field(default_factory=set)
    doomed: set[str] = field(default_factory=set)  # keys and ids of what is to be recreated

    # 3. The deletes are planned. After that, the operations are put in order.
    deleting: dict[str, int] = field(default_factory=dict)  # its operation's position in the plan
    taken_by: dict[str, str] = field(default_factory=dict)  # the resource that it goes along with

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.cloud, self.owners, self.request.reach, self.stack.name)

    @cached_property
    def ahead(self) -> LookAhead:
        return LookAhead(self.cloud)

    def look_ahead(self, address: str, kind: Kind[Any], planned: Planned) -> None:
        self.ahead.add(address, partial(kind.checks, planned))

    @cached_property
    def keys_in_use(self) -> set[str]:
        """The `key` of each recorded resource that has one. See `DescribesItsCalls`."""
        return {str(record.spec["key"]) for record in self.records.values() if "key" in record.spec}

    def kind_of(self, address: str) -> Kind[Any]:
        return kind_named(self.stack.resources[address].kind)

    def action_on(self, address: str) -> str | None:
        position = self.applying.get(address)
        return None if position is None else self.plan.operations[position].action

    def planned_values(self, address: str) -> dict[str, Any]:
        """Its attributes and outputs once the plan has run, with None for what is not known."""
        values, kind = self.values[address], self.kind_of(address)
        known = {name: value for name, value in values.items() if not contains_unknown(value)}
        return dict.fromkeys(values) | known | so_far(kind, known)

    def recorded_context(self, address: str) -> StepContext[Any]:
        record = self.records[address]
        cloud = self.cloud.in_region(record.region)
        context = recorded_context(cloud, self.stack.name, address, record, self.objects[address])
        context.warn = partial(self.warn, address)
        return context

    def address_of(self, owner: Owner) -> str | None:
        """Its address in this stack, or None if it is another stack's."""
        ours = owner.stack == self.stack.name
        return self.moved.get(owner.address, owner.address) if ours else None

    def is_protected(self, address: str) -> bool:
        resource, record = self.stack.resources.get(address), self.records.get(address)
        declared = resource.protect if resource else None
        return bool(record and record.protect) if declared is None else declared

    def is_anothers(self, object_key: str, address: str) -> bool:
        """Whether a resource other than this one owns the key, or will once the plan has run."""
        if owner := self.owners.owner(object_key) or self.corrected.get(object_key):
            return owner.stack != ACTIONS_OWNER and self.address_of(owner) != address
        self.overlapped[object_key] = address
        return self.claimed_before.get(object_key, address) != address

    def warn(self, address: str, text: str) -> None:
        if (warning := f"{address}: {text}") not in self.plan.summary.warnings:
            self.plan.summary.warnings.append(warning)

    def refuse(self, address: str, problem: str) -> None:
        resource = self.stack.resources.get(address)
        line = resource and resource.lines.get("")
        where = f"{self.stack.file or 'stack'}:{line}: " if line else ""
        self.problems.append(f"{where}{address}: {problem}")
