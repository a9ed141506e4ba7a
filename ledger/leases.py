"""A worker's side of the ledger: finding what is due, and leasing it."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from .keys import FORMAT
from .store import Store
from .target import Target

# How long the operations of a frozen or cut-off worker stand still. See also `Presence`.
LEASE_SECONDS = 10.0
HEARTBEAT_SECONDS = LEASE_SECONDS / 4
# How long a published message may take to arrive before it is published again.
CLAIM_SECONDS = 10.0
PLAN = "plan"  # the operation number, and the phase, of a run's planning


@dataclass(frozen=True)
class Due:
    run: str
    op: str
    phase: str
    label: str
    chain: str = "0"  # counts the chains of an operation that makes several writes


@dataclass(frozen=True)
class Claim:
    due: list[Due]
    seconds_to_next: float | None


@dataclass(frozen=True)
class WorkerInfo:
    """A worker in one lane. One that serves several accounts has one of these for each."""

    name: str
    lane: str
    queue: str
    cloud_label: str
    problem: str = ""  # why it has no account, such as a key that the cloud rejects


class LeasedRun(NamedTuple):
    state: str  # a `RunState`, or one that only a newer release knows
    target: Target
    account_key: str  # what its ownership and locks are kept under
    operations: int
    dry_run: bool
    planned: bool  # it has started, so its plan is fixed
    resumed_at: float
    restored_at: str  # empty unless it came out of a backup; text, since it also names that restore
    action: str = ""
    override_until: float = 0  # its window and freezes are lifted until then

    @classmethod
    def of(cls, stored: dict[str, str]) -> "LeasedRun":
        return cls(
            stored["state"],
            Target.of_lane(stored["lane"]),
            stored["estate"],
            int(stored.get("operations", 0)),
            "dry_run" in stored,
            "planned" in stored,
            float(stored.get("resumed_at", 0)),
            stored.get("restored_at", ""),
            stored.get("action", ""),
            float(stored.get("override_until", 0)),
        )


class StoredOperation(NamedTuple):
    """A run's planning is leased as an operation too, and has few of these."""

    phase: str = ""  # a `Phase`
    state: str = ""  # an `OperationState`
    resource: str = ""
    address: str = ""
    definition: str = ""
    progress: str = "{}"
    intent: str = ""
    detail: str = ""
    chain: int = 0
    ready_at: float = 0  # when the last operation that it depends on succeeded
    started_at: float = 0
    ended_at: float = 0
    crashes: int = 0  # how many workers in a row have died with its lease
    failures: int = 0  # how many plans in a row have ended in a failed read
    write_lock: str = ""
    assume: str = ""  # a person's verdict on its open write: `done` or `not-done`
    vouched_for: str = ""  # the restore since which a person has let it delete by name
    left: str = ""  # what it left behind when it was cancelled
    values: str = ""  # see `transitions.operations.Fields`
    learned: str = "{}"
    run: str = ""  # in a rollout: the child that does this operation's work
    orders: str = "[]"  # in a rollout's planning: the skips and retries that people have asked for

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "StoredOperation":
        types = cls.__annotations__  # each is str, int or float, and so parses its own text
        return cls(**{name: types[name](text) for name, text in stored.items() if name in types})


@dataclass(frozen=True, eq=False)
class Lease:
    """The right to move one operation, and the ledger as it stood when that was granted."""

    store: Store
    run_id: str
    number: str
    token: int  # rises with each lease, so the ledger can refuse one that has been replaced
    now: float
    run: LeasedRun
    op: StoredOperation
    record: str | None
    objects: str | None

    def call(self, script: str, **arguments: Any) -> dict[str, Any]:
        """For `transitions/` only. Raises `Fenced` if the lease has passed to another worker."""
        return self.store.call(
            script, run=self.run_id, op=self.number, token=self.token, **arguments
        )


class Leases:
    """The leases of one worker."""

    def __init__(
        self,
        store: Store,
        worker: str,
        rng: random.Random | None = None,
        has: Mapping[str, int] | None = None,
    ) -> None:
        """With `has`, it claims only the runs whose needs those meet. See `needs.py`."""
        self.store, self.has = store, has
        self.worker = worker
        self._rng = rng or random.Random()
        self._held: set[Lease] = set()

    def claim(
        self, lanes: Sequence[str], threads: int, polls_per_thread: int = 1, kept_free: int = 0
    ) -> Claim:
        room = {"threads": threads, "polls": polls_per_thread, "kept_free": kept_free}
        reply = self.store.call("claim", lanes=lanes, seconds=CLAIM_SECONDS, has=self.has, **room)
        return Claim([Due(**due) for due in reply["claimed"]], reply.get("wait"))

    @contextmanager
    def take(self, run: str, op: str, phase: str) -> Iterator[Lease | str | None]:
        """The lease; or the operation's phase, if it is another; or None if there is no work."""
        reply = self.store.call(
            "lease",
            run=run,
            op=op,
            phase=phase,
            worker=self.worker,
            seconds=LEASE_SECONDS,
            jitter=self._rng.random(),
        )
        if "op" not in reply:
            yield reply.get("phase")
            return
        lease = Lease(
            self.store,
            run,
            op,
            token=reply["op"]["token"],
            now=reply["now"],
            run=LeasedRun.of(reply["run"]),
            op=StoredOperation.of(reply["op"]),
            record=reply.get("record"),
            objects=reply.get("objects"),
        )
        self._held.add(lease)
        try:
            yield lease
        finally:
            self._held.discard(lease)

    def heartbeat(
        self, info: WorkerInfo, *others: WorkerInfo, configured: Iterable[str] = ()
    ) -> None:
        """`configured` are the accounts in this worker's file, with or without their keys."""
        held: Iterable[Lease] = self._held.copy()
        self.store.call(
            "heartbeat",
            entries=[asdict(each) for each in (info, *others)],
            configured=list(configured),
            format=FORMAT,
            has=self.has,
            seconds=LEASE_SECONDS,
            leases=[{"run": each.run_id, "op": each.number, "token": each.token} for each in held],
        )

    def sign_off(self, info: WorkerInfo, unstarted: Iterable[tuple[str, str]]) -> None:
        claimed = [{"run": run, "op": op} for run, op in unstarted]
        self.store.call("give_back", worker=info.name, queue=info.queue, claimed=claimed)
