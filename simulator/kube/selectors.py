"""Label and field selectors."""

import re
from typing import Any

from ..messages import ApiError
from .protocol import Object
from .store import Stored

_TERMS = re.compile(r"(?:\\.|[^,\\])+")
# A field's value may be any text, such as the name system:viewer. A label's may not.
_FIELD_TERM = re.compile(r"()([\w./-]+)(!=|==?)((?:\\[\\,=]|[^\\,=])*)")
_LABEL_TERM = re.compile(r"\s*(!?)([\w./-]+)\s*(?:(!=|==?)\s*([\w.-]*))?\s*")


def query_selects(query: dict[str, str], stored: Stored) -> bool:
    """Equality and existence only; a term with `in` is refused."""
    labels = stored.metadata.get("labels", {})
    for parameter, pattern in (("labelSelector", _LABEL_TERM), ("fieldSelector", _FIELD_TERM)):
        for term in _TERMS.findall(query.get(parameter, "")):
            if not (parts := pattern.fullmatch(term)):
                raise ApiError(400, "", f"unable to parse requirement {term!r}")
            negated, key, operator, wanted = parts.groups()
            value = labels.get(key) if parameter == "labelSelector" else _field(stored, key)
            holds = value == re.sub(r"\\(.)", r"\1", wanted) if operator else value is not None
            if holds == bool(negated or operator == "!="):
                return False
    return True


def selects(selector: Object, stored: Stored) -> bool:
    labels = stored.metadata.get("labels", {})
    expressions = selector.get("matchExpressions") or ()
    wanted = selector.get("matchLabels") or {}
    return wanted.items() <= labels.items() and all(_holds(e, labels) for e in expressions)


def _holds(expression: Object, labels: dict[str, str]) -> bool:
    key, operator = expression["key"], expression["operator"]
    if operator in ("In", "NotIn"):
        return (labels.get(key) in (expression.get("values") or ())) == (operator == "In")
    return (key in labels) == (operator == "Exists")


def _field(stored: Stored, dotted: str) -> str:
    value: Any = stored.document
    for step in dotted.split("."):
        value = value.get(step, "") if isinstance(value, dict) else ""
    return str(value).lower() if isinstance(value, bool) else value
