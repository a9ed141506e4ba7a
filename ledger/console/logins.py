"""Sign-in links, logins and where consoles listen. All expire, so no backup holds them."""

import json
from typing import Any, Literal

from ..keys import key
from ..store import Store

Shelf = Literal["logins", "sign-in-links", "consoles"]


class Expiring:
    """A hash whose entries each have their own end."""

    def __init__(self, store: Store, shelf: Shelf) -> None:
        self._store, self._name = store, key(shelf)

    def put(self, field: str, value: dict[str, Any], seconds: float) -> None:
        redis, now = self._store.redis, self._store.now()
        ends = {name: json.loads(text)["until"] for name, text in redis.hgetall(self._name).items()}
        step = redis.pipeline()
        if ended := [name for name, until in ends.items() if until <= now]:
            step.hdel(self._name, *ended)
        step.hset(self._name, field, json.dumps(value | {"until": now + seconds}))
        step.expire(self._name, int(max([now + seconds, *ends.values()]) - now) + 60).execute()

    def get(self, field: str) -> dict[str, Any] | None:
        value = json.loads(self._store.redis.hget(self._name, field) or "null")
        return value if value and value["until"] > self._store.now() else None

    def take(self, field: str) -> dict[str, Any] | None:
        """Of several callers, only one gets it."""
        value = self.get(field)
        return value if self._store.redis.hdel(self._name, field) else None

    def all(self) -> dict[str, dict[str, Any]]:
        now, stored = self._store.now(), self._store.redis.hgetall(self._name)
        values = {field: json.loads(text) for field, text in stored.items()}
        return {field: value for field, value in values.items() if value["until"] > now}


def keep_name(store: Store, person: str, name: str) -> str | None:
    """The name that this person first came with. None if they have none, and `name` is taken."""
    return store.call("keep_name", person=person, name=name, folded=name.casefold()).get("name")


def first_click(store: Store, click: str, seconds: int) -> bool:
    return bool(store.redis.set(key("click", click), 1, nx=True, ex=seconds))


def forget_click(store: Store, click: str) -> None:
    store.redis.delete(key("click", click))
