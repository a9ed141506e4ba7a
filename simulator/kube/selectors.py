"""Label and field selectors."""

import re
from typing import Any

from ..messages import ApiError
from .protocol import Object
from .store import Stored

_TERM = re.compile(r"\s*(!?)([\w./-]+)\s*(?:(!=|==?)\s*([\w.-]*))?\s*")


def query_selects(query: dict[str, str], stored: Stored) -> bool:
    """Equality and existence only; a term with `in` is refused."""
    labels = stored.metadata.get("labels", {})
    for parameter in ("labelSelector", "fieldSelector"):
        for term in filter(None, query.get(parameter, "").split(",")):
            if not (parts := _TERM.fullmatch(term)):
                raise ApiError(400, "", f"unable to parse requirement {term!r}")
            negated, key, operator, wanted = parts.groups()
            value = labels.get(key) if parameter == "labelSelector" else _field(stored, key)
            holds = value == wanted if operator else value is not None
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
