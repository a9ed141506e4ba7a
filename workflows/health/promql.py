"""Judges what Prometheus answers to a comparison.

Prometheus leaves out each series that fails one, so an answer alone cannot tell "all is well" from
"some are well", nor "none is" from "no data". The measured side is therefore asked for too.
"""

import math
import re
from collections.abc import Callable
from typing import Any

from ...sdk.bodies import at

_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|#.*""")
_NUMBER = re.compile(r"[\s\d.eE+*/()-]*")
_MOST_SHOWN = 3

Series = list[tuple[dict[str, str], float]]
# Given a query and a time, the `data` of the answer. None if Prometheus cannot parse the query.
Ask = Callable[[str, Any], Any]


def objection(query: str, data: Any, ask: Ask) -> str:
    """Empty if `data`, the answer to `query`, is a pass."""
    if (passed := _series(data)) is None:
        return "the answer is not an instant vector"
    outline = _outline(query)
    if at(data, "resultType") == "scalar" or _answers_with_values(query, outline):
        failed = [each for each in passed if each[1] != 1]
    else:
        failed = [each for each in passed if math.isnan(each[1])]
        if side := _measured_side(query, outline):
            first = next(iter(data["result"]), None)
            measured = _series(ask(side, at(first, "value")[0] if first else None)) or []
            if len(measured) > len(passed):
                well = [_identity(labels) for labels, _ in passed]
                failed += [each for each in measured if _identity(each[0]) not in well]
    if failed:
        more = f" and {len(failed) - _MOST_SHOWN} more" if len(failed) > _MOST_SHOWN else ""
        return f"the reading is {', '.join(map(_shown, failed[:_MOST_SHOWN]))}{more}"
    return "" if passed else "there is no data: the query gives an empty result"


def _answers_with_values(query: str, outline: str) -> bool:
    """Whether a bad reading is a series with the value 0, as of `up`, and not a missing one."""
    if re.search(r"(?i)[<>=]\s*bool\b", outline):
        return True
    bare = re.sub(r"\{[^}]*\}", "", _QUOTED.sub(" ", query))
    bare, bools = re.subn(r"(?i)([<>!=]=|[<>])\s*bool\b", " ", bare)
    if re.search(r"[<>!=]=|[<>]", bare):
        return False
    return bool(bools) or not re.search(r"(?i)\b(and|unless)\b", bare)


def _series(data: Any) -> Series | None:
    try:
        if data["resultType"] == "scalar":
            return [({}, float(data["result"][1]))]
        if data["resultType"] == "vector":
            return [(dict(each["metric"]), float(each["value"][1])) for each in data["result"]]
    except (LookupError, TypeError, ValueError):
        pass
    return None


def _outline(query: str) -> str:
    """The query with blanks for all that is quoted or in brackets."""
    depth, kept = 0, []
    for character in _QUOTED.sub(lambda found: " " * len(found[0]), query):
        depth += character in "([{"
        kept.append(" " if depth else character)
        depth -= character in ")]}"
    return "".join(kept)


def _measured_side(query: str, outline: str) -> str:
    """Empty unless the query is one comparison."""
    if not outline.strip() and query.strip().startswith("(") and query.strip().endswith(")"):
        inner = query.strip()[1:-1]
        return _measured_side(inner, _outline(inner))
    signs = list(re.finditer(r"[<>!=]=|[<>]", outline))
    if len(signs) != 1 or re.search(r"(?i)\b(and|or|unless)\b", outline):
        return ""
    left, right = query[: signs[0].start()], query[signs[0].end() :]
    return (right if _NUMBER.fullmatch(left) else left).strip()


def _identity(labels: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in labels.items() if name != "__name__"}


def _shown(series: tuple[dict[str, str], float]) -> str:
    labels = ", ".join(f"{name}={value}" for name, value in _identity(series[0]).items())
    return f"{series[1]:g}" + (f" for {{{labels[:120]}}}" if labels else "")
