"""Reads that stay quick with many runs, and with a run of many operations."""

import json
import string
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..keys import key
from ..store import Store

_PAGE = 2000
_FIRST_PAGE = 60  # often all that is wanted
# As the scripts' `lower`, which knows no other letters.
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Label(NamedTuple):
    """What never changes about a run, but that an empty `account` may be filled in."""

    action: str
    subject: str
    requested_by: str
    account: str
    parent: str


class Outlined(NamedTuple):
    resource: str
    state: str
    destructive: bool


def labels_after(store: Store, serial: int) -> list[tuple[int, str, Label]]:
    """The next runs, oldest first, each as its serial number, its id and its label."""
    page = store.redis.zrangebyscore(key("runs"), f"({serial}", "+inf", 0, _PAGE, withscores=True)
    pipeline = store.redis.pipeline(transaction=False)
    for run_id, _ in page:
        pipeline.hmget(key("run", run_id), Label._fields)
    return [
        (int(number), run_id, Label(*(value or "" for value in values)))
        for (run_id, number), values in zip(page, pipeline.execute(), strict=True)
    ]


def count_and_serial(store: Store, run_id: str) -> tuple[int, float | None]:
    """How many runs there are, and this one's serial number."""
    count, serial = store.redis.pipeline().zcard(key("runs")).zscore(key("runs"), run_id).execute()
    return count, serial


def serials_in(store: Store, state: str) -> Iterator[int]:
    """Of the runs in a state, highest first."""
    return _serials(store, key("runs-in", state))


def serials_listed_as(store: Store, name: str) -> Iterator[int]:
    """Highest first. They include the actions that named a cluster of this name by its id."""
    return _serials(store, key("runs-of", name))


def _serials(store: Store, index: str) -> Iterator[int]:
    newest, size = "+inf", _FIRST_PAGE
    while True:
        page = store.redis.zrevrangebyscore(index, newest, "-inf", 0, size, withscores=True)
        yield from (int(serial) for _, serial in page)
        if len(page) < size:
            return
        newest, size = f"({int(page[-1][1])}", _PAGE


def outline(store: Store, run_id: str, count: int) -> list[Outlined]:
    return [Outlined(*row) for row in store.call("outline", run=run_id, count=count)["rows"]]


def some_events(store: Store, run_id: str, numbers: Sequence[int]) -> list[dict[str, Any]]:
    """Those of the run as a whole, and those of these operations."""
    reply = store.call("some_events", run=run_id, operations=["plan", *map(str, numbers)])
    return [json.loads(text) | {"id": number} for number, text in reply["events"]]


def event_count(store: Store, run_id: str) -> int:
    return store.redis.llen(key("events", run_id))


def is_requester(store: Store, run_ids: Iterable[str], name: str) -> bool:
    """Whether this person asked for, joined or resumed any of these runs."""
    field = f"requester:{name.translate(_ASCII_LOWER)}"
    return any(store.redis.hexists(key("run", run_id), field) for run_id in run_ids)
