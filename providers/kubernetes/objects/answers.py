"""What the server's answer to an apply means, and what to tell the user."""

import re
from typing import Any

from ....sdk.bodies import at
from ....transport.calls import Answer
from ....transport.redaction import one_line
from ..api.server import causes, condition
from .identity import few

# Kubernetes has no code for this, and each kind has its own words.
_IMMUTABLE = re.compile(
    r"immutable|cannot change roleRef|may not change|may not be changed|updates to .* forbidden"
)
_CLASH = re.compile(r"only allowed|may not be specified when|may only be")
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_LASTING_DENIALS = ("denied the request", "denied request", "violates PodSecurity")


def warnings_in(answer: Answer) -> list[str]:
    found = _WARNING.findall(answer.headers.get("warning", ""))
    return [one_line(re.sub(r"\\(.)", r"\1", text)) for text in found]


def is_typo(answer: Answer) -> bool:
    """A field that the kind does not have, or a value of the wrong type."""
    return answer.status in (400, 500) and "failed to create typed patch object" in answer.message


def webhook_is_down(answer: Answer) -> bool:
    return answer.status == 500 and "failed calling webhook" in answer.message


def may_be_allowed_soon(answer: Answer) -> bool:
    """Permissions in a new cluster, and a new namespace's ServiceAccount, arrive late."""
    return answer.status == 403 and not any(text in answer.message for text in _LASTING_DENIALS)


def is_conflict(answer: Answer) -> bool:
    """With another field manager. Any other 409 says that the object has changed meanwhile."""
    return answer.status == 409 and bool(_conflicts(answer) or "conflict" in answer.message)


def invalid_fields(answer: Answer) -> list[Any]:
    """The causes of a refusal by the kind's own rules, as opposed to a policy's."""
    by_kind = answer.status == 422 and not any(text in answer.message for text in _LASTING_DENIALS)
    return [cause for cause in causes(answer) if by_kind and at(cause, "field")]


def is_immutable(cause: Any) -> bool:
    # Only at the end, since the message begins by quoting the value.
    return bool(_IMMUTABLE.search(str(at(cause, "message"))[-400:].rpartition("}: ")[2]))


def rules_out_field(cause: Any) -> bool:
    """Whether the field may not be there at all, given the rest of the object."""
    forbidden = at(cause, "reason") == "FieldValueForbidden"
    return bool(forbidden or _CLASH.search(str(at(cause, "message")))) and not is_immutable(cause)


def advice(answer: Answer) -> str:
    if is_conflict(answer):
        # The message is cut to one line, so a long list of conflicts may have lost some.
        conflicts = _conflicts(answer)
        owners = sorted({str(at(cause, "message")) for cause in conflicts})
        fields = few([str(at(cause, "field")).removeprefix(".") for cause in conflicts], most=5)
        return (
            f"Another manager owns {fields or 'those fields'} ({'; '.join(owners) or 'see above'})."
            " Leave them to it with `ignore_changes`, or take them with `force_conflicts: true`."
        )
    if is_typo(answer):
        return "Correct that field's name or type in the manifest."
    if at(answer.body, "details", "kind") == "namespaces" and answer.status == 404:
        return "Add the Namespace to the manifest, or `depends_on` the resource that makes it."
    if fields := [cause["field"] for cause in invalid_fields(answer) if is_immutable(cause)]:
        return (
            f"{few(fields)} is immutable. Put it back, give the object another name, or delete "
            "the object yourself; then apply again."
        )
    return "Correct the manifest." if answer.status in (400, 422) else ""


def held_by(live: Any) -> str:
    finalizers = at(live, "metadata", "finalizers") or []
    reasons = [f"held by finalizer {', '.join(finalizers)}"] if finalizers else []
    for name in ("NamespaceContentRemaining", "NamespaceFinalizersRemaining"):
        if condition(live, name).get("status") == "True":
            reasons.append(str(condition(live, name).get("message")))
    return f" ({'; '.join(reasons)})" if reasons else ""


def _conflicts(answer: Answer) -> list[Any]:
    return [cause for cause in causes(answer) if at(cause, "reason") == "FieldManagerConflict"]
