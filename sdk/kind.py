"""What a resource kind supplies: its attributes, and how to find, change and delete it.

The planner and the engine do the rest in the same way for every kind: comparing, ordering,
ownership, adoption, retries and the final check. Hooks that few kinds need are in `hooks.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic
from urllib.parse import unquote

from .attributes import Spec
from .checks import Check, Planned
from .hooks import (
    GroupHooks,
    LockHooks,
    NestingHooks,
    OldRecordHooks,
    OrderHooks,
    ReplacementHooks,
    RouteHooks,
)
from .hooks import S as S
from .losses import Loss
from .scope import Scope
from .sleep import SizeOf
from .steps import Step

if TYPE_CHECKING:
    from ..transport.session import Cloud


@dataclass(frozen=True)
class Place:
    """Where a resource is or will be. It is stored, so it holds only text."""

    # Names the object in one canonical way, whether the user gave a parent's name or its id.
    # Build it with `key()`. The ledger adds the account.
    key: str
    # What `locate` learned that later calls need, such as `cluster_id` for what is in one.
    facts: Mapping[str, str] = field(default_factory=dict)
    # Keys (or ids) of the objects whose deletion takes this one with it.
    within: tuple[str, ...] = ()
    # Held by the whole run: lock name to "shared" or "exclusive".
    run_locks: Mapping[str, str] = field(default_factory=dict)
    # Held while one write is under way, for an object that takes only one write at a time.
    write_lock: str = ""


def key(*parts: object) -> str:
    """An object key, such as `us-south/cluster/shop`. Escaped, so no name can forge another."""
    return "/".join(str(part).replace("%", "%25").replace("/", "%2F") for part in parts)


def key_parts(object_key: str) -> list[str]:
    return [unquote(part) for part in object_key.split("/")]


class ParentMissing(Exception):
    """What a spec or a step depends on does not exist. Says which, and the fix.

    In an operation it fails the work only once it has lasted longer than reads can lag.
    """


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
    # By attribute: the sizes that a sleep may have changed, which are then no drift.
    sizes: Mapping[str, SizeOf] = field(default_factory=dict)
    # For a set of objects: the id of each that exists, by its key.
    members: Mapping[str, str] = field(default_factory=dict)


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
    # Text by object key, for what a later run must know and the cloud cannot tell it. Steps may
    # change it. It is saved as the memo is, and lasts as long as the resource.
    notes: dict[str, str] = field(default_factory=dict)
    # Shows something that stops nothing: with the plan while planning, or else with the result.
    warn: Callable[[str], None] = lambda _: None
    never_ready: bool = False  # a `replace` that must also wait as the unfinished create would
    children: tuple[Child, ...] = ()
    adopt: bool = False  # the stack allows taking over what someone else made
    # For a delete of an `add_before_remove` kind: the keys of those that this run added first.
    successors: tuple[str, ...] = ()
    # The same on every attempt and worker, and no other operation's. Put it in what a step makes,
    # and `find` can know it again. Empty while planning.
    operation_id: str = ""

    @property
    def id(self) -> str | None:
        """The id of the object that we own, once it is known."""
        return self.objects.get(self.place.key) or None


class Kind(
    OrderHooks,
    NestingHooks[S],
    ReplacementHooks[S],
    LockHooks[S],
    GroupHooks,
    RouteHooks[S],
    OldRecordHooks[S],
    ABC,
):
    """A kind has four methods. `locate` gives an object's identity, `scope` says which limited
    tokens may use it, and `losses` gives the risk of a change.

    It is stateless. A subclass's docstring is its text in the reference pages.
    """

    name: ClassVar[str]
    spec: type[S]
    # Output name to description. A reference may name these and the attributes.
    outputs: ClassVar[Mapping[str, str]]
    # None closes it to tokens that are limited to some stacks or clusters.
    scope: ClassVar[Scope | None] = None
    # True for what the cloud makes by itself and a stack only configures. Finding it is then
    # expected, and needs no `adopt: true`.
    preexists: ClassVar[bool] = False
    # True for a set of objects with no name of its own, such as manifests. Its place's key is
    # never claimed; each step claims its own.
    grouped: ClassVar[bool] = False
    # The type of the connection that its field `connection` names, if it has one.
    connection_type: ClassVar[str] = ""
    # Raise it, and extend `migrate`, when stored attributes would no longer fit `spec`. Workers
    # with an earlier version then leave its runs to the others.
    version: ClassVar[int] = 1

    @abstractmethod
    def locate(self, cloud: "Cloud", spec: S) -> Place:
        """One object must get one key, however the stack spells it.

        May read, to turn a parent's name into its id. Raises `ParentMissing`.
        """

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

    def losses(self, context: StepContext[S]) -> Iterable[Loss]:
        """What `context.action` would take away, as things stand. Its risk follows from this.

        A delete always loses `context.objects`; give one of those only to say more about it.
        """
        return ()

    def check(self, context: StepContext[S], found: Found | None) -> None:
        """While planning `context.action`: raise `InvalidInput` if it must not be done."""
        return

    def checks(self, planned: Planned) -> Iterable[Check]:
        """What the plan should ask beforehand, where a failed read must stop nothing."""
        return ()

    def migrate(self, version: int, attributes: dict[str, Any]) -> dict[str, Any]:
        """Attributes that were stored at `version`, as the next version spells them.

        Only declared ones are there. An unfinished run has them as its stack wrote them, so a
        number may be text, and any value a `${reference}`.
        """
        return attributes

    def shown(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Attributes as plans and history may show them, with secret values masked."""
        return attributes
