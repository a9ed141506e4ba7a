"""Which stack owns which cloud objects, and what it last applied to them.

Ownership changes only inside a run's own transitions, as a list of the changes built here.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .keys import key
from .store import Store
from .target import NO_ACCOUNT

OwnershipChange = dict[str, Any]


def put_record(address: str, record: str) -> OwnershipChange:
    return {"type": "record", "address": address, "record": record}


def own(address: str, object_key: str, object_id: str, within: Sequence[str]) -> OwnershipChange:
    """An empty id claims a key whose object is ours but has not been read yet."""
    return {"type": "own", "address": address, "key": object_key, "id": object_id, "within": within}


def disown(object_key: str, *, gone: bool) -> OwnershipChange:
    """An object that is gone takes everything within it out of the ledger too."""
    return {"type": "disown", "key": object_key, "gone": gone}


def drop(address: str) -> OwnershipChange:
    return {"type": "drop", "address": address}


def move(address: str, to: str) -> OwnershipChange:
    return {"type": "move", "address": address, "to": to}


def hand_over(object_key: str, to: str) -> OwnershipChange:
    """One object goes to another resource of the same stack."""
    return {"type": "hand_over", "key": object_key, "to": to}


def bring() -> OwnershipChange:
    """Move what the stack owns in no account into the run's account."""
    return {"type": "bring"}


def put_sleepers(cluster_id: str, sleepers: dict[str, str]) -> OwnershipChange:
    """All that is asleep in a cluster, by object key."""
    return {"type": "sleepers", "cluster": cluster_id, "sleepers": sleepers}


@dataclass(frozen=True)
class Owner:
    stack: str
    address: str


@dataclass(frozen=True)
class Holding:
    """One resource of a stack. The record is missing for a child that went inline."""

    record: str | None
    objects: dict[str, str]


class Ownership:
    """What is owned in one account of one cloud.

    An object that is in no account has a key that begins with `-/`. The owners of those are kept
    in one place for all accounts, so that no two stacks can own one.
    """

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._redis, self.now = store, store.redis, store.now
        self.name = name
        self._cloud = name.partition("/")[0]
        self._shared = f"{self._cloud}/{NO_ACCOUNT}"

    @classmethod
    def all_in(cls, store: Store, cloud: str) -> list["Ownership"]:
        names = sorted(store.redis.smembers(key("estates")))
        return [cls(store, name) for name in names if name.startswith(f"{cloud}/")]

    @property
    def account(self) -> str:
        return self.name.partition("/")[2]

    def others(self) -> list["Ownership"]:
        return [each for each in self.all_in(self._store, self._cloud) if each.name != self.name]

    def in_no_account(self) -> "Ownership":
        return Ownership(self._store, self._shared)

    def stacks(self) -> dict[str, str]:
        """The record of each stack that owns something."""
        stacks = sorted(self._redis.hgetall(key("stacks", self.name)).items())
        return {
            name: record
            for name, record in stacks
            if self._redis.exists(key("resources", self.name, name))
        }

    def holdings(self, stack: str) -> dict[str, Holding]:
        pipeline = self._redis.pipeline()
        pipeline.hgetall(key("resources", self.name, stack))
        records, objects = pipeline.hgetall(key("objects", self.name, stack)).execute()
        return {
            address: Holding(records.get(address), parse_objects(objects.get(address)))
            for address in sorted(records.keys() | objects.keys())
        }

    def holding(self, owner: Owner) -> Holding:
        return Holding(
            self._redis.hget(key("resources", self.name, owner.stack), owner.address),
            parse_objects(self._redis.hget(key("objects", self.name, owner.stack), owner.address)),
        )

    def record(self, stack: str, address: str) -> str | None:
        return self._redis.hget(key("resources", self.name, stack), address)

    def owner(self, object_key: str) -> Owner | None:
        stored = self._redis.hget(key("owners", self._home_of(object_key)), object_key)
        if not (fields := stored and json.loads(stored)):
            return None
        return self._seen_from_here(fields.get("estate"), fields["stack"], fields["address"])

    def _home_of(self, object_key: str) -> str:
        return self._shared if object_key.startswith(f"{NO_ACCOUNT}/") else self.name

    def _seen_from_here(self, estate: str | None, stack: str, address: str) -> Owner:
        """Another account's stack is named as a command would name it, and so is not a namesake."""
        if estate in (None, self.name, self._shared):
            return Owner(stack, address)
        return Owner(f"{stack} --account {estate.partition('/')[2]}", address)

    def namings(self, object_key: str, object_id: str) -> dict[str, Owner]:
        """Every key under which the object with this id is owned, among those of the key's sort."""
        return self._by_id.get((_sort_of(object_key), object_id), {}) if object_id else {}

    @cached_property
    def _by_id(self) -> dict[tuple[str, str], dict[str, Owner]]:
        """Read once, when first needed. No index is stored, since an older ledger would lack it."""
        stacks = sorted(self._redis.hkeys(key("stacks", self.name)))
        pipeline = self._redis.pipeline()
        for stack in stacks:
            pipeline.hgetall(key("objects", self.name, stack))
        index: dict[tuple[str, str], dict[str, Owner]] = defaultdict(dict)
        for stack, resources in zip(stacks, pipeline.execute(), strict=True):
            for address, stored in sorted(resources.items()):
                for object_key, object_id in parse_objects(stored).items():
                    index[_sort_of(object_key), object_id][object_key] = Owner(stack, address)
        return index

    def sleepers(self, cluster_id: str) -> dict[str, str]:
        return self._redis.hgetall(key("asleep", self.name, cluster_id))

    def stale_until(self, object_key: str, but_for: str = "") -> float:
        """Until when a read may predate a write to the object, other than by this operation."""
        writers = self._redis.hgetall(key("written", self._home_of(object_key), object_key))
        return max((float(until) for op, until in writers.items() if op != but_for), default=0)

    def contents(self, containers: Iterable[str]) -> dict[str, Owner]:
        """The owned objects that deleting these keys or ids would take along."""
        homes = {self.name, self._shared}
        sets = [key("within", home, each) for each in containers if each for home in homes]
        keys = sorted(self._redis.sunion(sets)) if sets else []
        return {object_key: owner for object_key in keys if (owner := self.owner(object_key))}


def _sort_of(object_key: str) -> str:
    """The part of an object key that follows the region, and says what sort of object it is."""
    return object_key.partition("/")[2].partition("/")[0]


def parse_objects(stored: str | None) -> dict[str, str]:
    return dict(sorted(json.loads(stored).items())) if stored else {}
