"""The steps of an `http_resource`: one write each, with `find` as the look."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypedDict

from ...digests import digest
from ...errors import InvalidInput
from ...sdk.api import Answer, Call, Outcome
from ...sdk.kind import StepContext
from ...sdk.steps import Broken, Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ...transport.redaction import one_line
from . import drift
from .api import call_to
from .finding import Finder, Live, SeveralMatches
from .jobs import Job
from .spec import HttpSpec, Write
from .texts import Own, filled, path_of, spelled

TYPICAL_SECONDS = 5
SHORTEST_TIMEOUT_SECONDS = 30 * 60


class Memo(TypedDict, total=False):
    made: str  # "now" by this operation, or "earlier" by one that was cut short
    outdated: bool  # after a create: `update` wants more than that has set
    before: dict[str, str]  # what each field read as when the update was sent
    answered: dict[str, str]  # and what the update's answer gave for it
    answered_id: str | None
    missed_at: float  # since when a paged list has lacked the object
    changed: bool  # the update was seen to change how the object reads


def accepted_by(context: StepContext[HttpSpec]) -> list[str]:
    """See drift.py."""
    return context.notes.get("accepted", "").split()


def is_current(context: StepContext[HttpSpec], live: Live) -> bool:
    spec = context.spec
    if spec.update.current:
        return live.holds("update.current", spec.update.current)
    return not (
        spec.update.method and drift.differing(spec.update.body, live, accepted_by(context))
    )


class Steps:
    def __init__(self, context: StepContext[HttpSpec]) -> None:
        self._context, self._spec, self._finder = context, context.spec, Finder(context)
        self.memo: Memo = context.memo

    def create(self) -> Step:
        context, job = self._context, self._job("create")

        def look(sent: Sent | None) -> Look:
            if sent and context.id and context.id != sent.note["owned"]:
                return Seen(context.id)  # a later run has found it, with a `find` that was mended
            if live := self._finder.live:
                self._finder.note_change()
                if sent or context.objects.get(context.place.key) in (live.id, ""):
                    self.memo.setdefault("made", "now" if sent else "earlier")
                return Seen(live.id)
            if sent and (unfinished := _unfinished(job)):
                return unfinished
            if not sent:
                self._finder.note_change(seen=False)
            call = self._call(self._spec.create, self._spec.create.body, None)
            return Send(call, {"owned": context.id})

        def accept(live: Live) -> None:
            made, earlier = self.memo.get("made"), context.previous or self._spec
            if made:
                body = (self._spec if made == "now" else earlier).create.body
                # Since an earlier run, a field may have been changed, and not merely rewritten.
                in_doubt = made == "earlier" and any(
                    field.visible for field in drift.differing(body, live, ())
                )
                meanings = [] if in_doubt else drift.meanings(body, live)
                self._context.notes["accepted"] = " ".join(meanings)
                self._context.notes["made_from"] = digest(body)
            self.memo["outdated"] = not is_current(context, live)

        step = self._step("create", self._spec.create, job)
        return replace(step, look=look, progress=lambda: self._usable(job, accept))

    def update(self) -> Step:
        job, body = self._job("update"), self._spec.update.body

        def accept(live: Live) -> None:
            if "before" in self.memo:
                self._context.notes["accepted"] = " ".join(drift.meanings(body, live))

        def classify(answer: Answer) -> Outcome | None:
            job.begin(answer)
            live = self._finder.live
            if live and answer.status != 202 and isinstance(answer.body, dict):
                self.memo["answered"] = self._readings(replace(live, body=answer.body))
                self.memo["answered_id"] = self._finder.id_of(answer.body)
            return None

        return replace(
            self._step("update", self._spec.update, job),
            look=lambda sent: self._look_for_update(sent, job),
            progress=lambda: self._usable(job, accept),
            classify=classify,
            id_from=lambda _: self._context.id,
        )

    def wait(self) -> Step:
        return Step(
            name=f"wait for {self._context.address}",
            id="wait",
            progress=lambda: self._usable(self._job("wait"), lambda _: None),
            typical_seconds=TYPICAL_SECONDS,
            timeout_seconds=SHORTEST_TIMEOUT_SECONDS,
        )

    def delete(self, write: Write) -> Step:
        job = self._job("delete")

        def ours() -> Live | None:
            live = self._finder.live
            return live if live and self._context.id in (None, live.id) else None

        def look(sent: Sent | None) -> Look:
            if not (sent and sent.accepted) and (slipped := self._slipped()):
                return slipped
            if not (live := ours()):
                return Seen()
            if sent and (unfinished := _unfinished(job)):
                return unfinished
            return Send(self._call(write, write.body, live))

        def classify(answer: Answer) -> Outcome | None:
            job.begin(answer)
            # It went after the list was read, or the path is wrong. Only a look can tell.
            return Outcome.UNKNOWN if answer.status in (404, 410) else None

        step = self._step("delete", write, job)
        return replace(
            step, look=look, classify=classify, effect=Effect.DELETE, progress=job.readiness
        )

    def _look_for_update(self, sent: Sent | None, job: Job) -> Look:
        context, spec = self._context, self._spec
        settled = (
            bool(sent) and context.cloud.moment > sent.note["at"] + self._finder.settle_seconds
        )
        try:
            live = self._finder.live
        except SeveralMatches:
            if not sent or settled:
                raise
            return Waiting("both the old and the new object are listed")
        if not sent and (slipped := self._slipped()):
            return slipped
        if not live:
            if sent and not settled:
                return Waiting("it is not listed at the moment")
            return Broken(
                f"`find` no longer picks {context.address}. Check that its update keeps what "
                "`pick` asks for, then apply again."
            )
        if is_current(context, live) or (sent and self._shows(sent, live, settled)):
            if sent:
                self._finder.note_change()
                self.memo["changed"] = self._readings(live) != self.memo.get("before")
            return Seen(live.id)
        if sent and (unfinished := _unfinished(job)):
            return unfinished
        if not sent:
            self.memo["before"] = self._readings(live)
            self.memo.pop("answered", None)
            self.memo.pop("answered_id", None)
        unlike = drift.differing(spec.update.body, live, accepted_by(context))
        note = sent.note if sent else {"id": live.id, "unlike": [field.name for field in unlike]}
        call = self._call(spec.update, spec.update.body, live)
        return Send(call, {**note, "at": context.cloud.moment})

    def _slipped(self) -> Waiting | None:
        """A stale page beside a fresh one can hide the object twice running, but not for long."""
        now, finder = self._context.cloud.moment, self._finder
        if finder.live or not finder.may_have_slipped:
            self.memo.pop("missed_at", None)
        elif now < self.memo.setdefault("missed_at", now) + finder.stale_seconds:
            return Waiting("it is on none of the pages at the moment")
        return None

    def _shows(self, sent: Sent, live: Live, settled: bool) -> bool:
        """Whether the update has had its effect, although the object does not read as was sent."""
        if self._spec.update.current:
            return False
        fields = drift.differing(self._spec.update.body, live, accepted_by(self._context))
        before, answered = self.memo.get("before", {}), self.memo.get("answered", {})
        readings = self._readings(live)
        # A field that was as wanted, and now is not, is someone else's doing.
        moved = {name for name in readings if readings[name] != before.get(name)}
        if live.id != sent.note["id"] or moved.intersection(sent.note["unlike"]):
            return True
        # Nothing moved. So the API hides these fields, or makes the same of the new values.
        unchanged = all(not f.visible or answered.get(f.name) == f.reading for f in fields)
        # Or the read is stale, and shows the object whose place the update has given to another.
        fresh = self._context.cloud.moment > sent.note["at"] + self._finder.stale_seconds
        is_it = fresh or self.memo.get("answered_id") == live.id
        return sent.accepted and ((unchanged and is_it) or settled)

    def _readings(self, live: Live) -> dict[str, str]:
        return {f.name: f.reading for f in drift.fields_of(self._spec.update.body, live)}

    def _usable(self, job: Job, accept: Callable[[Live], None]) -> Readiness:
        if not isinstance(progress := job.readiness(), Ready):
            return progress
        spec, live = self._spec, self._finder.live
        if not live or self._context.id not in (None, live.id):
            return Waiting("`find` does not pick it at the moment")
        if self.memo.get("changed") and self._readings(live) == self.memo.get("before"):
            return Waiting("it reads as before the update")
        if spec.failed and live.holds("failed", spec.failed):
            why = drift.scrubbed(live.value("failed", spec.failed), spec)
            why = one_line(why, 200).rstrip(".") if isinstance(why, str) else "`failed` holds"
            return Broken(
                f"{self._context.address} has failed: {why}. Repair it and resume the run, or "
                f"apply with --replace '{self._context.address}'."
            )
        if spec.ready and not live.holds("ready", spec.ready):
            return Waiting(f"waiting until {one_line(filled(spec.ready, live.own), 120)}")
        accept(live)
        return Ready()

    def _step(self, verb: str, write: Write, job: Job) -> Step:
        return Step(
            name=f"{verb} {self._context.address}",
            id=verb,
            # An update counts as one too, since some APIs answer it with an object of a new id.
            effect=Effect.CREATE,
            repeatable=self._spec.repeatable if write.repeatable is None else write.repeatable,
            only_under_key=True,
            classify=job.begin,
            typical_seconds=TYPICAL_SECONDS,
            # It may wait that long before its write and after it, and both again after a verdict.
            timeout_seconds=max(SHORTEST_TIMEOUT_SECONDS, 5 * (self._spec.settle_seconds or 0)),
        )

    def _job(self, verb: str) -> Job:
        return Job(self._context, self._finder, verb)

    def _call(self, write: Write, body: Any, live: Live | None) -> Call:
        own: Own = live.own if live else {"key": self._spec.key}
        try:
            path = path_of(getattr(write, write.method), own)
        except ValueError as error:
            raise InvalidInput(f"With the object's id filled in, {error}. Check `id`.") from None
        headers = {name: spelled(text).strip() for name, text in filled(write.headers, own).items()}
        method, settle = write.method.upper(), self._spec.settle_seconds
        return call_to(self._finder.connection, method, path, filled(body, own), headers, settle)


def _unfinished(job: Job) -> Waiting | Broken | None:
    """For a write whose effect does not show."""
    match job.readiness():
        case Broken(text):
            return Broken(text, no_effect=True)
        case Waiting() as waiting:
            return waiting
        case _:
            return None
