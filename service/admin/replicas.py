"""What `moorage replicas` and `moorage doctor` say of Redis's replicas and Sentinels."""

from datetime import UTC, datetime
from typing import Any

import redis
from pydantic import BaseModel

from ...config.redis_checks import Status, Verdict
from ...config.redis_primary import Opinion, sentinels_of
from ...config.redis_url import host_and_port, parse_address
from ...ledger.store import Store
from ...ledger.transitions import replicas
from ...ledger.transitions.replicas import Replication, Waiting

TRIAL_SECONDS = 2.0
_MAY_LOSE = "a failover can lose the record of a write that was sent"


class Replicas(BaseModel):
    in_touch: int | None  # None if Redis does not say
    remembered: int
    wait: Waiting
    awaited: int  # how many each write waits for
    status: Status
    detail: str
    primary_changed_at: datetime | None
    set_by: str | None
    set_at: datetime | None


def describe(store: Store) -> Replicas:
    known = replicas.replication(store)
    status, detail = _verdict(store, known)
    return Replicas(
        in_touch=known.in_touch,
        remembered=known.remembered,
        wait=known.wait,
        awaited=known.awaited,
        status=status,
        detail=detail,
        primary_changed_at=_moment(known.changed_at),
        set_by=known.said_by,
        set_at=_moment(known.said_at),
    )


def _moment(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _verdict(store: Store, known: Replication) -> Verdict:
    if known.wait == "never":
        return "warning", (
            f"No write waits for a replica, so {_MAY_LOSE}. "
            "`moorage replicas --wait auto` changes that."
        )
    if not known.awaited and known.in_touch is None:
        return "warning", (
            f"Redis does not say if it has replicas. If it has, {_MAY_LOSE}: allow the command "
            "INFO, or run `moorage replicas --wait always`."
        )
    if not known.awaited:
        return "ok", "Redis has none, so no write waits for one."
    tried = known.in_touch or 1
    lack = (
        replicas.NO_REPLICA if known.alone else replicas.confirm(store, tried, TRIAL_SECONDS).lack
    )
    if lack:
        if lack == replicas.NOT_CONFIRMED:
            way_out = "--wait auto" if known.wait == "always" else "--forget"
            lack = (
                f"not all confirmed a trial within {TRIAL_SECONDS:g} s. Check their links and "
                f"disks, or if there is to be none, run `moorage replicas {way_out}`"
            )
        return "problem", f"Nothing is sent to the cloud: {lack}."
    if known.in_touch is not None and known.in_touch < known.remembered:
        return "warning", (
            f"{known.in_touch} of {known.remembered} are in touch. Bring the rest back, or if they "
            "are gone for good, run `moorage replicas --forget`."
        )
    return "ok", f"{tried} confirmed a trial. No write is sent until its record is there too."


def check_sentinels(url: str) -> Verdict | None:
    """None if the URL names none."""
    if not (address := parse_address(url)).sentinels:
        return None
    sentinels = sentinels_of(address)
    primary, agreeing, troubles = sentinels.primary(), [], []
    for server, opinion in sentinels.opinions().items():
        if not isinstance(opinion, Opinion):
            troubles.append(f"{host_and_port(server)} {opinion}.")
        elif opinion.primary != primary:
            troubles.append(f"{host_and_port(server)} names {host_and_port(opinion.primary)}.")
        else:
            agreeing.append(server)
    if agreeing and not _has_quorum(sentinels.clients[agreeing[0]], address.service):
        troubles.append("Too few are in touch to fail over. Bring the others back.")
    text = f"{len(agreeing)} of {len(address.sentinels)} name {host_and_port(primary)} as primary."
    return "warning" if troubles else "ok", " ".join([text, *troubles])


def _has_quorum(sentinel: Any, service: str) -> bool:
    try:
        sentinel.sentinel_ckquorum(service)
    except redis.RedisError as error:  # a user may lack the command
        return "NOQUORUM" not in str(error)
    return True
