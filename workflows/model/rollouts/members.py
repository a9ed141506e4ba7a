"""The clusters of a rollout, as its plan fixes them."""

from pydantic import Field

from ....sdk.losses import Risk
from ..stored import Stored
from .consent import Agreed


class Member(Stored):
    name: str
    id: str
    account: str  # its id
    account_name: str
    region: str
    version: str  # of its master, when the plan was made
    stage: str
    label: str = ""  # its name, with its account and region if another cluster shares that

    @property
    def facts(self) -> dict[str, str]:
        """What `${cluster.NAME}` stands for."""
        named = {"name": self.name, "id": self.id, "region": self.region}
        return named | {"account": self.account_name}


class Listing(Stored):
    """What one account has for a rollout."""

    members: list[Member] = Field(default_factory=list)
    ahead: list[str] = Field(default_factory=list)  # the ids of those that are past its target
    # By stage: those of its `clusters` that name a cluster, whichever stage that went to.
    found: dict[str, list[str]] = Field(default_factory=dict)


class Assignment(Stored):
    """A cluster with something to do. It is part of the rollout's operation for that cluster."""

    cluster: Member
    work: list[Agreed]
    during: list[Agreed] = Field(default_factory=list)
    risks: list[Risk] = Field(default_factory=list)


class StagePlan(Stored):
    name: str
    size: int  # how many operations it has. They follow those of the stage before
    current: list[Member] = Field(default_factory=list)  # those with nothing to do
    terms: str = ""  # its pace, window and soak, in words


class RolloutSummary(Stored):
    stages: list[StagePlan]
    # What a caller must reach, to see the rollout.
    clusters: dict[str, str] = Field(default_factory=dict)  # names by id
    stacks: list[str] = Field(default_factory=list)
    unscoped: bool = False

    def numbers_of(self, place: int) -> range:
        first = sum(each.size for each in self.stages[:place])
        return range(first, first + self.stages[place].size)
