"""One worker's turn at one operation: from taking its lease to the commit that releases it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from ...ledger.leases import CLAIM_SECONDS, Lease
from ...ledger.ownership import Ownership, OwnershipChange, parse_objects
from ...ledger.store import encode
from ...transport.session import Client, Cloud
from ..model import pacing
from ..model.ownership_errors import owned_by_another
from ..model.plan import Operation, Record
from ..model.progress import Intent, Progress

# However long a message waited, a shared read is never older than this, in real seconds.
OLDEST_READ_SECONDS = 2.0
READ_ONLY = (
    "Moorage is read-only, so it does not record what a stack owns. To do that, unset "
    "MOORAGE_READ_ONLY, also for the worker, and ask again."
)


@dataclass(frozen=True)
class Result:
    """How a link of the chain ended. Only `done` lets the next link run."""

    status: Literal["done", "waiting", "failed", "paused", "cancelled", "skipped"]
    text: str = ""


class OperationFailed(Exception):
    """Ends the operation as failed. The text names the cause and the next step."""


class Attempt:
    def __init__(
        self,
        lease: Lease,
        client: Client,
        clock: Callable[[], float],
        asked_at: float,
        time_scale: float,
    ) -> None:
        self.lease, self.clock, self.time_scale = lease, clock, time_scale
        self._client, self._asked_at, self._granted_at = client, asked_at, clock()
        stored = lease.op
        self.operation = Operation.model_validate_json(stored["definition"])
        self._saved = (stored.get("progress", "{}"), stored.get("intent"), stored["phase"])
        self.roll_back()
        self.record = Record.parse(lease.record)
        self.objects = parse_objects(lease.objects)
        self.owners = Ownership(lease.store, lease.run["estate"])
        self.cancelled = lease.run["state"] == "cancelled"
        self.halted = lease.run["state"] != "running" or stored["state"] != "running"
        self.lets_go = False  # of its write lock

        self.resumed_at = resumed_at = float(lease.run["resumed_at"])
        self._count_time(resumed_at)
        ready_at = max(float(stored.get("ready_at", 0)), resumed_at)
        self.read_since(max(self.progress.fresh_after, ready_at, lease.now - OLDEST_READ_SECONDS))

    def roll_back(self) -> None:
        """Forget all that this attempt has learned since the ledger last heard from it."""
        progress, intent, phase = self._saved
        self.progress = Progress.model_validate_json(progress)
        self.intent = Intent.model_validate_json(intent) if intent else None
        self.phase: str = phase
        self.ownership_changes: list[OwnershipChange] = []
        self.fields: dict[str, str] = {}
        self.counters: dict[str, float] = {}
        self._events: list[dict[str, str]] = []

    def now(self) -> float:
        """On Redis's clock, and never early: this machine's own date plays no part."""
        return self.lease.now + self.clock() - self._asked_at

    def read_since(self, moment: float) -> None:
        self.reads_began = min(moment, self.lease.now)
        local = self._granted_at - (self.lease.now - self.reads_began)
        self.cloud: Cloud = self._client.session(
            self.operation.region, local, region_stated=self.operation.region_stated
        )

    def seconds_since(self, moment: float) -> float:
        """In the real cloud's seconds."""
        return (self.now() - moment) / self.time_scale

    def log(self, event: str, text: str) -> None:
        self._events.append({"type": event, "operation": self.lease.number, "text": text})

    def record_intent(self, intent: Intent, effect: str, path: str = "") -> dict[str, Any]:
        progress = self.progress.stored()
        reply = self.lease.call(
            "intend",
            intent=intent.model_dump(exclude_defaults=True),
            effect=effect,
            path=path,
            undoing=self.progress.undoing,
            send_within=pacing.send_within(self.time_scale),
            settle_seconds=pacing.SETTLE_SECONDS * self.time_scale,
            progress=progress,
            changes=self.ownership_changes,
            events=[
                *self._events,
                {"type": "write.intended", "operation": self.lease.number, "text": intent.step},
            ],
        )
        if "intent" in reply:
            self.ownership_changes, self._events = [], []
        if recorded := reply.get("intent") or reply.get("inherited"):
            self._saved = (progress, recorded, "poll")
        return reply

    def advance(self, phase: str, text: str) -> Result:
        """Hand over to the chain's next link."""
        self.phase = phase
        self._commit(text, due=self.lease.now, chained=CLAIM_SECONDS)
        return Result("done", text)

    def next_chain(self, text: str) -> Result:
        self.phase = "submit"
        self.fields["chain"] = str(int(self.lease.op.get("chain", 0)) + 1)
        self._commit(text, due=self.lease.now)
        return Result("done", text)

    def retry_at(self, text: str, until: float) -> Result:
        self.progress.fresh_after = until
        # From now, so that an attempt during which the worker froze does not pass for a long wait.
        self.progress.parked_for = round(max(until - self.now(), 0), 3)
        self._commit(text, due=until)
        return Result("waiting", text)

    def retry_in(self, text: str, gap: float, at_least: float = 0) -> Result:
        due = pacing.on_the_beat(self.now() + at_least, gap, self.time_scale)
        return self.retry_at(text, due)

    def suspend(self, text: str | None = None) -> Result:
        """Nothing more is due until someone wakes the operation."""
        self._commit(text)
        return Result("waiting", text or "the run is not running")

    def amend(self, text: str, locks: Mapping[str, str], digest: str | None) -> Result:
        """Store `operation` as it now is, and send the run back to the consent gate."""
        amendment = {"definition": self.operation.stored(), "locks": locks, "text": text}
        self._commit(text, amendment=amendment | ({"digest": digest} if digest else {}))
        return Result("waiting", text)

    def finish(self, state: str, text: str, pause_reason: str = "") -> Result:
        self.progress.counted_to = None
        self.progress.troubles = 0
        self.fields |= {"pause_reason": pause_reason}
        if state != self.lease.op["state"]:
            self.log(f"operation.{state}", text)
        self._commit(text, state=state)
        status = "done" if state == "succeeded" else state
        return Result(status, text)  # pyright: ignore[reportArgumentType]

    def _commit(self, text: str | None, **how: Any) -> None:
        if self.ownership_changes and self.lease.target.read_only:
            self._discard(READ_ONLY)
        fields = self.fields | {
            "phase": self.phase,
            "progress": self.progress.stored(),
            "intent": self.intent.stored() if self.intent else "",
        }
        if text is not None:
            fields["detail"] = text
        reply = self.lease.call(
            "commit",
            fields=fields,
            changes=self.ownership_changes,
            events=self._events,
            counters=self.counters,
            let_go=self.lets_go,
            former_key=self.progress.former_key or None,
            stale_seconds=pacing.STALE_SECONDS * self.time_scale,
            **how,
        )
        if reply:
            # Another stack claimed the object first.
            whose = (reply["stack"], reply["address"], self.operation.reach)
            self._discard(owned_by_another(reply["key"], *whose))

    def _discard(self, why: str) -> NoReturn:
        """What this attempt did must not be kept, but for what became of its write."""
        intent, writes = self.intent, [e for e in self._events if e["type"].startswith("write.")]
        self.roll_back()
        self.intent, self.phase, self._events = intent, "submit", writes
        raise OperationFailed(why)

    def keep_outputs(self, values: dict[str, Any]) -> None:
        self.fields["values"] = encode(values)

    def _count_time(self, resumed_at: float) -> None:
        progress = self.progress
        if progress.counted_to is not None and (progress.undoing or not self.halted):
            passed = max(self.lease.now - max(progress.counted_to, resumed_at), 0)
            # Waiting for a worker, or for a dead one's lease to end, is no fault of the cloud's.
            passed = min(passed, progress.parked_for + pacing.longest_attempt(self.time_scale))
            progress.spent += passed / self.time_scale
            progress.step_spent += passed / self.time_scale
        progress.counted_to, progress.parked_for = self.lease.now, 0


def unexpected(error: Exception) -> str:
    """Without the error's own text, which may quote a secret."""
    return (
        f"Moorage did not expect this, perhaps from an unusual answer: {type(error).__name__}. "
        "The worker's log has the details; please report it."
    )
