"""What an action supplies. Its command, API parameters and chat form are derived from its model."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import ConfigDict, Field

from ...cloud.session import Cloud
from ...resources.attributes import Spec
from ...resources.kind import Job, Place
from ...resources.steps import Step
from ..plan import Difference


@dataclass(frozen=True, kw_only=True)
class Part:
    """One operation of an action. Parts run one after another."""

    resource: str  # shown to people, and unique in the plan: `dev/default`
    summary: str
    # The key is that of the object acted on, as its kind builds it. If a stack owns that key, the
    # operation works under that stack's resource, and so does whatever it creates.
    place: Place
    differences: Sequence[Difference] = ()
    destroys: Sequence[str] = ()  # ids; refused if the owning stack protects the resource
    disrupts: bool = False  # takes workers down, which approvals count as `replace`
    memo: Mapping[str, Any] = field(default_factory=dict)  # the job's memo starts as this
    # New values by attribute name, for telling the owner which line to edit. Give every kind's
    # spelling (`size_per_zone`, `worker_count`); those that the owner's kind lacks are left out.
    edits: Mapping[str, Any] = field(default_factory=dict)
    # If no stack owns the key: where else a stack may declare it, with that resource's edits.
    # A default pool is declared by its cluster.
    declared_by: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    afterword: Sequence[str] = ()  # printed once the run has succeeded


@dataclass(frozen=True)
class Survey:
    """What an action's planner may consult."""

    cloud: Cloud
    # The objects (id by key) that the operation for this key will find in `job.objects`, such as
    # the temporary pool of an earlier attempt that was cancelled.
    objects: Callable[[str], Mapping[str, str]]


class Action(Spec):
    """The docstring of a subclass is its help text; its fields, in order, are its parameters."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: ClassVar[str]
    cluster: str = Field(description="The cluster's name or id.", min_length=1, max_length=100)

    def scope(self) -> str:
        """Two requests with one scope take turns, and the later supersedes one that failed."""
        return self.cluster

    @abstractmethod
    def plan(self, survey: Survey) -> list[Part]:
        """Reads only. No parts if there is nothing to do; `InvalidInput` if it must not be done."""

    @abstractmethod
    def steps(self, job: Job[Any]) -> Iterator[Step]:
        """The steps of the part whose memo the job holds."""

    def undo(self, job: Job[Any]) -> Iterator[Step]:
        """What a cancelled operation puts back, such as cordons. It never deletes."""
        return iter(())
