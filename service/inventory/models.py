"""Which clusters are asked for, and what is said of each."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from ...errors import InvalidInput
from ...sdk.inventory import ListedCluster, PoolStatus, WorkerStatus
from ...workflows.model.access_scope import AccessScope
from ...workflows.model.patterns import is_pattern, matches_cluster

Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Selection(BaseModel):
    """A cluster must meet all that is given."""

    name: Word | None = Field(
        default=None, description="A name or an id, for its pools and workers; or a pattern."
    )
    account: Word | None = Field(default=None, description="A name or an id. Default: all.")
    region: Word | None = None
    version: Word | None = Field(default=None, description="Of the master, such as 1.35.")
    tags: list[Word] = Field(default=[], max_length=50, description="It must have them all.")
    outdated: bool = Field(default=False, description="Only those with something to update.")
    with_tags: bool = Field(default=False, description="Also read each cluster's tags.")

    @classmethod
    def checked(cls, **given: Any) -> Self:
        try:
            return cls(**given)
        except ValidationError as error:
            from ...stacks.yaml.validation import problems_in

            raise InvalidInput(f"{problems_in(error)}.") from None

    @property
    def names_one(self) -> bool:
        return self.name is not None and not is_pattern(self.name)

    def admits(self, cluster: ListedCluster) -> bool:
        """By what a list of clusters says, which is neither tags nor workers."""
        names = [cluster.name, cluster.id] if self.names_one else [cluster.name]
        return (
            (self.name is None or matches_cluster(self.name, names))
            and (self.region is None or self.region.lower() == cluster.region)
            and (self.version is None or _is_version(cluster, self.version.lower().lstrip("v")))
        )


def _is_version(cluster: ListedCluster, wanted: str) -> bool:
    """`1.3` is not `1.35`, and `4.20` is `4.20_openshift`."""
    return wanted in (cluster.minor, cluster.version) or cluster.version.startswith(
        (f"{wanted}.", f"{wanted}_")
    )


class RunInCluster(BaseModel):
    id: str
    action: str
    state: str


class ClusterStatus(BaseModel):
    """One cluster. With `error` and no `id`, it stands for an account that could not be listed."""

    name: str = ""
    id: str = ""
    account: str = Field(default="", description="Its name, or else its id.")
    account_id: str = ""
    region: str = ""
    infrastructure: str = Field(default="", description="vpc or classic.")
    version: str = Field(default="", description="Of the master.")
    patch: str | None = Field(default=None, description="A newer patch that waits for the master.")
    end_of_support: date | None = None
    state: str = ""
    asleep: bool = Field(default=False, description="Whether wake-cluster would grow it.")
    workers: int | None = Field(default=None, description="Null if they could not be read.")
    outdated: int | None = Field(default=None, description="Workers that an update would change.")
    unhealthy: int | None = None
    stacks: list[str] = Field(default=[], description="Those that own it, or something in it.")
    runs: list[RunInCluster] = Field(default=[], description="Unfinished runs that work in it.")
    tags: list[str] | None = Field(default=None, description="Null unless asked for.")
    pools: list[PoolStatus] | None = Field(default=None, description="Only when it is named.")
    nodes: list[WorkerStatus] | None = Field(default=None, description="Only when it is named.")
    error: str | None = Field(default=None, description="What could not be read, and why.")

    def is_behind(self, today: date) -> bool:
        unsupported = self.end_of_support is not None and self.end_of_support < today
        return bool(self.outdated or self.patch or unsupported or self.state == "unsupported")


class Question(BaseModel):
    selection: Selection
    region: str  # whose endpoints to ask
    reach: AccessScope | None = None


class Reply(BaseModel):
    """A worker sends one as each cluster is read, and an empty one now and then to show life."""

    total: int | None = None
    read: int = 0  # including those that then proved not to be selected
    rows: list[ClusterStatus] = []
    last: bool = False
