"""What an action supplies. Its command, API parameters and chat form are derived from its model."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, ConfigDict, Field

from ..durations import DURATION_FORM, duration_seconds
from ..transport.session import Cloud
from .attributes import Difference, Spec
from .checks import Check
from .clusters import ClusterRef
from .kind import Place, StepContext, key
from .losses import Loss, ReplacementWords
from .scope import ClusterScope
from .sleep import Sleepers
from .steps import Step

RUN_ID = "<this run's id>"  # a placeholder that any of an action's `next_steps` may hold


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
    # spelling of an attribute; those that the owner's kind lacks are left out.
    edits: Mapping[str, Any] = field(default_factory=dict)
    # If no stack owns the key: the keys of other objects whose resource may describe this one,
    # such as its parent's, each with the edits for that resource.
    declared_by: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # Printed once the run has succeeded, with the placeholders of `Action.learned` filled in.
    next_steps: Sequence[str] = ()
    timeout: str | None = None
    # How long each of its disruptions usually takes, in order, for an estimate of the windows.
    usual_seconds: Sequence[float] = ()
    checks: Sequence[Check] = ()  # made once the whole plan is known, before anything is written


@dataclass(frozen=True)
class OwnerInfo:
    """What the ledger knows of the object that a part acts on."""

    stack: str | None  # the one that owns or declares it, as the requester may hear of it
    key: str  # of the owner's own object: another, if this one was made to replace that
    spec: Mapping[str, Any]  # as that stack last applied it
    # What the operation will find in `context.objects`, such as a temporary object that a
    # cancelled run left.
    objects: Mapping[str, str]


@dataclass(frozen=True)
class PlanContext:
    """What an action's `plan` may consult."""

    cloud: Cloud
    # Given a part's object key, followed by those of its `declared_by`.
    owner: Callable[[Sequence[str]], OwnerInfo]
    # Given a label and object keys, it puts the plan off until recent writes to them show. Call
    # it before concluding that there is nothing to do.
    require_fresh: Callable[[str, Iterable[str]], None]
    # By name or id, among the clusters of the action's `scope` that the requester may see.
    cluster: Callable[[str], ClusterRef]
    # Given a cluster's id: what is asleep in it.
    sleepers: Callable[[str], Sleepers] = lambda _: {}


class Action(Spec):
    """A one-off job."""

    # The docstring of a subclass is its help text; its fields, in order, are its parameters.
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: ClassVar[str]
    # With a scope, the subject is a cluster, and each part must lock a cluster that came from
    # `PlanContext.cluster`. None closes it to tokens that are limited to some stacks or clusters.
    scope: ClassVar[ClusterScope | None] = None
    # The type of the connection that its field `connection` names, if it has one.
    connection_type: ClassVar[str] = ""
    # Whether it sees to all that a cancelled run of it left, such as a temporary object.
    clears_leftovers: ClassVar[bool] = False
    replacement_words: ClassVar[ReplacementWords] = ReplacementWords()

    @abstractmethod
    def subject(self) -> str:
        """What it acts on, as the requester named it. Runs are listed under this."""

    def queue(self) -> str:
        """Requests in one queue run one at a time, and a later one supersedes one that failed."""
        # Without a cluster, two actions that name one subject have nothing else in common.
        return self.subject() if self.scope else key("action", self.name, self.subject())

    def plan(self, context: PlanContext) -> list[ActionPart]:
        """Reads only. No parts if there is nothing to do; `InvalidInput` if it must not be done.

        By default there is one part, which loses nothing and locks nothing.
        """
        summary = (type(self).__doc__ or self.name).strip().partition("\n")[0].rstrip(".")
        place = Place(key("action", self.name, self.subject()))
        return [ActionPart(resource=self.subject(), summary=summary, place=place)]

    @abstractmethod
    def steps(self, context: StepContext[Any]) -> Iterator[Step]:
        """The steps of the part whose memo the context holds."""

    def undo(self, context: StepContext[Any]) -> Iterator[Step]:
        """What a cancelled operation puts back, such as cordons. It never deletes."""
        return iter(())

    def is_past(self, minor: str) -> bool:
        """Whether a master on this version is beyond its target. A rollout leaves that one be."""
        return False

    def learned(self, context: StepContext[Any]) -> Mapping[str, str]:
        """What the plan could not know, by the placeholder that stands for it in `next_steps`."""
        return {}

    def sleepers(self, context: StepContext[Any], held: Sleepers, done: bool) -> Sleepers:
        """What the ledger is to hold as asleep in the cluster `facts["cluster_id"]`.

        It is stored in one step with each write's intent, and with the end, where it is `done`.
        """
        return held

    def object_id(self, cloud: Cloud, cluster: ClusterRef, object_key: str) -> str:
        """The id of an object in this cluster, which finds an owner that has it by another key."""
        return ""
