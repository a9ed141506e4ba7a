"""Reads what IBM's services answer: IKS's objects, and everyone's errors."""

from typing import Any

from ....transport.api import ErrorFields, first_text


class AnyCase(dict[str, Any]):
    """An IKS object. IBM's SDKs ignore the case of keys, so the case on the wire is not known."""

    __slots__ = ()

    def __missing__(self, key: str) -> Any:
        if isinstance(key, str):
            wanted = key.lower()
            for name, value in self.items():
                if name.lower() == wanted:
                    return value
        raise KeyError(key)

    def __contains__(self, key: Any) -> bool:
        return self.get(key, self) is not self

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default


def iks_object(members: dict[str, Any]) -> AnyCase:
    # These keys are the user's, and Kubernetes tells their cases apart.
    for name in ("labels", "taints"):
        if isinstance(members.get(name), dict):
            members[name] = dict(members[name])
    return AnyCase(members)


def error_fields(body: Any) -> ErrorFields:
    """Each of IBM's services has its own names for these."""
    outer = _object(body)
    errors = outer.get("errors")  # VPC, tagging and resource groups
    problems = [_object(e) for e in errors] if isinstance(errors, list) and errors else [outer]
    code = first_text(problems[0], "errorCode", "reason", "code", "error")
    messages = (
        first_text(problem, "errorMessage", "description", "message", "terseDescription")
        for problem in problems
    )
    return ErrorFields(
        code,
        "; ".join(filter(None, (*messages, first_text(outer, "errorDetails")))),
        first_text(outer, "incidentID", "trace")
        or first_text(_object(outer.get("context")), "requestId"),
        first_text(problems[0], "recoveryCLI", "more_info"),
    )


def _object(value: Any) -> AnyCase:
    return AnyCase(value if isinstance(value, dict) else {})
