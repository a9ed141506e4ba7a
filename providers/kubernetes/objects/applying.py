"""The steps that apply one object, and that hand some of its fields to us beforehand."""

from collections.abc import Callable

from ....sdk.bodies import at
from ....sdk.steps import Effect, Look, Seen, Send, Sent, Step, Waiting
from ....transport.calls import Answer, Outcome
from ..api.server import look_again_if_stale
from ..cluster_address import api_of
from ..drift import digest_of, unlike_values
from . import answers, once
from .declared import Declared
from .identity import few, is_leaving, uid_of
from .memo import memo_of
from .rehearsal import Rehearsal

TYPICAL_SECONDS, TIMEOUT_SECONDS = 10, 15 * 60
# For a moment after a CRD changes, objects are still checked against its old schema.
_SCHEMA_LAG_SECONDS = 5
# In place of the uid of a Job that had gone before it could be read.
_NEVER_READ = "never-read"


def apply_step(each: Declared) -> Step:
    context, is_job = each.context, each.document.is_job

    def look(sent: Sent | None) -> Look:
        verdict = (is_job and _look_for_ended_job(each, sent)) or _look(each, sent)
        if is_job and isinstance(verdict, Seen) and not verdict.mismatch:
            if each.live is not None or sent:
                once.note_start(each)
        elif is_job and isinstance(verdict, Send) and not each.exists and each.key in context.notes:
            # What was seen of an earlier run says nothing about this one.
            once.note(each, {**once.note_of(each), "met": [], "failed": ""})
        return verdict

    return Step(
        name=f"apply {each.identity}",
        key=each.key,
        look=look,
        effect=Effect.CREATE,
        within=_containers(each),
        # A Job may have run and gone before a second copy arrives.
        idempotent=not is_job,
        repeatable=not is_job,
        only_under_key=True,
        leaves_no_trace=is_job and once.lifetime(each.document.body) is not None,
        reads_lag=not api_of(context).connection,
        id_from=uid_of,
        classify=lambda answer: _classify(each, answer),
        advise=answers.advice,
        typical_seconds=TYPICAL_SECONDS,
        timeout_seconds=TIMEOUT_SECONDS,
    )


def hand_over_step(each: Declared, rehearsal: Callable[[], Rehearsal | None]) -> Step:
    def look(sent: Sent | None) -> Look:
        found = None if sent and sent.accepted else rehearsal()
        if not (found and found.managed_fields):
            return Seen(each.uid or each.context.objects.get(each.key, _NEVER_READ))
        version = at(each.live, "metadata", "resourceVersion")
        metadata = {"managedFields": found.managed_fields, "resourceVersion": version}
        return Send(api_of(each.context).merge(each.path, {"metadata": metadata}))

    def classify(answer: Answer) -> Outcome | None:
        return Outcome.NOT_TAKEN if answers.webhook_is_down(answer) else look_again_if_stale(answer)

    return Step(
        name=f"take over fields of {each.identity}",
        key=each.key,
        look=look,
        # As for a create, the ledger refuses it if the object is another stack's.
        effect=Effect.CREATE,
        within=_containers(each),
        id_from=uid_of,
        idempotent=True,
        classify=classify,
        typical_seconds=TYPICAL_SECONDS,
        timeout_seconds=TIMEOUT_SECONDS,
    )


def _containers(each: Declared) -> tuple[str, ...]:
    assert each.route
    return tuple(holder.key(each.context) for holder in each.identity.containers(each.route))


def _look(each: Declared, sent: Sent | None) -> Look:
    live = each.live
    if is_leaving(live):
        # The server would accept the apply, and then delete the object all the same.
        return Waiting(f"an earlier {each.identity} to finish deleting{answers.held_by(live)}")
    if live is not None:
        if not (each.is_ours or (sent and digest_of(live)) or each.context.adopt):
            return Seen(each.uid, mismatch="something else made it meanwhile" if sent else "")
        # A value that a webhook rewrites never reads back as sent, so do not send it again.
        if sent and sent.accepted and digest_of(live) == each.document.digest:
            if rewritten := unlike_values(each.wanted, live):
                fields = few(rewritten, most=5)
                each.context.warn(f"{each.identity} reads back with another value for {fields}")
            return Seen(each.uid)
        if not each.differences:
            return Seen(each.uid)
    if each.document.is_crd:
        memo_of(each.context)["crd_changed"] = True
    return Send(each.apply())


def _look_for_ended_job(job: Declared, sent: Sent | None) -> Seen | None:
    known = job.context.objects.get(job.key) or _NEVER_READ
    if sent is None:
        return Seen(known) if once.has_run_and_gone(job) else None
    if is_leaving(job.live) and digest_of(job.live) == job.document.digest:
        return Seen(job.uid)
    return Seen(known) if job.live is None and sent.accepted else None


def _classify(each: Declared, answer: Answer) -> Outcome | None:
    context, memo = each.context, memo_of(each.context)
    for warning in answers.warnings_in(answer):
        context.warn(f"{each.identity}: {warning}")

    def try_for(seconds: float) -> Outcome:
        refused_at, now = memo.setdefault("refused_at", {}), context.cloud.moment
        if now - refused_at.setdefault(each.key, now) < seconds:
            return Outcome.NOT_TAKEN
        refused_at.clear()  # so that a resumed run waits as long again
        return Outcome.REFUSED

    if answers.is_typo(answer):
        return try_for(_SCHEMA_LAG_SECONDS if "crd_changed" in memo else 0)
    if answers.webhook_is_down(answer):
        return Outcome.NOT_TAKEN
    if answers.may_be_allowed_soon(answer):
        return try_for(answer.call.api.denial_seconds)
    if answers.is_conflict(answer):
        # A controller may have changed one of those values since they were read.
        return try_for(3 if each.copies_live_values else 0)
    return Outcome.NOT_TAKEN if answer.status == 409 else None
