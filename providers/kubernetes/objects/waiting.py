"""The step that waits until objects are ready."""

from collections.abc import Callable

from ....sdk.steps import Broken, Readiness, Ready, Step, Waiting
from ..documents import Document
from ..manifest_spec import ManifestSpec
from ..readiness import has_condition, readiness
from . import once
from .declared import Declared
from .memo import ManifestContext, memo_of

Condition = tuple[str, str]  # its type and status


def conditions_for(spec: ManifestSpec, document: Document) -> list[Condition]:
    """Those that take the place of the usual rule."""
    if document.is_crd:
        return []
    named = [(each.condition, each.status) for each in spec.wait_for if each.covers(document)]
    # As in Helm, what follows a hook may rely on its work.
    return named or [("Complete", "True")] * bool(spec.wait and document.hook and document.is_job)


def wait_step(
    context: ManifestContext,
    what: str,
    documents: list[Document],
    look_at: Callable[[list[Document]], list[Declared]],
) -> Step:
    spec = context.spec

    def progress() -> Readiness:
        # Those seen ready are not read again, so that a long wait stays cheap.
        ready = memo_of(context).setdefault("ready", [])
        seen = set(ready)
        awaited = [d for d in documents if spec.wait or d.is_crd or conditions_for(spec, d)]
        left = [each.document for each in look_at(awaited) if str(each.identity) not in seen]
        verdicts = [(each, _verdict(each)) for each in look_at(left) if once.is_due(each)]
        ready += [str(each.identity) for each, verdict in verdicts if isinstance(verdict, Ready)]
        if broken := next((v for _, v in verdicts if isinstance(v, Broken)), None):
            return broken
        waiting = [f"{each.identity}: {v.text}" for each, v in verdicts if isinstance(v, Waiting)]
        total = len(documents)
        if waiting:
            return Waiting(f"{total - len(waiting)} of {total} ready; {waiting[0]}")
        return Ready(f"{total} of {total} objects applied")

    return Step(
        name=f"wait for {what}", progress=progress, typical_seconds=30, timeout_seconds=20 * 60
    )


def _verdict(each: Declared) -> Readiness:
    conditions, live = conditions_for(each.context.spec, each.document), each.live
    if live is None:
        if once.has_run_and_gone(each):
            return _of_job_that_has_gone(each, conditions)
        return Waiting("it is no longer there")
    if each.document.is_job and once.has_run_and_gone(each):
        # It is on its way out, and still shows how it ended.
        live = {**live, "metadata": {**live["metadata"], "deletionTimestamp": None}}
    verdicts = [has_condition(live, *wanted) for wanted in conditions] or [readiness(live)]
    unmet = [verdict for verdict in verdicts if not isinstance(verdict, Ready)]
    broken = next((verdict for verdict in unmet if isinstance(verdict, Broken)), None)
    if each.document.is_job:
        known, met = once.note_of(each), [] if unmet else list(map(_spelled, conditions))
        met = sorted({*known.get("met", ()), *met})
        once.note(each, {**known, "met": met, "failed": broken.text if broken else ""})
    if broken:
        return _failed(each, broken.text)
    return unmet[0] if unmet else Ready()


def _of_job_that_has_gone(job: Declared, conditions: list[Condition]) -> Readiness:
    known = once.note_of(job)
    if why := known.get("failed"):
        return _failed(job, why)
    if not known and job.context.action != "create":
        return Ready()  # format 1 applied it, and was content
    if unseen := [each[0] for each in conditions if _spelled(each) not in known.get("met", ())]:
        return Broken(
            f"{job.identity} ended and was deleted before its condition {unseen[0]} was seen, so "
            "it may have failed. To run it again, apply it with a ttlSecondsAfterFinished of 300 "
            "or more. If it has done its work, apply without waiting for it"
        )
    return Ready()


def _failed(each: Declared, why: str) -> Broken:
    return Broken(f"{each.identity} failed: {why}. Correct it, then apply again")


def _spelled(condition: Condition) -> str:
    return f"{condition[0]}={condition[1].lower()}"
