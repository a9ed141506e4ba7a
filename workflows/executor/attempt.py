"""One try at moving an operation on: from taking its lease to the commit that releases it."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any, NoReturn

from ...ledger.leases import CLAIM_SECONDS, Lease
from ...ledger.ownership import Ownership, OwnershipChange, parse_objects, put_record
from ...ledger.states import OperationState, PauseReason, Phase, RunState
from ...ledger.store import encode
from ...ledger.transitions import operations
from ...stacks.conditions.calendar import Calendar
from ...transport.session import Client, Cloud
from ..model import pacing
from ..model.connections import Connections
from ..model.ownership_errors import owned_by_another
from ..model.plan import Operation
from ..model.progress import Intent, Progress
from ..model.record import Record
from ..model.results import Result
from .write_protocol import Write

# However long a message waited, a shared read is never older than this, in real seconds.
OLDEST_READ_SECONDS = 2.0
LEEWAY_SECONDS = 0.25
MOST_WARNINGS = 20
READ_ONLY = (
    "Moorage is read-only, so it does not record what a stack owns. To do that, unset "
    "MOORAGE_READ_ONLY, also for the worker, and ask again."
)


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
        connections: Connections,
    ) -> None:
        self.lease, self.clock, self.time_scale = lease, clock, time_scale
        self._client, self._asked_at, self._granted_at = client, asked_at, clock()
        run, stored = lease.run, lease.op
        self.operation = Operation.model_validate_json(stored.definition)
        self._connections = connections.lookup(self.operation.connections)
        self.service_connections = connections.lookup(None)  # which no request limits or shadows
        self._saved = (stored.progress, stored.intent, stored.phase)
        self.record = Record.parse(lease.record)
        self.roll_back()
        self.objects = parse_objects(lease.objects)
        self.owners = Ownership(lease.store, run.account_key)
        self.cancelled = run.state == RunState.CANCELLED
        self.halted = run.state != RunState.RUNNING or stored.state != OperationState.RUNNING
        self.lets_go = False  # of its write lock
        self._unreplicated: str | None = None  # an intent that the commit is to take back
        conditions = self.operation.conditions
        self.calendar = None if conditions is None else Calendar(conditions, run.override_until)
        self.closes_at = inf  # of its window, less the time that its write's work needs

        # When the last attempt began, if that one had to wait.
        self.parked_at = (self.progress.counted_to or 0) if self.progress.parked_for else 0
        self._count_time(run.resumed_at)
        ready_at = max(stored.ready_at, run.resumed_at)
        self.read_since(max(self.progress.fresh_after, ready_at, lease.now - OLDEST_READ_SECONDS))

    def roll_back(self) -> None:
        """Forget all that this attempt has learned since the ledger last heard from it."""
        progress, intent, phase = self._saved
        self.progress = Progress.model_validate_json(progress)
        self.write = Write(intent, phase, self.progress)
        self.ownership_changes: list[OwnershipChange] = []
        self.notes = dict(self.record.notes) if self.record else {}
        self.fields: operations.Fields = {}
        self.counters: dict[str, float] = {}
        self._events: list[dict[str, str]] = []

    @property
    def intent(self) -> Intent | None:
        return self.write.intent

    def now(self) -> float:
        """On Redis's clock, and never early: this machine's own date plays no part."""
        return self.lease.now + self.clock() - self._asked_at

    def advise_resume(self, text: str, effect: str) -> str:
        """Nobody can resume a guarded write, which ends when it stops."""
        advice = (
            ""
            if self.lease.run.target.guard
            else f" `moorage resume {self.lease.run_id}` {effect}."
        )
        return text + advice

    def read_since(self, moment: float) -> None:
        """From now on, accept only shared reads that began at or after this moment."""
        self.reads_began = min(moment, self.lease.now)
        local = self._granted_at - (self.lease.now - self.reads_began)
        self.cloud: Cloud = self._client.session(
            self.operation.region,
            local,
            region_stated=self.operation.region_stated,
            connections=self._connections,
        )
        self.cloud.moment = self.reads_began / self.time_scale
        if calendar := self.calendar:
            self.cloud.window_left = lambda: calendar.seconds_left(self.now()) / self.time_scale

    def send_by(self) -> float:
        """The last moment, on this process's clock, at which a write may leave."""
        within = pacing.send_within(self.time_scale)
        return self.clock() + min(within, self.closes_at - within - self.now())

    def seconds_since(self, moment: float) -> float:
        """In the real cloud's seconds."""
        return (self.now() - moment) / self.time_scale

    def log(self, event: str, text: str) -> None:
        self._events.append({"type": event, "operation": self.lease.number, "text": text})

    def warn(self, text: str) -> None:
        """For the run's history, and for the operation's result. A repeat is left out."""
        warnings = self.progress.warnings
        if text not in warnings and len(warnings) < MOST_WARNINGS:
            warnings.append(text)
            self.log("operation.warning", text)

    def record_intent(
        self,
        intent: Intent,
        effect: str,
        path: str,
        settle_seconds: float,
        parts: Sequence[operations.PartIntent] = (),
        name: str = "",
        by_key: bool = False,
        repeatable: bool = True,
    ) -> operations.Intended:
        """For `Write.open`. What the attempt has learned so far is stored with the intent."""
        self._keep_notes()
        progress, text = self.progress.stored(), name or intent.step
        reply = operations.intend(
            self.lease,
            intent.model_dump(exclude_defaults=True),
            effect=effect,
            path=path,
            parts=parts,
            by_key=by_key,
            looked_at=None if repeatable else self.reads_began,
            undoing=self.progress.undoing,
            send_within=pacing.send_within(self.time_scale),
            settle_seconds=settle_seconds * self.time_scale,
            stale_seconds=self.write.stale_seconds * self.time_scale,
            progress=progress,
            changes=self.ownership_changes,
            events=[
                *self._events,
                {"type": "write.intended", "operation": self.lease.number, "text": text},
            ],
        )
        if isinstance(reply, operations.Recorded):
            self._saved = (progress, reply.intent, Phase.POLL)
            if not reply.inherited:
                self.ownership_changes, self._events = [], []
        elif isinstance(reply, operations.Unreplicated) and reply.stored:
            self._saved = (progress, self.intent.stored() if self.intent else "", Phase.SUBMIT)
            self.ownership_changes, self._events, self._unreplicated = [], [], reply.stored
            self.log("write.not_taken", f"{text}: not sent, as {reply.why}")
        return reply

    def advance(self, phase: Phase, text: str) -> Result:
        """Hand over to the chain's next link."""
        self.write.phase = phase
        self._commit(text, due=self.lease.now, chained=CLAIM_SECONDS)
        return Result("done", text)

    def next_chain(self, text: str) -> Result:
        """Have a new chain started, for the next step."""
        self.write.phase = Phase.SUBMIT
        self.fields["chain"] = str(self.lease.op.chain + 1)
        self._commit(text, due=self.lease.now)
        return Result("done", text)

    def retry_at(self, text: str, until: float, leeway: float = 0) -> Result:
        self.progress.fresh_after = until - leeway
        # From now, so that an attempt during which the worker froze does not pass for a long wait.
        self.progress.parked_for = round(max(until - self.now(), 0), 3)
        self._commit(text, due=until)
        return Result("waiting", text)

    def retry_in(self, text: str, gap: float, at_least: float = 0) -> Result:
        due = pacing.on_the_beat(self.now() + at_least, gap, self.time_scale)
        # Those that fall due together get their leases a little apart, and must still share a read.
        return self.retry_at(text, due, min(max(due - self.now(), 0) / 4, LEEWAY_SECONDS))

    def suspend(self, text: str | None = None) -> Result:
        """Nothing more is due until someone wakes the operation."""
        self._commit(text)
        return Result("waiting", text or "the run is not running")

    def wait_for_window(self, opens: float, text: str) -> Result:
        """Once no other operation is at work, the run gives up its locks until then."""
        self.progress.counted_to, self.lets_go = None, self.intent is None
        self._commit(text, window={"at": opens, "text": text})
        return Result("waiting", text)

    def amend(self, text: str, locks: Mapping[str, str], digest: str | None) -> Result:
        """Store `operation` as it now is, and send the run back to the consent gate."""
        amendment = {"definition": self.operation.stored(), "locks": locks, "text": text}
        self._commit(text, amendment=amendment | ({"digest": digest} if digest else {}))
        return Result("waiting", text)

    def finish(self, state: OperationState, text: str, reason: PauseReason | None = None) -> Result:
        self.progress.counted_to = None
        self.progress.troubles = 0
        self.fields["pause_reason"] = reason or ""
        if state != self.lease.op.state:
            self.log(f"operation.{state}", text)
        self._commit(text, state=state)
        status = "done" if state == OperationState.SUCCEEDED else state.value
        return Result(status, text)  # pyright: ignore[reportArgumentType]

    def _commit(self, text: str | None, **how: Any) -> None:
        self._keep_notes()
        if self.ownership_changes and self.lease.run.target.read_only:
            self._discard(READ_ONLY)
        fields: operations.Fields = {
            **self.fields,
            "phase": self.write.phase,
            "progress": self.progress.stored(),
            "intent": self.intent.stored() if self.intent else "",
        }
        if text is not None:
            fields["detail"] = text
        owned = operations.commit(
            self.lease,
            fields,
            self._events,
            self.ownership_changes,
            self.counters,
            let_go=self.lets_go,
            builds_on=self._unreplicated,
            former_key=self.progress.former_key or None,
            stale_seconds=self.write.stale_seconds * self.time_scale,
            **how,
        )
        if owned:  # another stack claimed the object first
            self._discard(owned_by_another(*owned, self.operation.reach))

    def _keep_notes(self) -> None:
        if self.record and self.record.notes != self.notes:
            self.record = self.record.model_copy(update={"notes": dict(self.notes)})
            self.ownership_changes.append(put_record(self.operation.address, self.record.stored()))

    def _discard(self, why: str) -> NoReturn:
        """Fail, and keep nothing that this attempt learned except what became of its write."""
        write, events = self.write, [e for e in self._events if e["type"].startswith("write.")]
        self.roll_back()
        self.write.carry_over(write)
        self._events = events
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
