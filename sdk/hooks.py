"""The hooks that few kinds need, by topic. `Kind` inherits them all, and each does nothing until
a kind overrides it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from .attributes import Spec
from .losses import ReplacementWords

if TYPE_CHECKING:
    from ..transport.session import Cloud
    from .kind import Found, Place, StepContext
    from .steps import Step

S = TypeVar("S", bound=Spec)


class OrderHooks:
    """For a kind whose operations need an order that references alone do not give."""

    # True when removed ones must outlive the arrival of new ones, as a load balancer's members do.
    add_before_remove: ClassVar[bool] = False
    # Attributes that name an object which the cloud will not delete while this resource uses it.
    blocks_delete_of: ClassVar[frozenset[str]] = frozenset()
    # The kinds that `runs_after` is asked about.
    may_run_after: ClassVar[frozenset[str]] = frozenset()

    def runs_after(self, mine: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
        """Whether this resource must wait for another that it does not refer to.

        Both are attributes as declared, with references still written as `${...}`.
        """
        return False

    def lies_in(self, mine: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
        """Whether the cloud will not delete that one of `may_run_after` while this object exists.

        Here and below, both are attributes and outputs, with None for what is not known yet.
        """
        return False

    # For an object that is known by its content, the attributes that make its key. When entries
    # of a list shift or swap, each object goes to the resource that now describes it.
    known_by: ClassVar[frozenset[str]] = frozenset()
    # For an object that is known by a name which can change: that attribute.
    renamed_by: ClassVar[str] = ""
    # The kinds that `in_the_way` is asked about. Each has one of the two settings above.
    may_be_in_the_way_of: ClassVar[frozenset[str]] = frozenset()

    def in_the_way(
        self, mine: Mapping[str, Any], other: Mapping[str, Any]
    ) -> Mapping[str, Any] | None:
        """None, unless this object, as it is now, keeps another from becoming what it is to be.

        Then the values, if there are any, with which it can stand aside until its own turn.
        """
        return None

    def changed_with(self, spec: Spec, other: Mapping[str, Any]) -> Collection[str]:
        """The attributes to bring about again, when what it refers to takes these new values."""
        return ()


@dataclass(frozen=True)
class Sibling:
    """One of the stack's resources inside a parent."""

    address: str
    held: tuple[str, ...]  # the keys of its present objects
    spec: Spec | None = None  # if it is new or changes
    leaving: bool = False


class NestingHooks(Generic[S]):
    """For a kind whose objects contain other objects, or are made as part of another."""

    # Kinds that this one can create in its own create call. They arrive as `StepContext.children`.
    inline_children: ClassVar[frozenset[str]] = frozenset()
    # Attributes that name a parent which may create this resource in that way, outermost first.
    inline_parents: ClassVar[tuple[str, ...]] = ()
    # Kinds whose objects inside this one it can all set in one call, which makes each anew.
    joint_children: ClassVar[frozenset[str]] = frozenset()

    def joint_change(self, context: StepContext[S], children: Sequence[Sibling]) -> dict[str, Any]:
        """The memo with which its update makes that call. Empty if single calls serve as well."""
        return {}

    def cascade_deletes(self, context: StepContext[S]) -> Mapping[str, str]:
        """What the cloud would delete along with it, owned or not: a description by object key."""
        return {}

    def declared_objects(self, place: Place, attributes: Mapping[str, Any]) -> Collection[str]:
        """For a `grouped` kind: every key that its objects could have in this place.

        It makes no call, and some values may not be known yet. An owned object that only another
        resource of the stack declares is handed to that one, and not deleted.
        """
        return ()

    def describe_object(self, object_key: str) -> str:
        """For a `grouped` kind: one of its objects, as people know it."""
        return object_key

    def overlaps(self, context: StepContext[S], found: Found) -> Mapping[str, Collection[str]]:
        """By attribute, the keys of the objects that it sets but that can be declared separately.

        If other resources own all of those objects, this resource leaves the attribute alone.
        """
        return {}


class ReplacementHooks(Generic[S]):
    """For a kind that is resized, or that has an attribute declared with `Change.ROLL`."""

    replacement_words: ClassVar[ReplacementWords] = ReplacementWords()

    def needs_roll(self, spec: S, found: Found, changes: Collection[str]) -> bool:
        """Whether these particular values make a `replace` of what is usually done in place."""
        return False

    def recreated_objects(self, context: StepContext[S]) -> Collection[str]:
        """The keys of the objects that `replace` deletes and makes anew, with what they hold."""
        return (context.place.key,)

    def sizes(self, context: StepContext[S]) -> Mapping[str, int]:
        """The sizes that `context.action` sets, by object key. A later loss may be that large."""
        return {}

    def undo(self, context: StepContext[S]) -> Iterator[Step]:
        """What a cancelled operation puts back, such as cordons. It never deletes."""
        return iter(())


class LockHooks(Generic[S]):
    """For a kind whose locks depend on what an operation does, and not only on its place."""

    def locks(self, context: StepContext[S]) -> Mapping[str, str]:
        """The run's locks for `context.action`. A disruptive one takes its cluster exclusively."""
        return context.place.run_locks

    def write_lock(self, context: StepContext[S]) -> str:
        """The lock that the operation holds while a write of its own is under way, if any."""
        return context.place.write_lock


class GroupHooks:
    """For a cloud that files objects in groups, which a stack names with `resource_group`."""

    group_noun: ClassVar[str] = "group"
    # The attributes under which `read` gives the id of an object's group.
    group_attributes: ClassVar[frozenset[str]] = frozenset()

    def group_id(self, cloud: Cloud, name: str) -> str | None:
        """The id of the group with this name. Each `StepContext` is given it."""
        return None


class RouteHooks(Generic[S]):
    """For a kind with a `connection_type`, whose objects several connections may lead to."""

    # The attributes that say how an object is reached, and not what it is.
    route_attributes: ClassVar[frozenset[str]] = frozenset({"connection"})

    def rerouted(self, context: StepContext[S], place: Place) -> Place | None:
        """Where the recorded resource is, if the newly located `place` is the same. Else None."""
        return place if place.key == context.place.key else None


class OldRecordHooks(Generic[S]):
    """For a kind whose object keys an earlier release built in another way."""

    def true_place(self, context: StepContext[S]) -> Place:
        """Where the object with `context.id` is, whatever its record says."""
        return context.place
