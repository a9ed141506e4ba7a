"""What a resource kind supplies: its attributes, and how to find, change and delete it.

The planner and the engine do the rest in the same way for every kind: comparing, ordering,
ownership, adoption, retries and the final check.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar
from urllib.parse import unquote

from .attributes import Spec
from .losses import Loss
from .steps import Step

if TYPE_CHECKING:
    from ..providers.ibm.iks.reads.clusters import Cluster
    from ..transport.session import Cloud

S = TypeVar("S", bound=Spec)


@dataclass(frozen=True)
class Place:
    """Where a resource is or will be. It is stored, so it holds only text."""

    # Names the object in one canonical way, whether the user gave a parent's name or its id.
    # Build it with `key()`. The ledger adds the account.
    key: str
    # What `locate` learned that later calls need, such as the cluster's id.
    facts: Mapping[str, str] = field(default_factory=dict)
    # Keys (or ids) of the objects whose deletion takes this one with it.
    within: tuple[str, ...] = ()
    # Held by the whole run: lock name to "shared" or "exclusive".
    run_locks: Mapping[str, str] = field(default_factory=dict)
    # Held for one operation, across runs and workers: one writer per load balancer.
    write_lock: str = ""


def key(*parts: object) -> str:
    """Such as `us-south/pool/<cluster id>/edge`. Escaped, so that no name can forge another."""
    return "/".join(str(part).replace("%", "%25").replace("/", "%2F") for part in parts)


def key_parts(object_key: str) -> list[str]:
    return [unquote(part) for part in object_key.split("/")]


class ParentMissing(Exception):
    """What a spec or a step depends on does not exist. Says which, and the fix.

    In an operation it fails the work only once it has lasted longer than reads can lag.
    """


def no_such_cluster(name_or_id: str) -> ParentMissing:
    return ParentMissing(
        f"there is no cluster {name_or_id!r} in this account. Check the name or id; "
        "for a cluster of the same stack, refer to it as ${RESOURCE.id}"
    )


class OneOf:
    """A live value that a stack may spell in several ways, such as a cluster's name or id."""

    def __init__(self, *spellings: Any) -> None:
        self.spellings = spellings


@dataclass(frozen=True)
class Found:
    """A live object."""

    id: str
    # Live values of the attributes that can be read back, as `Spec.model_dump(mode="json")`
    # would give them. One that is left out is compared with the last applied spec instead.
    attributes: Mapping[str, Any]
    outputs: Mapping[str, Any]  # with "id"; JSON, and never a credential
    # Attributes that something else controls now, such as an autoscaled size: never drift.
    unmanaged: frozenset[str] = frozenset()
    deleting: bool = False  # being deleted: planned as absent, and a create waits for its name
    unfinished: str = ""  # work that `apply` has left although the attributes agree, in words
    # For a set of objects: the live and the declared value of each part that differs, by name.
    unlike_parts: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Child:
    """A new resource that may go inline with its new parent.

    Where it refers to the parent or to another child, the value is `@` and that one's address.
    """

    address: str
    kind: str
    spec: Spec


@dataclass
class StepContext(Generic[S]):
    """One resource, as an operation or the planner sees it."""

    cloud: "Cloud"
    spec: S
    place: Place
    stack: str = ""
    address: str = ""
    resource_group_id: str | None = None  # the stack's, for a spec that names none
    # create, adopt, update, replace (in place, without losing capacity) or delete.
    # A create that was cut short is planned as a create again.
    action: str = "read"
    # The attributes to bring about. For a create: all that are declared.
    changes: frozenset[str] = frozenset()
    previous: S | None = None  # the last applied spec
    # The objects that this resource owns: id by key. Kept current by the engine.
    objects: dict[str, str] = field(default_factory=dict)
    # Saved after every attempt, for later steps of this operation. JSON, and never a credential.
    # Its keys are a stored format, so read it through a `TypedDict`: `memo: MyMemo = context.memo`.
    memo: Any = field(default_factory=dict)
    children: tuple[Child, ...] = ()
    adopt: bool = False  # the stack allows taking over what someone else made
    # For a delete of an `add_before_remove` kind: the keys of those that this run added first.
    successors: tuple[str, ...] = ()

    @property
    def id(self) -> str | None:
        """The id of the object that we own, once it is known."""
        return self.objects.get(self.place.key) or None


class Kind(ABC, Generic[S]):
    """Stateless. Its docstring is its text in the reference pages."""

    name: ClassVar[str]
    spec: type[S]
    # Output name to description. A reference may name these and the attributes.
    outputs: ClassVar[Mapping[str, str]]
    # True for what the cloud makes by itself and a stack only configures, such as an ALB:
    # finding it is expected, and needs no `adopt: true`.
    preexists: ClassVar[bool] = False
    # True for a set of objects with no name of its own, such as manifests. Its place's key is
    # never claimed; each step claims its own.
    grouped: ClassVar[bool] = False
    # Attributes that name a parent which may create this resource inline, outermost first.
    carried_by: ClassVar[tuple[str, ...]] = ()
    # Kinds that this one can create inline; they arrive as `StepContext.children`.
    carries: ClassVar[frozenset[str]] = frozenset()
    # True when removed ones must outlive the arrival of new ones, such as pool members.
    add_before_remove: ClassVar[bool] = False
    # Attributes whose referent the cloud will not delete while this resource names it.
    pins: ClassVar[frozenset[str]] = frozenset()
    # Kinds that `follows` is asked about.
    may_follow: ClassVar[frozenset[str]] = frozenset()
    # The attribute that names the cluster that it is in, if it has one. `locate` gets the id there.
    cluster_attribute: ClassVar[str] = "cluster"

    @abstractmethod
    def locate(self, cloud: "Cloud", spec: S, resource_group_id: str | None) -> Place:
        """May read, to turn a parent's name into its id. Raises `ParentMissing`."""

    @abstractmethod
    def read(self, context: StepContext[S]) -> Found | None:
        """The object with `context.id` if that exists, or else whatever holds its name.

        None only when it is certainly absent, as shown by a list that succeeded.
        """

    @abstractmethod
    def apply(self, context: StepContext[S]) -> Iterator[Step]:
        """Create it if the action is `create`, bring about `context.changes`, wait until usable.

        Afterwards the engine reads it and checks the changed attributes against the spec.
        """

    @abstractmethod
    def delete(self, context: StepContext[S]) -> Iterator[Step]:
        """Delete `context.objects`, by id, and wait until they are gone."""

    def cluster_named(self, cloud: "Cloud", known: Mapping[str, Any]) -> str:
        """The name or id of the cluster that it is in. Empty if none, or not among `known`."""
        return str(known.get(self.cluster_attribute) or "")

    def absence(self, known: Mapping[str, Any]) -> ParentMissing:
        """The error for a cluster that does not exist, or that the requester may not see."""
        return no_such_cluster(str(known[self.cluster_attribute]))

    def locks_in(
        self, cloud: "Cloud", cluster: "Cluster", known: Mapping[str, Any]
    ) -> Mapping[str, str]:
        """The run's locks for a create that cannot be located yet, though its cluster can."""
        return cluster.locks()

    def true_place(self, context: StepContext[S]) -> Place:
        """Where the object with `context.id` is. An earlier release may have keyed it wrongly."""
        return context.place

    def cedes(self, context: StepContext[S], found: Found) -> Mapping[str, Collection[str]]:
        """The keys of the objects that an attribute reaches into, by attribute.

        If other resources own all of them, those set it, and this resource leaves it alone.
        """
        return {}

    def undo(self, context: StepContext[S]) -> Iterator[Step]:
        """What a cancelled operation puts back, such as cordons. It never deletes."""
        return iter(())

    def cascade_deletes(self, context: StepContext[S]) -> Mapping[str, str]:
        """What the cloud would delete along with it, owned or not: a description by key."""
        return {}

    def losses(self, context: StepContext[S]) -> Iterable[Loss]:
        """What `context.action` would take away, as things stand. Its risk follows from this.

        A delete always loses `context.objects`; give one of those only to say more about it.
        """
        return ()

    def sizes(self, context: StepContext[S]) -> Mapping[str, int]:
        """The sizes that `context.action` sets, by object key. A later loss may be that large."""
        return {}

    def recreated_objects(self, context: StepContext[S]) -> Collection[str]:
        """The keys of the objects that `replace` deletes and makes anew, with what they hold."""
        return (context.place.key,)

    def check(self, context: StepContext[S], found: Found | None) -> None:
        """While planning `context.action`: raise `InvalidInput` if it must not be done."""
        return

    def locks(self, context: StepContext[S]) -> Mapping[str, str]:
        """The run's locks for `context.action`. A disruptive one takes its cluster exclusively."""
        return context.place.run_locks

    def write_lock(self, context: StepContext[S]) -> str:
        """The lock that the operation holds while a write of its own is under way, if any."""
        return context.place.write_lock

    def follows(self, mine: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
        """Whether this resource must wait for another that it does not refer to.

        Both are attributes as declared, with references still written as `${...}`.
        """
        return False

    def shown(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Attributes as plans and history may show them, with secret values masked."""
        return attributes
