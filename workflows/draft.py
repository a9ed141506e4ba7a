"""A stack's plan while it is being made."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..cloud.session import Cloud
from ..ledger.ownership import Estate, Owner
from ..resources.kind import Job, Kind
from ..resources.registry import kind_named
from ..stacks.model import Stack
from .freshness import Freshness
from .plan import Plan, Record, Request
from .specs import recorded_job


@dataclass
class Draft:
    request: Request
    stack: Stack
    cloud: Cloud
    estate: Estate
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
    claimed: dict[str, str] = field(default_factory=dict)  # address by key

    def kind_of(self, address: str) -> Kind[Any]:
        return kind_named(self.stack.resources[address].kind)

    def action_on(self, address: str) -> str | None:
        position = self.applying.get(address)
        return None if position is None else self.plan.operations[position].action

    def recorded_job(self, address: str) -> Job[Any]:
        record = self.records[address]
        cloud = self.cloud.in_region(record.region)
        return recorded_job(cloud, self.stack.name, address, record, self.objects[address])

    def address_of(self, owner: Owner) -> str | None:
        """Its address in this stack, or None if it is another stack's."""
        ours = owner.stack == self.stack.name
        return self.moved.get(owner.address, owner.address) if ours else None

    def is_protected(self, address: str) -> bool:
        resource, record = self.stack.resources.get(address), self.records.get(address)
        declared = resource.protect if resource else None
        return bool(record and record.protect) if declared is None else declared

    def check_reach(self, locks: Iterable[str]) -> None:
        if self.request.reach:
            self.request.reach.check(locks, self.cloud, self.estate)

    def refuse(self, address: str, problem: str) -> None:
        resource = self.stack.resources.get(address)
        line = resource and resource.lines.get("")
        where = f"{self.stack.file or 'stack'}:{line}: " if line else ""
        self.problems.append(f"{where}{address}: {problem}")
