"""How rules and tokens name clusters."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches_cluster(pattern: str, names_and_ids: Iterable[str]) -> bool:
    """A name, an id or a pattern such as `payments-*`, in any letter case."""
    return any(fnmatchcase(each.lower(), pattern.lower()) for each in names_and_ids)


def is_pattern(listed: str) -> bool:
    return any(sign in listed for sign in "*?[")
