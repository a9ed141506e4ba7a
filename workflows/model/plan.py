"""A request, the plan made from it, and the record of what was applied. All are stored as JSON."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field

from ...digests import digest
from ...ledger.ownership import OwnershipChange
from ...sdk.attributes import Difference
from ...sdk.clusters import locked_clusters
from ...sdk.kind import Place
from ...sdk.losses import Loss, Risk
from ...stacks.model import Stack
from .access_scope import AccessScope


def _overlaid(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {name: _overlaid(base.get(name), value) for name, value in over.items()}


def _each(names: str, **nested: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), True) | nested


# The fields of a request in format 1, which count even at their defaults. Never add to these.
_FINGERPRINTED = _each(
    "action region params prune replace",
    reach=_each("stacks clusters"),
    stack=_each(
        "name region resource_group_id resource_group account_id outputs uses_secrets",
        resources={
            "__all__": _each(
                "address kind attributes needs timeouts ignore_changes adopt protect "
                "resource_group_name moved_from"
            )
        },
    ),
)


class Unstorable(Exception):
    """A value from the cloud does not fit where it was to be kept. It counts as a failed read."""

    def __init__(self, what: str) -> None:
        super().__init__(f"an answer held a value that {what} cannot keep")


class Stored(BaseModel):
    """Kept in the ledger as JSON, without the fields that are at their defaults. So changing a
    default changes the meaning of stored data.

    Models that every attempt reads use default factories, as pydantic deep-copies a literal.
    """

    def stored(self) -> str:
        try:
            text = self.model_dump_json(exclude_defaults=True, warnings=False)
            type(self).model_validate_json(text)  # or no process could ever read it back
        except ValueError:
            raise Unstorable(f"the ledger's {type(self).__name__.lower()}") from None
        return text


class Request(Stored):
    action: str  # apply, destroy, or the name of an action
    region: str
    stack: Stack | None = None
    params: dict[str, Any] = {}
    prune: bool = False
    replace: list[str] = []
    reach: AccessScope | None = None  # of a caller who is limited to some stacks and clusters
    # Whether someone named `region`. If not, it is only a default, and a cluster may be in another.
    region_stated: bool = False

    @property
    def names_region(self) -> bool:
        return self.region_stated or bool(self.stack and self.stack.region)

    def fingerprint(self) -> str:
        """The same for two requests that mean the same, however the file was named or laid out.

        It is stored. So a field that format 1 lacked counts only when it is not at its default.
        """
        # The ledger compares the account and the region that a run turned out to be for.
        cosmetic = {"file": True, "warnings": True, "resources": {"__all__": {"lines"}}}
        left_out = {"region_stated": True, "stack": cosmetic | {"account": True}}
        # An action's own parameter names its cluster. Only a pattern leaves that one in doubt.
        plain = not self.stack and self.reach and not self.reach.has_patterns
        request = self.model_copy(update={"reach": None}) if plain else self
        given = request.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
        return digest(_overlaid(request.model_dump(mode="json", include=_FINGERPRINTED), given))


class Carried(Stored):
    """A child that may go inline with its parent, with its attributes in template form."""

    address: str
    kind: str
    attributes: dict[str, Any]


class Source(Stored):
    """Where a resource is declared."""

    file: str = ""
    lines: dict[str, int] = Field(default_factory=dict)  # by attribute


class Operation(Stored):
    resource: str
    action: str  # create, adopt, update, replace, delete, or the name of an action
    kind: str = ""  # empty for an action
    summary: str = ""
    differences: list[Difference] = Field(default_factory=list)
    takes: list[str] = Field(default_factory=list)  # what a delete takes with it
    # What it takes away. None in a plan from before these were recorded.
    losses: list[Loss] | None = None
    risk: Literal["", "delete", "replace"] = ""  # the gravest of `risks`
    clusters: list[str] = Field(default_factory=list)  # the names and ids of those that it is in
    needs: list[int] = Field(default_factory=list)  # positions in the plan

    # Whose objects these are. An action on what no stack owns uses a holder named `@actions`.
    stack: str
    address: str
    region: str
    region_stated: bool = False
    resource_group_id: str | None = None
    # In template form; an action's parameters.
    attributes: dict[str, Any] = Field(default_factory=dict)
    place: Place | None = None  # None until what it refers to exists
    reach: AccessScope | None = None  # what a place that is found only later must lie within
    cluster_id: str = ""  # as the plan found it, where it could not find the place
    found_id: str = ""  # what the plan saw under that name
    destroys: list[str] = Field(default_factory=list)  # ids
    changes: list[str] = Field(default_factory=list)
    ignore_changes: list[str] = Field(default_factory=list)
    adopt: bool = False
    protect: bool = False
    depends_on: list[str] = Field(default_factory=list)  # addresses, which order a later destroy
    timeouts: dict[str, float] = Field(default_factory=dict)
    source: Source = Field(default_factory=Source)
    carries: list[Carried] = Field(default_factory=list)
    successors: list[str] = Field(default_factory=list)  # addresses
    # What an action's planner hands to its steps.
    memo: dict[str, Any] = Field(default_factory=dict)

    @property
    def risks(self) -> set[Risk]:
        """What approval rules go by, for stacks and actions alike."""
        if self.losses is None:
            return {self.risk} if self.risk else set()
        return {loss.risk for loss in self.losses}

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
        self.clusters = sorted({*self.clusters, *names})

    def terms(self) -> dict[str, Any]:
        """What a person agrees to: the object, each attribute that changes, and what is lost.

        Other live readings are left out, since they change harmlessly.
        """
        covered = _each(
            "resource action kind attributes changes memo "
            "region cluster_id found_id destroys takes",
            place=_each("key facts"),
            differences={"__all__": {"attribute"}},
            losses={"__all__": {"verb", "key", "id", "size", "parts"}},
        )
        return self.model_dump(mode="json", include=covered)

    @property
    def timeout(self) -> float | None:
        verb = self.action if self.action in ("create", "delete") else "update"
        return self.timeouts.get(verb)


class Summary(Stored):
    """What a run keeps of its plan, beside the operations."""

    notes: list[str] = []
    warnings: list[str] = []
    unpruned: list[str] = []  # removed from the file, and kept for want of --prune
    outputs: dict[str, Any] = {}  # in template form
    values: dict[str, dict[str, Any]] = {}  # of unchanged resources that outputs refer to
    afterword: list[str] = []  # what to do once the run has succeeded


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


class Record(Stored):
    """What the ledger remembers of a resource that a stack owns."""

    kind: str  # empty for what an action holds while it works
    spec: dict[str, Any] = Field(default_factory=dict)  # as last applied, with references filled in
    place: Place
    region: str
    region_stated: bool | None = None  # None in a record from before this was kept
    resource_group_id: str | None = None
    outputs: dict[str, Any] = Field(default_factory=dict)
    depends_on: list[str] = Field(default_factory=list)
    protect: bool = False
    timeouts: dict[str, float] = Field(default_factory=dict)
    complete: bool = True  # False from when it is known to be ours until it is first usable
    # Attributes whose change was begun and not verified.
    pending: list[str] = Field(default_factory=list)
    born_at: float = 0
    shows_by: float = 0  # until then, the cloud may hide an object that it has accepted
    source: Source = Field(default_factory=Source)

    def where(self, attribute: str) -> str:
        line = self.source.lines.get(attribute)
        return f" ({self.source.file or 'its file'}, line {line})" if line else ""

    @classmethod
    def parse(cls, stored: str | None) -> "Record | None":
        return cls.model_validate_json(stored) if stored else None


class StackRecord(Stored):
    region: str = ""
    outputs: dict[str, Any] = {}  # in template form
