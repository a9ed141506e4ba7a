"""What `moorage doctor` checks. Every check only reads, and a finding says what to do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from time import monotonic
from typing import Any, Literal

import redis

from ..cloud.calls import Call, CallFailed, Service
from ..cloud.session import Client
from ..config.settings import Settings
from ..errors import InvalidInput, MoorageError
from ..ledger import reading
from ..ledger.leases import WorkerInfo
from ..ledger.store import Store
from ..ledger.target import Target
from .configuration import load_configuration

Ping = Callable[[Sequence[WorkerInfo]], Iterable[str]]

_READS = (
    Call(Service.IKS, "GET", "/v1/versions"),
    Call(Service.VPC, "GET", "/vpcs", {"limit": "1"}),
)


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "problem"]
    detail: str


def workers_for(settings: Settings, store: Store) -> list[WorkerInfo]:
    """The live workers that could take a run started with these settings."""
    wanted = (settings.cloud_id, settings.read_only)
    targets = ((each, Target.of_lane(each.lane)) for each in reading.live_workers(store))
    return [worker for worker, target in targets if (target.cloud, target.read_only) == wanted]


def check_configuration(settings: Settings) -> Finding:
    if settings.config_path is None:
        return Finding("configuration", "ok", "MOORAGE_CONFIG is not set, and none is needed.")
    try:
        configuration = load_configuration(settings.config_path)
    except InvalidInput as error:
        return Finding("configuration", "problem", str(error))
    counts = f"tokens: {len(configuration.tokens)}, schedules: {len(configuration.schedules)}"
    return Finding("configuration", "ok", f"{settings.config_path} is valid ({counts}).")


def check_durability(store: Store) -> Iterator[Finding]:
    told = _ask(store.redis.info) | _ask(lambda: store.redis.config_get("appendfsync"))
    yield Finding("persistence", *_persistence(told))
    yield Finding("eviction", *_eviction(told))


def check_workers(settings: Settings, workers: Sequence[WorkerInfo], ping: Ping) -> Finding:
    if not workers:
        text = f"No worker serves {settings.cloud_label}. Start `moorage worker` or `moorage up`."
        return Finding("workers", "problem", text)
    answered = set(ping(workers))
    troubles = [
        f"{worker.name} cannot sign in: {worker.problem}"
        if worker.problem
        else f"{worker.name} did not answer through the queue. It is busy, stopping or stuck."
        for worker in workers
        if worker.problem or worker.name not in answered
    ]
    if troubles:
        return Finding("workers", "problem", " ".join(troubles))
    return Finding("workers", "ok", f"{len(workers)} answered through the queue.")


def check_cloud(settings: Settings, workers: Sequence[WorkerInfo]) -> Iterator[Finding]:
    accounts = sorted({Target.of_lane(worker.lane).account for worker in workers} - {""})
    if not settings.credentials:
        if accounts:
            text = "There is no key here, so the endpoints were not tried. The workers have one."
            yield Finding("credentials", "ok", text)
        else:
            yield Finding("credentials", "problem", "Set IBMCLOUD_API_KEY where the workers run.")
        return
    with closing(Client(settings)) as client:
        try:
            account = client.account_id()
        except MoorageError as error:
            yield Finding("credentials", "problem", str(error))
            return
        text = f"Signed in to account {account} of {settings.cloud_label}."
        if accounts and account not in accounts:
            text += f" The workers serve only {', '.join(accounts)}. Give them this key."
            yield Finding("credentials", "problem", text)
        else:
            yield Finding("credentials", "ok", text)
        with ThreadPoolExecutor() as pool:
            yield from pool.map(lambda call: _check_endpoint(settings, client, call), _READS)


def _check_endpoint(settings: Settings, client: Client, call: Call) -> Finding:
    check = f"{call.service} endpoint"
    try:
        url = settings.endpoint(call.service, settings.region)
        if client.session(settings.region, monotonic()).get(call) is None:
            return Finding(check, "problem", f"{url} answered 404 to {call}. Check its path.")
    except CallFailed as error:
        # The service is there, and a key need not reach one that no stack uses.
        return Finding(check, "warning" if error.answer.status == 403 else "problem", str(error))
    except InvalidInput as error:
        return Finding(check, "problem", str(error))
    return Finding(check, "ok", f"{url} answers.")


def _ask(question: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    try:
        return question()
    except redis.ResponseError:  # managed services often disable CONFIG
        return {}


def _persistence(told: dict[str, Any]) -> tuple[Any, str]:
    if told.get("aof_enabled") == 0:
        return "problem", "A restart may lose runs and ownership. Set appendonly yes in Redis."
    if told.get("aof_last_write_status", "ok") != "ok":
        return "problem", "Redis cannot write its append-only file. Free space on its disk."
    if (fsync := told.get("appendfsync")) == "always":
        return "ok", "Every write is on disk before Redis answers."
    if fsync is None:
        return "warning", "Redis does not say how it persists. Make sure appendfsync is always."
    return "warning", f"A crash may lose the latest writes. Change appendfsync {fsync} to always."


def _eviction(told: dict[str, Any]) -> tuple[Any, str]:
    if (policy := told.get("maxmemory_policy")) is None:
        return "warning", "Redis does not say if it evicts. Make sure its policy is noeviction."
    if policy != "noeviction":
        return (
            "problem",
            f"Redis may evict records. Change maxmemory-policy {policy} to noeviction.",
        )
    if (limit := told.get("maxmemory")) and told["used_memory"] > 0.9 * limit:
        return "warning", "Redis has used over 90% of its maxmemory. Raise it."
    return "ok", "Redis evicts nothing."
