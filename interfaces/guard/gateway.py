"""Decides what becomes of each call: passed on, held, guarded or refused."""

import threading
from collections.abc import Callable

from ...errors import InvalidInput, Unavailable
from ...ledger.leases import Leases
from ...ledger.ownership import Ownership
from ...ledger.store import explained_failures
from ...providers.ibm.guard.routes import Route, route_of
from ...providers.ibm.guard.subjects import Create, Subject
from ...sdk.kind import ParentMissing
from ...service.guard.handovers import Handovers
from ...service.guard.protection import protects_anything, refusal_to_delete
from ...service.guard.receipts import import_id
from ...transport.calls import CallFailed
from ...workflows.model.pacing import retry_gap
from .callers import Callers
from .forwarding import forward, objection_to
from .held_write import HeldWrite, Try
from .messages import DROPPED, REFUSED, Incoming, Reply
from .reads import Reads
from .report import Report
from .runs import GuardedRuns
from .surroundings import Surroundings
from .young import Young

# In real seconds. The IKS client gives up on a try after its timeout, and tries again after a
# 504. The VPC client has no timeout, but its resources give up after 10 minutes.
SHARE_OF_IKS_TIMEOUT = 5 / 6
VPC_HOLD_SECONDS = 9 * 60


class Gateway:
    def __init__(
        self, around: Surroundings, leases: Leases, handovers: Handovers, *, wait_for_albs: bool
    ) -> None:
        self._around, self._handovers, self.report = around, handovers, Report()
        self._young, self._callers = Young(around), Callers(around)
        self._reads = Reads(around, self._young, self._callers, self.report, wait_for_albs)
        self.runs = GuardedRuns(around, leases, handovers, self._young, self.report)
        self._unattended: list[HeldWrite] = []  # whose caller is expected to try again
        self._lock = threading.Lock()

    def answer(self, call: Incoming, connected: Callable[[], bool]) -> Reply:
        around, upstream = self._around, call.upstream
        if refusal := objection_to(call, read_only=around.settings.read_only):
            self.report.count("refused")
            return refusal
        iks_hold = around.settings.read_timeout * SHARE_OF_IKS_TIMEOUT
        until = around.clock() + (iks_hold if upstream.service == "iks" else VPC_HOLD_SECONDS)
        if call.is_read:
            self.report.count("reads")
            return self._reads.answer(call, until, connected)
        route = route_of(upstream.service, call.method, call.segments or ())
        if route is None or not call.token:
            return self._pass(call, connected)
        try:
            with explained_failures():
                return self._guard(Try(call, self._callers.of(call), connected), route, until)
        except Unavailable as error:
            self.report.count("refused")
            self.report.warn(str(error))
            return Reply.own(upstream, 503, f"this write was not sent. {error}")

    def _pass(self, call: Incoming, connected: Callable[[], bool]) -> Reply:
        if not connected():
            return DROPPED
        self.report.count("passed_writes")
        return forward(call, self._around.transport)

    def _guard(self, tried: Try, route: Route, until: float) -> Reply:
        around, call, began = self._around, tried.call, self._around.clock()
        while True:
            try:
                tried.caller.prove()
                if write := self._join(tried):
                    return self._wait(write, until)
                subject = route.locate(tried.caller.cloud(), call.document, *route.parts)
                if subject is None:
                    return self._pass(call, tried.connected)
                if write := self._begin(tried, subject):
                    return self._wait(write, until)
                trouble = "an earlier write to the same object is paused"
            except CallFailed as failure:
                if rejection := tried.caller.rejection:
                    self.report.count("passed_writes")
                    return rejection
                if failure.permanent:
                    return self._pass_unlocated(tried, route, str(failure.answer))
                trouble = str(failure.answer)
            except ParentMissing as missing:
                if not self._young.any_among(call.words):
                    return self._pass_unlocated(tried, route, "")
                trouble = str(missing)
            except (InvalidInput, AttributeError, TypeError, ValueError) as error:
                # The cloud is the judge of a request that is ambiguous, or of the wrong shape.
                why = str(error) if isinstance(error, InvalidInput) else "its body is unusual"
                return self._pass_unlocated(tried, route, why)
            if around.clock() >= until or not tried.connected():
                self.report.count("refused")
                return Reply.own(call.upstream, 504, f"this write was not sent: {trouble}.")
            scale = around.settings.time_scale
            around.sleep(retry_gap((around.clock() - began) / scale) * scale)

    def _pass_unlocated(self, tried: Try, route: Route, doubt: str) -> Reply:
        """`doubt` says why it cannot be told what the write is about, if that is so."""
        call, around = tried.call, self._around
        owners = Ownership(around.store, f"{around.settings.cloud_id}/{tried.caller.account}")
        refusal = None
        if route.deletes and doubt and protects_anything(owners):
            refusal = f"it cannot be told whether a stack protects it: {doubt}"
        elif route.deletes:
            refusal = refusal_to_delete(owners, call.words, ())
        if refusal:
            self.report.count("refused")
            return Reply.own(call.upstream, REFUSED, f"nothing was deleted: {refusal}")
        if doubt:
            path = call.target.partition("?")[0]
            self.report.warn(f"{call.method} {path} was not guarded: {doubt}")
        return self._pass(call, tried.connected)

    def _begin(self, tried: Try, subject: Subject) -> HeldWrite | None:
        write = HeldWrite("", subject, tried, self._around.new_signal())
        try:
            if not self.runs.start(write):
                return None
        except BaseException:
            write.run_id = ""  # the ledger may have the run, which must not send
            raise
        self.report.count("guarded_writes")
        return write

    def _join(self, tried: Try) -> HeldWrite | None:
        """Two blocks can send the same bytes, so only a write that lacks a try is joined."""
        now = self._around.clock()
        with self._lock:
            self._unattended = [each for each in self._unattended if not each.is_given_up(now)]
            for write in self._unattended:
                if write.latest.signature == tried.signature:
                    self._unattended.remove(write)
                    write.latest, write.left_at = tried, None
                    return write
        return None

    def _wait(self, write: HeldWrite, until: float) -> Reply:
        around, tried = self._around, write.latest
        while write.reply is None and not tried.caller.rejection:
            if around.clock() >= until or not tried.connected():
                break
            write.settled.wait(min(around.glance_seconds, max(until - around.clock(), 0.001)))
        if (reply := write.reply) and tried.connected():
            return self._deliver(write, reply)
        with self._lock:
            write.left_at = around.clock()
            self._unattended.append(write)
        if rejection := tried.caller.rejection:
            return rejection  # the provider renews its token, and tries again
        text = f"still at work on {write.subject.label}, in run {write.run_id}"
        try:
            with explained_failures():
                text += f": {self.runs.waits_for(write)}"
        except Unavailable as error:
            text += f". {error}"
        return Reply.own(tried.call.upstream, 504, text)

    def _deliver(self, write: HeldWrite, reply: Reply) -> Reply:
        subject, account = write.subject, write.latest.caller.account
        if write.object_id and isinstance(subject, Create):
            if not self._handovers.hand_over(account, subject.place.key, write.object_id):
                text = f"{subject.label} has already been handed to another resource."
                return Reply.own(write.latest.call.upstream, REFUSED, text)
            self._young.add(subject, write.object_id)
        if write.foreign_id and isinstance(subject, Create) and reply.status >= 400:
            self.report.warn(
                f"The {subject.label} exists, and could not be handed over. If no state holds it, "
                f"its import id is {import_id(subject.spellings, write.foreign_id)}"
            )
        if 200 <= reply.status < 300:
            for what in list(write.rescues):
                self.report.rescue(subject.label, what)
        return reply
