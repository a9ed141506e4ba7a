"""Each destination's place in the stream of changes, and the messages it has yet to receive."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass

from .keys import key
from .store import Store

BATCH = 100
# A new destination starts this far back, since a run can end before its worker has registered.
LOOK_BACK_SECONDS = 60
_SERVED_EVERY_SECONDS = 600

Change = dict[str, str]  # `lane` and `at`, and either `run` and `state`, or `notice`


@dataclass(frozen=True)
class Message:
    id: str
    body: str
    at: float
    attempts: int = 0


class Outbox:
    def __init__(self, store: Store, destination: str) -> None:
        self._store, self._destination = store, destination
        self._messages, self._due = key("outbox", destination), key("outbox-due", destination)

    def fill(self, message_for: Callable[[str, Change], Message | None]) -> bool:
        """Queue the next changes. Answers whether there may be more."""
        store = self._store
        place = json.loads(store.redis.hget(key("destinations"), self._destination) or "{}")
        was = place.get("read_to") or _stream_id(store, seconds_ago=LOOK_BACK_SECONDS)
        changes = store.redis.xrange(key("changes"), f"({was}", count=BATCH)
        if changes or store.now() - place.get("served_at", 0) > _SERVED_EVERY_SECONDS:
            messages = (message_for(change_id, change) for change_id, change in changes)
            store.call(
                "queue_messages",
                destination=self._destination,
                was=was,
                read_to=changes[-1][0] if changes else was,
                messages=[asdict(message) for message in messages if message],
            )
        return len(changes) == BATCH

    def claim(self, seconds: float) -> Message | None:
        """Nobody else takes the message for that long."""
        reply = self._store.call("claim_message", destination=self._destination, seconds=seconds)
        return Message(**reply) if reply else None

    def postpone(self, message: Message, seconds: float) -> None:
        self._store.redis.zadd(self._due, {message.id: self._store.now() + seconds}, xx=True)

    def remove(self, message: Message) -> None:
        pipeline = self._store.redis.pipeline()
        pipeline.zrem(self._due, message.id).hdel(self._messages, message.id).execute()


def announce(store: Store, lane: str, notice: str) -> None:
    """Tell every destination of something that changed no run."""
    store.call("announce", lane=lane, notice=notice)


def drop_unserved(store: Store, for_seconds: float) -> dict[str, int]:
    """Forget destinations that have left every worker's configuration. Gives what each was owed."""
    dropped = {}
    for destination, place in _places(store).items():
        if store.now() - place["served_at"] > for_seconds:
            messages, due = key("outbox", destination), key("outbox-due", destination)
            pipeline = store.redis.pipeline().hlen(messages).delete(messages, due)
            dropped[destination] = pipeline.hdel(key("destinations"), destination).execute()[0]
    return dropped


def trim_changes(store: Store, keep_seconds: float) -> None:
    """Never past the place of any destination."""
    places = [place["read_to"] for place in _places(store).values()]
    bounds = [_stream_id(store, seconds_ago=keep_seconds), *places]
    oldest = min(bounds, key=lambda each: [*map(int, each.split("-"))])
    store.redis.xtrim(key("changes"), minid=oldest, approximate=False)


def _places(store: Store) -> dict[str, dict]:
    stored = store.redis.hgetall(key("destinations"))
    return {destination: json.loads(place) for destination, place in stored.items()}


def _stream_id(store: Store, seconds_ago: float) -> str:
    seconds, microseconds = store.redis.time()  # a stream's ids never follow a virtual clock
    return f"{int((seconds - seconds_ago) * 1000) + microseconds // 1000}-0"
