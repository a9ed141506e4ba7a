"""Objects whose absence is no drift: a Job that has deleted itself, and a Helm hook not due.

The cluster keeps no trace of either, so the resource's notes do.
"""

import json
from typing import Any, TypedDict

from ....sdk.bodies import at
from ..documents import Document, short_digest
from .declared import Declared


class Note(TypedDict, total=False):
    ran: str  # the digest of the Job's spec
    fleeting: bool  # the Job deletes itself when it ends
    met: list[str]  # the conditions that it was seen to meet
    failed: str  # why, if it was seen to fail
    passed: str  # the digest of a hook for upgrades that the first apply passed over


def note_of(each: Declared) -> Note:
    return json.loads(each.context.notes.get(each.key, "{}"))


def note(each: Declared, content: Note) -> None:
    each.context.notes[each.key] = json.dumps(content, sort_keys=True)


def lifetime(body: Any) -> Any:
    """How many seconds a Job stays after its end. None if it stays."""
    return at(body, "spec", "ttlSecondsAfterFinished")


def note_start(job: Declared) -> None:
    """A policy may have given it a lifetime that its document lacks."""
    fleeting = lifetime(job.document.body) is not None or lifetime(job.live) is not None
    known = note_of(job)
    known = known if known.get("ran") == _work_of(job.document) else Note()
    note(job, {**known, "ran": _work_of(job.document), "fleeting": fleeting})


def has_run_and_gone(each: Declared) -> bool:
    document = each.document
    if not document.is_job or each.exists or each.key not in each.context.objects:
        return False
    if "ran" in (known := note_of(each)):
        return bool(known.get("fleeting")) and known["ran"] == _work_of(document)
    # Format 1 kept no notes.
    same = each.previous is not None and _work_of(each.previous) == _work_of(document)
    return same and lifetime(document.body) is not None


def is_due(each: Declared) -> bool:
    """False for a hook that Helm would not run on this occasion."""
    hook = each.document.hook
    if hook is None:
        return True
    if each.context.action == "create":
        return hook.runs_on("install")
    passed = note_of(each).get("passed") == each.document.digest
    return hook.runs_on("upgrade") and (each.key in each.context.objects or not passed)


def pass_over(hook: Declared) -> None:
    if hook.context.action == "create":
        note(hook, {"passed": hook.document.digest})


def _work_of(job: Document) -> str:
    return short_digest(job.body.get("spec"))
