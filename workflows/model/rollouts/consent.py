"""What a rollout's plan lets one of its children do."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from pydantic import Field

from ....digests import digest
from ....sdk.losses import Loss
from ..stored import Stored

if TYPE_CHECKING:
    from ..plan import Operation


class Agreed(Stored):
    """One operation of a child, as the rollout's plan showed it."""

    resource: str
    identity: str  # a digest of what is done, and to which object
    touches: list[str] = Field(default_factory=list)  # attributes, and what is deleted
    losses: list[Loss] = Field(default_factory=list)

    @classmethod
    def of(cls, operation: "Operation") -> Self:
        where = (operation.region, operation.clusters, operation.found_id)
        changed = [each.attribute for each in operation.differences]
        return cls(
            resource=operation.resource,
            identity=digest([operation.action, operation.kind, *where])[:16],
            touches=sorted({*changed, *operation.changes, *operation.takes, *operation.destroys}),
            losses=operation.losses or [],
        )

    def covers(self, other: "Agreed") -> bool:
        return (
            self.identity == other.identity
            and {*other.touches} <= {*self.touches}
            and all(any(own.covers(loss) for own in self.losses) for loss in other.losses)
        )


class Consent(Stored):
    """A child is planned anew when its turn comes. It may then do less than this, and no more."""

    # None for the removal of a `during` stack, which owns only what the rollout has made.
    operations: list[Agreed] | None = None
    approved_by: str = ""

    def not_covered(self, operations: Iterable["Operation"]) -> list[str]:
        """Their resources."""
        if self.operations is None:
            return []
        agreed = {each.resource: each for each in self.operations}
        return [
            each.resource
            for each in map(Agreed.of, operations)
            if not (each.resource in agreed and agreed[each.resource].covers(each))
        ]
