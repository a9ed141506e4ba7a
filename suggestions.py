"""The second half of a message about an unknown name: what was probably meant."""

from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice

_LISTED = 12
# Comparing is slow, and a file may have thousands of wrong names among thousands of right ones.
_COMPARED = 300


def quoted(text: object) -> str:
    """A user's text, short and with control characters spelled out, for use in a message."""
    shown = str(text)
    return repr(shown if len(shown) <= 80 else shown[:77] + "...")


def nearest(name: str, known: Collection[str]) -> str | None:
    """The known name that this one probably misspells."""
    wanted = name.lower()[:100]
    by_lower = {each.lower(): each for each in known}
    candidates = list(by_lower)
    if len(candidates) > _COMPARED:
        candidates = [each for each in candidates if each[:2] == wanted[:2]][:_COMPARED]
    close = [wanted] if wanted in by_lower else get_close_matches(wanted, candidates, 1, 0.65)
    return by_lower[close[0]] if close else None


def suggestion(name: str, known: Collection[str]) -> str:
    """A sentence that gives the nearest known name, or else lists the known ones."""
    if (meant := nearest(name, known)) is not None:
        return f"Did you mean {quoted(meant)}?"
    if not known:
        return "There are none."
    listed = ", ".join(quoted(each) for each in islice(known, _LISTED))
    more = f" and {len(known) - _LISTED} more" if len(known) > _LISTED else ""
    return f"Known: {listed}{more}."
