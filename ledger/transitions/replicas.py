"""Making sure that the replicas have what was just stored, so that a failover cannot lose it."""

from typing import Literal, NamedTuple

import redis

from ..keys import key
from ..store import Store, explained_failures

Waiting = Literal["auto", "always", "never"]

NO_REPLICA = (
    "Redis has no replica in touch. Bring one back, or if there is to be none, run "
    "`moorage replicas --forget`"
)
REPLICA_LEFT = "a replica of Redis has just left, and may be the new primary"
NOT_CONFIRMED = "Redis's replicas did not confirm it in time. See `moorage replicas`"
WAIT_REFUSED = (
    "Redis refuses the command WAIT. Allow it, or accept what a failover can then lose with "
    "`moorage replicas --wait never`"
)


class Replication(NamedTuple):
    awaited: int  # how many replicas a write waits for
    alone: bool  # it waits, and there is none
    in_touch: int | None  # None if Redis does not say
    remembered: int  # the most that were in touch at once
    wait: Waiting
    changed_at: float | None  # when a new primary was last noticed
    said_by: str | None  # who last changed `wait`, or had the replicas forgotten
    said_at: float | None


class Confirmation(NamedTuple):
    lack: str  # why too few replicas have it, or empty
    witness: str | None  # the field that was asked for, on the server that confirmed


def replication(
    store: Store, *, forget: bool = False, wait: Waiting | None = None, by: str | None = None
) -> Replication:
    """It changes nothing without `by`."""
    reply = store.call("replicas", forget=forget, wait=wait, by=by)
    changed_at, said_at = reply.get("changed_at"), reply.get("said_at")
    return Replication(
        reply["awaited"],
        reply["alone"],
        reply.get("in_touch"),
        int(reply.get("replicas", 0)),
        reply.get("wait", "auto"),
        float(changed_at) if changed_at else None,
        reply.get("said_by"),
        float(said_at) if said_at else None,
    )


def confirm(
    store: Store, awaited: int, seconds: float, witness: tuple[str, str] | None = None
) -> Confirmation:
    """Waits until so many replicas have all that this server has.

    WAIT covers only what its own connection wrote, and the pool may have used another. So this
    writes once more: a replica takes writes in order. The primary may have changed since the
    caller's write, which `witness`, a hash and its field, lets the caller find out.
    """
    name = key("replication")
    pipeline = store.redis.pipeline(transaction=False)
    pipeline.hget(*witness or (name, "primary")).hincrby(name, "waits")
    pipeline.wait(awaited, max(round(seconds * 1000), 1))  # 0 would wait for ever
    with explained_failures():
        found, marked, replicas = pipeline.execute(raise_on_error=False)
        for reply in (found, marked):
            if isinstance(reply, redis.RedisError):
                raise reply
    if isinstance(replicas, redis.RedisError):
        return Confirmation(WAIT_REFUSED, found)
    return Confirmation("" if replicas >= awaited else NOT_CONFIRMED, found)
