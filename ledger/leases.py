"""A worker's side of the ledger: what is due, and the fenced transitions made under a lease."""

import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from .store import Store
from .target import Target

# With the waking loop's interval, this bounds how long a dead worker's operations stand still.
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
    problem: str = ""  # why it has no account, such as a key that IAM rejects


@dataclass(frozen=True, eq=False)
class Lease:
    """The right to move one operation, and the ledger as it stood when that was granted."""

    store: Store
    run_id: str
    number: str
    token: int
    now: float
    run: dict[str, str]
    op: dict[str, Any]
    record: str | None
    objects: str | None

    @property
    def target(self) -> Target:
        return Target.of_lane(self.run["lane"])

    def call(self, script: str, **arguments: Any) -> dict[str, Any]:
        """Raises `Fenced` if the lease has passed to someone else."""
        return self.store.call(
            script, run=self.run_id, op=self.number, token=self.token, **arguments
        )


class Leases:
    """The leases of one worker."""

    def __init__(self, store: Store, worker: str, rng: random.Random | None = None) -> None:
        self.store = store
        self.worker = worker
        self._rng = rng or random.Random()
        self._held: set[Lease] = set()

    def claim(
        self, lanes: Sequence[str], threads: int, polls_per_thread: int = 1, kept_free: int = 0
    ) -> Claim:
        room = {"threads": threads, "polls": polls_per_thread, "kept_free": kept_free}
        reply = self.store.call("claim", lanes=lanes, seconds=CLAIM_SECONDS, **room)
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
            run=reply["run"],
            op=reply["op"],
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
            seconds=LEASE_SECONDS,
            leases=[{"run": each.run_id, "op": each.number, "token": each.token} for each in held],
        )

    def sign_off(self, info: WorkerInfo, unstarted: Iterable[tuple[str, str]]) -> None:
        claimed = [{"run": run, "op": op} for run, op in unstarted]
        self.store.call("give_back", worker=info.name, queue=info.queue, claimed=claimed)
