"""What applies to a whole ledger or cloud: backups, and the approval rules."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ...digests import digest
from ..keys import FORMAT, key
from ..store import Store

RulesMode = Literal["add", "add_once", "replace"]


class Snapshot(NamedTuple):
    at: float
    entries: list[dict[str, Any]]  # each with `key`, `type` and `value`


class StoredRules(NamedTuple):
    rules: list[str]
    version: str
    expiry: float | None


def snapshot(store: Store) -> Snapshot:
    reply = store.call("snapshot")
    return Snapshot(reply["at"], list(reply["entries"]))  # Lua encodes an empty list as a map


def restore(
    store: Store, entries: Sequence[dict[str, Any]], *, replace: bool, by: str, detail: str
) -> list[str] | None:
    """The ids of the runs that it paused. None if the ledger is in use and `replace` is false."""
    reply = store.call("restore", entries=entries, replace=replace, by=by, detail=detail)
    return None if "refusal" in reply else list(reply["paused"])


def rules(
    store: Store, cloud: str, own: list[str], expiry: float, by: str, mode: RulesMode, **notice: str
) -> StoredRules:
    """Give `lane` and `notice` to have a change announced."""
    terms = {"rules": own, "expiry": expiry}
    reply = store.call(
        "rules", cloud=cloud, by=by, mode=mode, digest=digest(terms)[:16], **terms, **notice
    )
    return StoredRules(list(reply["rules"]), reply["version"], reply.get("expiry"))


def rule_changes(store: Store, cloud: str) -> list[dict[str, Any]]:
    """Oldest first. Each has `at`, `by`, `added`, `removed` and `expiry`."""
    return [json.loads(each) for each in store.redis.lrange(key("rule-changes", cloud), 0, -1)]


class Upgrade(NamedTuple):
    upgraded: bool  # the ledger has this release's format
    older: list[str]  # the live workers that do not read it


def upgrade(store: Store, *, peek: bool = False, despite_silent: bool = False) -> Upgrade:
    reply = store.call("upgrade", format=FORMAT, peek=peek, despite_silent=despite_silent)
    return Upgrade(reply["upgraded"], list(reply["older"]))
