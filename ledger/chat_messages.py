"""The chat messages that each show one run, so that any process can keep them current."""

from collections.abc import Mapping
from typing import Any

from .keys import key
from .store import Store

_FOLLOWED = key("chat-messages")


class ChatMessages:
    def __init__(self, store: Store) -> None:
        self._redis = store.redis

    def follow(self, run_id: str, channel: str, user: str) -> None:
        name = key("chat-message", run_id, channel)
        step = self._redis.pipeline()
        step.hset(name, mapping={"run": run_id, "asked_in": channel, "user": user})
        step.sadd(_FOLLOWED, name).execute()

    def watch_buttons(self, run_id: str, channel: str, ts: str, buttons: str) -> None:
        """Of a notification, which is updated only when its buttons are to change."""
        name = key("chat-message", run_id, f"{channel}/{ts}")
        fields = {"run": run_id, "channel": channel, "ts": ts, "buttons": buttons}
        self._redis.pipeline().hset(name, mapping=fields).sadd(_FOLLOWED, name).execute()

    def followed(self) -> list[str]:
        return sorted(self._redis.smembers(_FOLLOWED))

    def lock(self, name: str, seconds: int) -> bool:
        """Whether this process may update the message. If it dies, the lock lapses."""
        return bool(self._redis.set(f"{name}:turn", 1, nx=True, ex=seconds))

    def unlock(self, name: str, rest_seconds: float) -> None:
        self._redis.pexpire(f"{name}:turn", int(rest_seconds * 1000))  # 0 deletes it

    def read(self, name: str) -> dict[str, str]:
        return self._redis.hgetall(name)

    def update(self, name: str, fields: Mapping[str, Any]) -> None:
        self._redis.hset(name, mapping=fields)

    def let_go(self, name: str, remember_seconds: int) -> None:
        self._redis.pipeline().srem(_FOLLOWED, name).expire(name, remember_seconds).execute()

    def place_of(self, run_id: str, channel: str) -> dict[str, str]:
        """Of the notification that follows a rollout. Empty until it is posted."""
        return self._redis.hgetall(key("chat-message", run_id, channel, "notified"))

    def keep_place(self, run_id: str, channel: str, place: Mapping[str, str], seconds: int) -> None:
        name = key("chat-message", run_id, channel, "notified")
        self._redis.pipeline().hset(name, mapping=place).expire(name, seconds).execute()
