"""A stack's plan while it is being made."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...ledger.ownership import Owner, Ownership
from ...sdk.kind import Kind, StepContext
from ...sdk.registry import kind_named
from ...stacks.model import Stack
from ...transport.session import Cloud
from ..model.locating import Locator
from ..model.ownership_errors import ACTIONS_HOLDER
from ..model.plan import Plan
from ..model.record import Record
from ..model.request import Request
from ..model.specs import recorded_context
from .freshness import Freshness


@dataclass
class PlanBuilder:
    request: Request
    stack: Stack
    cloud: Cloud
    owners: Ownership
    records: dict[str, Record]  # everything here is by address
    objects: dict[str, dict[str, str]]
    resource_group_id: str | None
    freshness: Freshness
    plan: Plan = field(default_factory=Plan)
    problems: list[str] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)
    # What references will resolve to, as far as that is known.
    values: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Positions in the plan.
    applying: dict[str, int] = field(default_factory=dict)
    deleting: dict[str, int] = field(default_factory=dict)
    to_replace: set[str] = field(default_factory=set)
    to_delete: set[str] = field(default_factory=set)
    sizes: dict[str, int] = field(default_factory=dict)  # what the plan sets, by object key
    # Deleted by the cloud along with another resource: that one's address.
    taken_by: dict[str, str] = field(default_factory=dict)
    doomed: set[str] = field(default_factory=set)  # keys and ids of what is to be recreated
    claimed: dict[str, str] = field(default_factory=dict)  # address by key, or by kind and id
    foreseen: dict[str, str] = field(default_factory=dict)  # `claimed`, from an earlier draft
    # The keys that a resource would leave alone if another claimed them: its own address.
    ceded: dict[str, str] = field(default_factory=dict)
    corrected: dict[str, Owner] = field(default_factory=dict)  # by the key that it moves to
    seconds: dict[str, str] = field(default_factory=dict)  # why it may not change what it owns

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.cloud, self.owners, self.request.reach, self.stack.name)

    def kind_of(self, address: str) -> Kind[Any]:
        return kind_named(self.stack.resources[address].kind)

    def action_on(self, address: str) -> str | None:
        position = self.applying.get(address)
        return None if position is None else self.plan.operations[position].action

    def recorded_context(self, address: str) -> StepContext[Any]:
        record = self.records[address]
        cloud = self.cloud.in_region(record.region)
        return recorded_context(cloud, self.stack.name, address, record, self.objects[address])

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
            return owner.stack != ACTIONS_HOLDER and self.address_of(owner) != address
        self.ceded[object_key] = address
        return self.foreseen.get(object_key, address) != address

    def check_reach(self, locks: Iterable[str], ids: Collection[str]) -> None:
        if self.request.reach:
            self.request.reach.check(locks, self.cloud, self.owners, ids)

    def refuse(self, address: str, problem: str) -> None:
        resource = self.stack.resources.get(address)
        line = resource and resource.lines.get("")
        where = f"{self.stack.file or 'stack'}:{line}: " if line else ""
        self.problems.append(f"{where}{address}: {problem}")
