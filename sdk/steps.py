"""The vocabulary in which kinds and actions describe their work.

An operation is a series of steps, each around at most one write. A step reads the cloud and says
what to do; the engine owns sending, time, retries and the ledger. It rebuilds the series from the
context on every attempt and takes the first step that is not done, so:

- the code that yields steps makes no calls, and yields the same ids for the same memo;
- it may use what earlier steps put in the memo, because it is advanced lazily;
- `look` and `progress` may run any number of times, on any worker.

The memo is the one thing that `look`, `progress` and `classify` may change. It is saved just
before a write is sent, and when the attempt ends; a worker that dies loses any later entries,
and the step runs again. Its keys are a stored format, so declare them in a `TypedDict`.

A read that fails raises `CallFailed`. Let it through: the engine tries again later.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import Any

from ..transport.calls import Answer, Call, Outcome
from .losses import Loss


@dataclass(frozen=True)
class Send:
    """The write's effect is not there, and this call would bring it about.

    `note` is stored with the intent and given to later looks, such as the ids that exist now
    for a call that returns none. It must be JSON.
    """

    call: Call
    note: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Seen:
    """The write's effect is there, whoever caused it.

    A create gives the object's `id`. It sets `mismatch` when the object is unlike what the call
    asked for, which shows that it is someone else's. `children` holds the key of each child
    that went inline, by address.
    """

    id: str = ""
    mismatch: str = ""
    children: Mapping[str, str] = field(default_factory=dict)
    # For a `joint_change`, with the parent's `id`: the address of each child it made, by key.
    renewed: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Waiting:
    """Not yet. From a look: neither send nor conclude anything. Says what for, in few words."""

    text: str


@dataclass(frozen=True)
class Ready:
    text: str = ""


@dataclass(frozen=True)
class Broken:
    """Waiting will not help. Says what is wrong and what to do; `resume` asks again."""

    text: str
    # From a look after a write: the service says that it came to nothing, so `resume` sends again.
    no_effect: bool = False


@dataclass(frozen=True)
class Sent:
    """What a look is told about a write that went out and whose effect has not been seen yet."""

    note: Mapping[str, Any]
    accepted: bool = False  # the cloud answered 2xx; otherwise the outcome is unknown


Look = Send | Seen | Waiting | Broken
LookFunction = Callable[[Sent | None], Look]
Readiness = Ready | Waiting | Broken


class Effect(StrEnum):
    # The key becomes ours. What is there before our write is foreign, and is refused.
    CREATE = "create"
    CHANGE = "change"
    # Once ready, the key is given up, with the keys of everything within the object.
    DELETE = "delete"


@dataclass(frozen=True)
class Disruption:
    """Writes that are best not interrupted, such as one node's cordon, evictions and replacement.

    The first is sent only if the run's window has `seconds` left and its health checks pass.
    """

    name: str  # the same for all of them
    seconds: float  # how long it usually takes
    # `Waiting` while earlier work is under way. The run keeps its locks until that has ended.
    in_flight: Callable[[], Readiness | None] | None = None


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str  # shown to people: "create pool edge"
    # Unique in its operation, and stored: a run in flight finds its place by it. It is the name
    # unless given, so whoever rewords a released step must give its former name here.
    id: str = ""

    # Runs before the write (with None), and after it (with `Sent`) until it answers `Seen`.
    # It must answer `Seen` as soon as the write shows, without waiting for readiness: a `Send`
    # at the end of the settle window means that the write was lost. None: a step that only waits.
    look: LookFunction | None = None
    # Runs once the effect is seen, until the result is usable. None: seen is enough.
    progress: Callable[[], Readiness] | None = None

    key: str = ""  # the object key of what is written to; default: the context's own
    effect: Effect = Effect.CHANGE
    # What the write would take away now. It is sent only if that was agreed to. Default: the
    # object itself for `Effect.DELETE`, and otherwise nothing.
    losses: Callable[[], Iterable[Loss]] | None = None
    # For a create: keys whose deletion takes this object along, beyond `Place.within`.
    within: tuple[str, ...] = ()
    # False when a second call could take effect twice. A lost one then pauses for a person.
    repeatable: bool = True
    # True when every run would make this call under this `key`. If it is not repeatable, it then
    # waits only for that key's earlier writes to show, and not for whatever came before its run.
    only_under_key: bool = False
    # True when sending again is always harmless and is the only way to learn the outcome or to
    # make headway (a server-side apply, an eviction): no settle window is waited for.
    idempotent: bool = False
    # True when nothing shows the write once its result is reached, as with a reboot. A run that
    # comes out of a backup then asks a person before it sends it.
    leaves_no_trace: bool = False
    # False when a read always shows every finished write, so that absence is believed at once.
    reads_lag: bool = True
    # Steps that are carried out concurrently, in place of `look`. See `series.together`.
    parts: "Callable[[], Sequence[Step]] | None" = None
    # For a create: the new object's id, from the body of a 2xx answer. None if it has none.
    id_from: Callable[[Any], str | None] | None = None
    # Overrides the class of an answer that this API uses in its own way. None keeps it.
    classify: Callable[[Answer], Outcome | None] | None = None
    # What to add to the error when the write is refused, if the step knows better than most. A
    # part of a batch is also asked when its write is not taken.
    advise: Callable[[Answer], str] | None = None

    # False for a write that only puts things right, which no window or health check holds back.
    disrupts: bool = True
    disruption: Disruption | None = None  # what it is part of; by default it stands alone
    # For a step that only waits: for this much time in which the run's health checks pass.
    soak_seconds: float = 0

    typical_seconds: float = 30  # how long the wait usually takes; poll gaps follow it
    timeout_seconds: float = 90 * 60  # then the run pauses; a resource's `timeout` overrides it
    # Readings within this long after the write do not count as ready, for a cloud that still
    # shows the old healthy state just after a call.
    quiet_seconds: float = 0

    def __post_init__(self) -> None:
        if not self.id:
            object.__setattr__(self, "id", self.name)

    def renamed(self, prefix: str = "", suffix: str = "") -> "Step":
        """The same work as another step of the series."""
        return replace(self, name=prefix + self.name + suffix, id=prefix + self.id + suffix)

    def around_look(self, wrapper: Callable[[LookFunction, Sent | None], Look]) -> "Step":
        """This step with `wrapper` as its look. It is given the former look, to call or not."""
        assert self.look, f"step {self.name} only waits"
        return replace(self, look=partial(wrapper, self.look))

    def after_progress(self, review: Callable[[Readiness], Readiness]) -> "Step":
        """This step with each answer of its `progress` passed through `review`."""
        return replace(self, progress=lambda: review(self.readiness()))

    def readiness(self) -> Readiness:
        """What `progress` answers now. A step without one has nothing to wait for."""
        return self.progress() if self.progress else Ready()
