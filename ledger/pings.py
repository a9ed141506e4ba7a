"""The workers' answers to one ping."""

from .keys import key
from .store import Store

_KEPT_SECONDS = 60


def answer(store: Store, nonce: str, worker: str) -> None:
    answers = key("ping", nonce)
    store.redis.pipeline().rpush(answers, worker).expire(answers, _KEPT_SECONDS).execute()


def next_answer(store: Store, nonce: str, within_seconds: float) -> str | None:
    """The name of the next worker to answer."""
    reply = store.redis.blpop([key("ping", nonce)], within_seconds)
    return reply[1] if reply else None
