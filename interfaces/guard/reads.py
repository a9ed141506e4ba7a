"""Reads pass through, but for two cases: what was just made does not show, or lacks its ALBs."""

from collections.abc import Callable
from contextlib import suppress

import httpx

from ...providers.ibm.guard import albs
from ...providers.ibm.guard.routes import read_subject
from ...transport.calls import CallFailed
from ...workflows.model.pacing import retry_gap
from .callers import Callers
from .forwarding import forward
from .messages import Incoming, Reply
from .report import Report
from .surroundings import Surroundings
from .young import Young


class Reads:
    def __init__(
        self, around: Surroundings, young: Young, callers: Callers, report: Report, for_albs: bool
    ) -> None:
        self._around, self._young, self._callers, self._report = around, young, callers, report
        self._waits_for_albs = for_albs
        self._have_albs: set[str] = set()

    def answer(self, call: Incoming, until: float, connected: Callable[[], bool]) -> Reply:
        around, began = self._around, self._around.clock()
        words = read_subject(call.upstream.service, call.segments or (), call.query)
        reply, hidden = forward(call, around.transport), None
        while reply.status == 404 and (hidden := self._young.named_by(words)) and connected():
            if around.clock() >= until:
                return Reply.own(call.upstream, 504, f"{hidden.subject.label} does not show yet.")
            scale = around.settings.time_scale
            around.sleep(retry_gap((around.clock() - began) / scale / 4) * scale)
            reply = forward(call, around.transport)
        if hidden and reply.status == 200:
            self._report.rescue(hidden.subject.label, "read 404 at first, and was waited for")
        if self._waits_for_albs and reply.status == 200:
            return self._not_ready_without_albs(call, words, reply)
        return reply

    def _not_ready_without_albs(self, call: Incoming, words: frozenset[str], reply: Reply) -> Reply:
        """The only answer that is ever edited, and only towards "not yet"."""
        made = self._young.named_by(words, albs.LONGEST_WAIT_SECONDS)
        if not (made and made.subject.gets_albs_late) or made.id in self._have_albs:
            return reply
        try:
            edited = albs.not_ready(reply.response().json())
        except (ValueError, httpx.DecodingError):
            return reply
        if edited is None:
            return reply
        with suppress(CallFailed):  # a failed read does not show that they exist
            if albs.exist(self._callers.of(call).cloud(), made.id):
                self._have_albs.add(made.id)
                return reply
        self._report.rescue(made.subject.label, "was shown as not ready while it had no ALBs")
        return Reply.of_json(200, edited)
