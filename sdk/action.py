"""What an action supplies. Its command, API parameters and chat form are derived from its model."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, ConfigDict, Field

from ..durations import DURATION_FORM, duration_seconds
from ..errors import InvalidInput
from ..providers.ibm.iks.reads.clusters import Cluster
from ..providers.ibm.iks.reads.pools import Pool, find_pool, list_pools
from ..suggestions import suggestion
from ..transport.session import Cloud
from ..workflows.planner.freshness import Freshness
from .attributes import Difference, Spec
from .kind import Place, StepContext
from .losses import Loss
from .steps import Step


def _duration(text: str | None) -> str | None:
    if text is not None and not duration_seconds(text):
        raise ValueError(f"it is not a duration. {DURATION_FORM.rstrip('.')}")
    return text


Timeout = Annotated[
    str | None,
    Field(
        description="Pause an operation that takes longer, such as 90m.",
        max_length=30,
        examples=["90m"],
    ),
    AfterValidator(_duration),
]
PoolName = Annotated[
    str,
    Field(description="The pool's name or id.", min_length=1, max_length=100, examples=["default"]),
]
Drain = Annotated[
    bool,
    Field(
        description="Drain workers first. Without it, Kubernetes is never called.", examples=[False]
    ),
]


@dataclass(frozen=True, kw_only=True)
class ActionPart:
    """One operation of an action. Parts run one after another."""

    resource: str  # shown to people, and unique in the plan: `dev/default`
    summary: str
    # The key is that of the object acted on, as its kind builds it. If a stack owns that key, the
    # operation works under that stack's resource, and so does whatever it creates.
    place: Place
    differences: Sequence[Difference] = ()
    destroys: Sequence[str] = ()  # ids; refused if the owning stack protects the resource
    losses: Sequence[Loss] = ()  # what it takes away, from which its risk follows
    memo: Mapping[str, Any] = field(default_factory=dict)  # the context's memo starts as this
    # New values by attribute name, for telling the owner which line to edit. Give every kind's
    # spelling (`size_per_zone`, `worker_count`); those that the owner's kind lacks are left out.
    edits: Mapping[str, Any] = field(default_factory=dict)
    # If no stack owns the key: where else a stack may declare it, with that resource's edits.
    # A default pool is declared by its cluster.
    declared_by: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # Printed once the run has succeeded, with the placeholders of `Action.learned` filled in.
    afterword: Sequence[str] = ()
    timeout: str | None = None


@dataclass(frozen=True)
class OwnerInfo:
    """What the ledger knows of the object that a part acts on."""

    stack: str | None  # the one that owns or declares it, as the requester may hear of it
    key: str  # of the holder's own object: another, if this one was made to replace that
    spec: Mapping[str, Any]  # as that stack last applied it
    # What the operation will find in `context.objects`, such as the temporary pool of an earlier
    # attempt that was cancelled.
    objects: Mapping[str, str]


@dataclass(frozen=True)
class PlanContext:
    """What an action's planner may consult."""

    cloud: Cloud
    held: Callable[
        [Sequence[str]], OwnerInfo
    ]  # given a part's key, then those of its `declared_by`
    freshness: Freshness  # to be asked before concluding that there is nothing to do
    cluster: Callable[[str], Cluster]  # by name or id, among those that the requester may see

    def pool(self, cluster: Cluster, name_or_id: str) -> Pool:
        if (pool := find_pool(self.cloud, cluster, name_or_id)) and not pool.deleting:
            return pool
        names = sorted(pool.name for pool in list_pools(self.cloud, cluster) if not pool.deleting)
        raise InvalidInput(
            f"Cluster {cluster.name} has no pool {name_or_id!r}. {suggestion(name_or_id, names)}"
        )


class Action(Spec):
    """The docstring of a subclass is its help text; its fields, in order, are its parameters."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: ClassVar[str]
    # Whether it sees to all that a cancelled attempt left, such as a temporary pool.
    clears_leftovers: ClassVar[bool] = False
    cluster: str = Field(
        description="The cluster's name or id.", min_length=1, max_length=100, examples=["shop"]
    )

    def scope(self) -> str:
        """Two requests with one scope take turns, and the later supersedes one that failed."""
        return self.cluster

    @abstractmethod
    def plan(self, context: PlanContext) -> list[ActionPart]:
        """Reads only. No parts if there is nothing to do; `InvalidInput` if it must not be done."""

    @abstractmethod
    def steps(self, context: StepContext[Any]) -> Iterator[Step]:
        """The steps of the part whose memo the context holds."""

    def undo(self, context: StepContext[Any]) -> Iterator[Step]:
        """What a cancelled operation puts back, such as cordons. It never deletes."""
        return iter(())

    def learned(self, context: StepContext[Any]) -> Mapping[str, str]:
        """What the plan could not know, by the placeholder that stands for it in the afterword."""
        return {}
