"""A plan: its operations, the locks that they need, and the hash that consent is bound to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field

from ...digests import digest
from ...ledger.ownership import OwnershipChange
from ...sdk.attributes import Difference
from ...sdk.clusters import locked_clusters
from ...sdk.kind import Place
from ...sdk.losses import Loss, Risk
from ...stacks.conditions.model import Conditions
from .access_scope import AccessScope
from .connections import ConnectionAccess
from .findings import Finding
from .hooks import Hook
from .record import Source
from .rollouts.members import Assignment, RolloutSummary
from .stored import Stored, included


class Carried(Stored):
    """A child that its parent's create call may make too. Its attributes are in template form."""

    address: str
    kind: str
    attributes: dict[str, Any]


class Operation(Stored):
    resource: str
    action: str  # create, adopt, update, replace, delete, or the name of an action
    kind: str = ""  # empty for an action
    version: int = 1  # of its kind, when it was planned
    summary: str = ""
    differences: list[Difference] = Field(default_factory=list)
    takes: list[str] = Field(default_factory=list)  # what a delete takes with it
    # What it takes away. None in a plan from before these were recorded.
    losses: list[Loss] | None = None
    risk: Literal["", "delete", "replace"] = ""  # the gravest of `risks`
    clusters: list[str] = Field(default_factory=list)  # the names and ids of those that it is in
    needs: list[int] = Field(default_factory=list)  # positions in the plan

    # Whose objects these are. An action on what no stack owns uses `ACTIONS_OWNER`.
    stack: str
    address: str
    region: str
    region_stated: bool = False
    resource_group_id: str | None = None
    # In template form; an action's parameters.
    attributes: dict[str, Any] = Field(default_factory=dict)
    place: Place | None = None  # None until what it refers to exists
    reach: AccessScope | None = None  # what a place that is found only later must lie within
    connections: ConnectionAccess | None = None
    conditions: Conditions | None = None  # empty, and not None, in a rollout that has none
    usual_seconds: list[float] = Field(default_factory=list)  # see `ActionPart`
    assignment: Assignment | None = None  # in a rollout's own plan
    cluster_id: str = ""  # as the plan found it, where it could not find the place
    found_id: str = ""  # what the plan saw under that name
    destroys: list[str] = Field(default_factory=list)  # ids
    changes: list[str] = Field(default_factory=list)
    ignore_changes: list[str] = Field(default_factory=list)
    adopt: bool = False
    never_ready: bool = False  # it replaces what a create left unfinished
    protect: bool = False
    depends_on: list[str] = Field(default_factory=list)  # addresses, which order a later destroy
    timeouts: dict[str, float] = Field(default_factory=dict)
    source: Source = Field(default_factory=Source)
    carries: list[Carried] = Field(default_factory=list)  # the children that it may create inline
    successors: list[str] = Field(default_factory=list)  # addresses
    hooks: list[Hook] = Field(default_factory=list)  # for any drain that it makes
    # What an action's planner hands to its steps.
    memo: dict[str, Any] = Field(default_factory=dict)

    @property
    def risks(self) -> set[Risk]:
        """What approval rules go by, for stacks and actions alike."""
        if self.losses is None:
            return {self.risk} if self.risk else set()
        of_children = self.assignment.risks if self.assignment else ()
        return {*of_children, *(loss.risk for loss in self.losses)}

    def add_losses(self, losses: Iterable[Loss]) -> None:
        self.losses = [*(self.losses or ()), *losses]
        self.risk = "replace" if "replace" in self.risks else "delete" if self.risks else ""

    def add_clusters(self, locks: Iterable[str], place: Place | None) -> None:
        names = {name for _, name in locked_clusters(locks)}
        names.update(filter(None, [self.cluster_id]))
        if names and place:
            # A cluster's own place has no facts, as it is in no other.
            own = [self.found_id, *self.destroys]
            names.update(filter(None, [place.facts.get("cluster_id")] if place.facts else own))
        if place and "cluster_uid" in place.facts:  # a connection is all the name that it has
            names.update((place.facts["connection"], place.facts["cluster_uid"]))
        self.clusters = sorted({*self.clusters, *names})

    def terms(self) -> dict[str, Any]:
        """What a person agrees to: the object, each attribute that changes, and what is lost.

        Other live readings are left out, since they change harmlessly.
        """
        covered = included(
            "resource action kind attributes changes memo "
            "region cluster_id found_id destroys takes",
            place=included("key facts"),
            differences={"__all__": {"attribute"}},
            losses={"__all__": {"verb", "key", "id", "size", "parts"}},
        )
        return self.model_dump(mode="json", include=covered)

    @property
    def timeout(self) -> float | None:
        verb = self.action if self.action in ("create", "delete") else "update"
        return self.timeouts.get(verb)


# Follows the resource's address in a note. Those who read notes know it by this.
ASLEEP = " is asleep."


class Summary(Stored):
    """What a run keeps of its plan, beside the operations."""

    notes: list[str] = []
    warnings: list[str] = []
    findings: list[Finding] = []
    unpruned: list[str] = []  # removed from the file, and kept for want of --prune
    outputs: dict[str, Any] = {}  # in template form
    values: dict[str, dict[str, Any]] = {}  # of unchanged resources that outputs refer to
    unscoped: bool = False  # whether the stack has a kind that is closed to limited tokens
    rollout: RolloutSummary | None = None
    # What to do once the run has succeeded. The alias is its stored name.
    next_steps: list[str] = Field(default_factory=list, alias="afterword")


@dataclass
class Plan:
    operations: list[Operation] = field(default_factory=list)
    locks: dict[str, str] = field(default_factory=dict)
    summary: Summary = field(default_factory=Summary)
    # Changes to the ledger alone, made when the run starts: moves, `protect`, fresh outputs.
    bookkeeping: list[OwnershipChange] = field(default_factory=list)

    def add(self, operation: Operation, locks: Mapping[str, str]) -> int:
        for name, mode in locks.items():
            if self.locks.get(name) != "exclusive":
                self.locks[name] = mode
        operation.add_clusters(locks, operation.place)
        self.operations.append(operation)
        return len(self.operations) - 1

    def hash_in(self, owners: str) -> str:
        """What a confirmation and an approval are bound to."""
        return digest([owners, [operation.terms() for operation in self.operations]])[:16]

    def hash_in_format_1(self) -> str:
        """For a run that was confirmed before an upgrade. A stack's shrink had no risk then."""
        covered = {"resource", "action", "kind", "attributes", "destroys", "takes", "risk"}
        dumps = [op.model_dump(mode="json", include=covered) for op in self.operations]
        for operation, dump in zip(self.operations, dumps, strict=True):
            if operation.kind and all(loss.verb == "shrink" for loss in operation.losses or ()):
                dump["risk"] = ""
        return digest(dumps)[:16]
