"""Questions that a process without a key puts to a worker, and the worker's replies.

A survey only reads the cloud, so nothing here need last: every key expires.
"""

from collections.abc import Sequence

from .keys import key
from .store import Store

_KEPT_SECONDS = 60
_MOST_AT_ONCE = 1000


def ask(store: Store, lane: str, survey: str, question: str) -> None:
    waiting = key("surveys", lane)
    pipeline = store.redis.pipeline().set(key("survey", survey), question, ex=_KEPT_SECONDS)
    pipeline.rpush(waiting, survey).expire(waiting, _KEPT_SECONDS).execute()


def take(store: Store, lanes: Sequence[str], within_seconds: float) -> tuple[str, str] | None:
    """The lane and id of the next survey."""
    taken = store.redis.blpop([key("surveys", lane) for lane in lanes], within_seconds)
    return (taken[0].removeprefix(key("surveys", "")), taken[1]) if taken else None


def question(store: Store, survey: str) -> str | None:
    """None once nobody waits for the answer."""
    return store.redis.get(key("survey", survey))


def reply(store: Store, survey: str, text: str) -> bool:
    """Whether anyone still waits for replies."""
    replies = key("survey", survey, "replies")
    pipeline = store.redis.pipeline().rpush(replies, text).expire(replies, _KEPT_SECONDS)
    return bool(pipeline.exists(key("survey", survey)).execute()[-1])


def replies(store: Store, survey: str) -> list[str]:
    """Those since the last call. Each call also says that the answer is still wanted."""
    pipeline = store.redis.pipeline().expire(key("survey", survey), _KEPT_SECONDS)
    return pipeline.lpop(key("survey", survey, "replies"), _MOST_AT_ONCE).execute()[-1] or []


def withdraw(store: Store, survey: str) -> None:
    store.redis.delete(key("survey", survey), key("survey", survey, "replies"))
