"""A guarded write as an operation of the engine. It has one step."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn, TypedDict
from urllib.parse import quote

from ...ledger.ownership import parse_objects
from ...providers.ibm.guard.routes import APIS
from ...providers.ibm.guard.subjects import Create
from ...sdk.kind import StepContext
from ...sdk.steps import Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ...service.guard.handovers import Handovers
from ...service.guard.protection import refusal_to_delete
from ...service.guard.receipts import Terms, receipt_of
from ...transport.calls import Answer, Call, Outcome
from ...workflows.executor.attempt import Attempt, OperationFailed
from ...workflows.executor.driver import OperationDriver
from ...workflows.model import pacing
from ...workflows.model.ownership_errors import owned_by_another
from ...workflows.model.record import Record
from .callers import RUN_HEADER
from .held_write import HeldWrite, Try
from .messages import Reply
from .young import Young

CALLER_GONE = "Its caller has gone, so nothing more was sent."
# A load balancer can read `active` for this long after it has taken a change.
QUIET_SECONDS = 30
# The longest that a call is taken to be on its way, in the real cloud's seconds.
IN_FLIGHT_SECONDS = 150


class GuardMemo(TypedDict, total=False):
    shows_by: float  # when an earlier create of the same name can no longer be hidden
    foreign: bool  # the object exists and is not ours to hand over, so the cloud is to refuse it
    was_busy: bool  # the load balancer has shown that it is working on this write


class GuardDriver(OperationDriver):
    def __init__(
        self, attempt: Attempt, write: HeldWrite, tried: Try, handovers: Handovers, young: Young
    ) -> None:
        super().__init__(attempt)
        self._write, self._try, self._subject = write, tried, write.subject
        self._handovers, self._young, self._key = handovers, young, write.subject.place.key

    @cached_property
    def context(self) -> StepContext[Any]:
        return StepContext(self.attempt.cloud, None, self._subject.place)

    @property
    def _memo(self) -> GuardMemo:
        return self.attempt.progress.memo  # pyright: ignore[reportReturnType]

    @property
    def _create(self) -> Create | None:
        subject = self._subject
        return subject if isinstance(subject, Create) and not self._memo.get("foreign") else None

    def begin(self) -> None:
        return

    def steps(self) -> Iterator[Step]:
        name = f"{self._subject.verb} {self._subject.label}"
        step = Step(
            name=name, look=self._look_once, progress=self._settled, classify=self._classify
        )
        if create := self._create:
            yield replace(step, look=self._look, effect=Effect.CREATE, id_from=create.id_from)
        else:
            yield replace(step, id="pass it on")

    def undo_steps(self) -> Iterator[Step]:
        return iter(())

    def write_lock(self) -> str:
        return self._subject.place.write_lock

    def first_record(self) -> Record:
        create, attempt = self._create, self.attempt
        assert create
        terms = Terms(
            label=create.label,
            resource_type=create.resource_type,
            spellings=list(create.spellings),
            fingerprint=self._write.fingerprint,
            guard=self._handovers.guard,
        )
        scale, now = attempt.time_scale, attempt.now()
        return Record(
            kind="",
            spec=terms.model_dump(),
            place=create.place,
            region=self.operation.region,
            born_at=now,
            shows_by=now
            + pacing.send_within(scale)
            + (IN_FLIGHT_SECONDS + pacing.SETTLE_SECONDS) * scale,
        )

    def before_write(self) -> None:
        subject, owners = self._subject, self.attempt.owners
        if self._create:
            # Stored with the intent, so that a guard which dies in mid-call leaves a receipt.
            self.remember(self.first_record())
            self._handovers.expect_new(owners, self._key)
        elif subject.deletes or subject.empties:
            objects = [*subject.deletes, *subject.part_of]
            refusal = refusal_to_delete(owners, objects, [*subject.deletes, *subject.empties])
            if refusal := refusal or self._handovers.refusal_to_delete(owners, subject.deletes):
                self._refuse(f"{subject.label} was not deleted: {refusal}")
            self._handovers.close_deleted(owners, subject.deletes)
            self._young.forget(subject.deletes)
        self._try.caller.to_send[self._write.run_id] = self._try.call
        self._write.sent += 1

    def write_held_back(self) -> None:
        self._write.sent -= 1

    def finish(self) -> Ready | Waiting:
        return Ready()

    def _look_once(self, sent: Sent | None) -> Look:
        """Whatever the cloud answers is passed on, so there is nothing to look for."""
        if sent and self._write.reply is None:  # the send failed on its way here, or never began
            raise OperationFailed("Whether it reached the cloud is unknown.")
        return Seen() if sent else self._send_in_turn()

    def _look(self, sent: Sent | None) -> Look:
        create, attempt = self._create, self.attempt
        assert create
        if not sent and self._write.reply and self._write.reply.status >= 400:
            # The engine would look on for what holds its name, and then send it again.
            raise OperationFailed(f"The cloud refused it with {self._write.reply.status}.")
        if sent and not create.shows_in_parent and (accepted_id := attempt.objects.get(self._key)):
            return Seen(accepted_id)  # a read of it is held until it shows
        found = create.look(attempt.cloud)
        if sent and not isinstance(found, Send):
            return found
        if sent:
            assert attempt.intent
            due = attempt.write.window_has_passed(attempt.reads_began) and not sent.accepted
            if due:
                what = f"left no trace after {attempt.intent.answer}, and was sent again"
                self._write.rescues[what] = None
            return self._send_in_turn() if due else self._order()
        if isinstance(found, Waiting):
            self._write.rescues["waited until an earlier one of that name was deleted"] = None
            return self._while_awaited(found)
        return self._decide(found)

    def _decide(self, found: Look) -> Look:
        """Before any send: is what exists ours to hand over, and may what does not be made?"""
        attempt, owners = self.attempt, self.attempt.owners
        owner = owners.owner(self._key)
        receipt = receipt_of(owners, owner) if owner else None
        if receipt:  # which its maker may close while the cloud still hides the object
            self._memo["shows_by"] = receipt.record.shows_by
        if attempt.reads_began < owners.stale_until(self._key):
            return Waiting("letting an earlier change show")
        if isinstance(found, Seen):
            if receipt and self._handovers.may_take(receipt, self._write.fingerprint, found):
                self.remember(self.first_record())
                self._write.rescues[self._handovers.how_it_was_kept(receipt)] = None
                return found
            if receipt and receipt.id not in ("", found.id) and self._may_be_hidden(receipt.record):
                return Waiting("letting an earlier create show")
            if receipt and not receipt.id and receipt.scope == self._handovers.scope:
                self.own(self._key, found.id)  # so that its receipt can give the import id
            self._write.foreign_id = found.id
            self._memo["foreign"] = True
            return Waiting("it exists, so the cloud is to refuse it")
        if attempt.reads_began < self._memo.get("shows_by", 0):
            return self._while_awaited(Waiting("an earlier create of it may still show"))
        if receipt:  # its object never came to be, or was deleted without the guard
            receipt.close(attempt.lease.store)
            attempt.objects.pop(self._key, None)
        elif owner:
            self._refuse(owned_by_another(self._key, owner.stack, owner.address))
        return self._send_in_turn()

    def _may_be_hidden(self, record: Record) -> bool:
        return self.attempt.reads_began < record.shows_by

    def _send_in_turn(self) -> Look:
        write, busy = self._write, self._subject.busy
        if not write.is_awaited or write.latest is not self._try:
            return self._while_awaited(Waiting("waits for its caller to try again"))
        if waiting := busy and busy(self.attempt.cloud):
            write.rescues["waited its turn at the load balancer"] = None
            return waiting
        return self._order()

    def _order(self) -> Send:
        call = self._try.call
        path, headers = "/" + "/".join(call.segments or ()), {RUN_HEADER: self._write.run_id}
        stand_in = Call(APIS[call.upstream.service], call.method, quote(path), headers=headers)
        return Send(stand_in, {"within": self._subject.place.within} if self._create else {})

    def _while_awaited(self, waiting: Waiting) -> Waiting:
        if not self._write.is_given_up(self.attempt.clock()):
            return waiting
        if self.attempt.intent:  # its settle window has passed
            self.attempt.write.lost()
        raise OperationFailed(CALLER_GONE)

    def _classify(self, answer: Answer) -> Outcome | None:
        """Also passes the cloud's own answer on, where that settles the matter."""
        write, create, outcome = self._write, self._create, answer.outcome
        reply = self._try.caller.answers.pop(write.run_id, None)
        if answer.status == 404 and self._is_in_something_young():
            return Outcome.NOT_TAKEN
        if outcome is Outcome.NOT_TAKEN or reply is None:
            return outcome
        after_a_lost_copy, write.clouds_answer = self.attempt.progress.sends > 1, reply
        if create is None:
            write.answer(reply)
        elif outcome is Outcome.ACCEPTED and (object_id := create.id_from(answer.body)):
            write.accepted_id = object_id  # it is handed over once its receipt has that id
        elif outcome is Outcome.REFUSED and not after_a_lost_copy:
            write.answer(reply)
        return outcome

    def _is_in_something_young(self) -> bool:
        return self._subject.verb == "create" and self._young.any_among(self._try.call.words)

    def _settled(self) -> Readiness:
        attempt, write, create = self.attempt, self._write, self._create
        if create and write.reply is None:
            object_id = attempt.objects[self._key]
            # Only by its id can a receipt be matched with the state that will hold its object.
            if parse_objects(attempt.lease.objects).get(self._key) != object_id:
                return Waiting("recording its id")
            reply = write.clouds_answer if write.accepted_id == object_id else None
            reply = reply or Reply.of_json(201, create.answer(attempt.cloud, object_id))
            if attempt.progress.found_after:
                write.rescues[f"was {attempt.progress.found_after}"] = None
            write.answer(reply, object_id)
        if busy := self._subject.busy:
            if waiting := busy(attempt.cloud):
                self._memo["was_busy"] = True
                return waiting
            quiet = attempt.seconds_since(attempt.progress.wrote_at) < QUIET_SECONDS
            if quiet and not self._memo.get("was_busy"):
                return Waiting("letting the change show on the load balancer")
        return Ready()

    def _refuse(self, text: str) -> NoReturn:
        self._write.refuse(text)
        raise OperationFailed(text)
