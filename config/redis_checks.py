"""Whether a Redis server is fit to hold the ledger."""

from collections.abc import Callable
from typing import Any, Literal

import redis

from ..errors import Unavailable
from .redis_version import OLDEST_REDIS, is_too_old

# What is `untold` is a warning from `doctor`, and none at each start.
Status = Literal["ok", "warning", "problem", "untold"]
Verdict = tuple[Status, str]
_OR_A_REPLICA = "or, where a service does not allow that, add a replica"


def check_server(client: redis.Redis) -> None:
    """Refuses one that would work at first, and fail in the middle of a run."""
    told = _ask(lambda: client.info("server")) or _ask(lambda: _info_from_database_0(client))
    # Valkey names its mode differently, and gives the version of Redis that it matches.
    mode = told.get("redis_mode") or told.get("server_mode")
    if mode == "sentinel":
        raise Unavailable(
            "This Redis runs in sentinel mode. Set MOORAGE_REDIS_URL to "
            "redis+sentinel://HOST:PORT,HOST:PORT/SERVICE/DB, with each Sentinel's address."
        )
    if mode == "cluster":
        raise Unavailable(
            "This Redis runs in cluster mode, which Moorage does not support. "
            "Point MOORAGE_REDIS_URL at a single primary."
        )
    if is_too_old(version := str(told.get("redis_version", ""))):
        raise Unavailable(
            f"This Redis has version {version}, and Moorage needs {OLDEST_REDIS} or later. "
            "Upgrade it, or use Valkey."
        )


def durability(client: redis.Redis) -> dict[str, Verdict]:
    """Whether this server may lose the ledger, by check."""
    told = _ask(client.info) | _ask(lambda: client.config_get("appendfsync"))
    return {"persistence": _persistence(told), "eviction": _eviction(told)}


def durability_warnings(client: redis.Redis) -> list[str]:
    """What the server will not tell is not warned about."""
    return [text for status, text in durability(client).values() if status not in ("ok", "untold")]


def _info_from_database_0(client: redis.Redis) -> Any:
    """A Sentinel or a cluster has no other, and refuses one in words that do not say why."""
    pool: Any = client.connection_pool
    connection = pool.connection_class(**pool.connection_kwargs | {"db": 0})
    try:
        connection.send_command("INFO", "server")
        return client.parse_response(connection, "INFO")
    finally:
        connection.disconnect()


def _ask(question: Callable[[], Any]) -> dict[str, Any]:
    try:
        return question()
    except redis.ResponseError:  # managed services often disable CONFIG, and a user may lack INFO
        return {}


def _persistence(told: dict[str, Any]) -> Verdict:
    # Managed services rely on replicas, and most let nobody change these settings.
    replicated = told.get("connected_slaves")
    if told.get("aof_enabled") == 0 and replicated:
        return "untold", (
            "Redis keeps no append-only file, so the ledger lasts only while a server with a copy "
            "is up. Set appendonly yes if you can, and run `moorage backup` on a schedule."
        )
    if told.get("aof_enabled") == 0:
        return "problem", (
            "Redis keeps no append-only file, so a restart may lose runs and ownership. "
            f"Set appendonly yes and appendfsync always {_OR_A_REPLICA}."
        )
    if told.get("aof_last_write_status", "ok") != "ok":
        return "problem", "Redis cannot write its append-only file. Free space on its disk."
    fsync = told.get("appendfsync")
    if replicated and fsync != "always":
        return "ok", "Redis keeps an append-only file, and a replica has what that may lack."
    if fsync is None:
        return "untold", (
            f"Redis does not say how it persists. Make sure appendfsync is always {_OR_A_REPLICA}."
        )
    if fsync != "always":
        return "warning", (
            f"Redis may lose its latest writes in a crash (appendfsync is {fsync}). "
            f"Set it to always {_OR_A_REPLICA}."
        )
    return "ok", "Every write is on disk before Redis answers."


def _eviction(told: dict[str, Any]) -> Verdict:
    if (policy := told.get("maxmemory_policy")) is None:
        return "untold", "Redis does not say if it evicts. Make sure its policy is noeviction."
    if policy != "noeviction":
        return "problem", (
            f"Redis may evict Moorage's records when it is full (maxmemory-policy is {policy}). "
            "Set it to noeviction."
        )
    if (limit := told.get("maxmemory")) and told["used_memory"] > 0.9 * limit:
        return "warning", "Redis has used over 90% of its maxmemory. Raise it."
    return "ok", "Redis evicts nothing."
