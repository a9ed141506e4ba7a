"""What `moorage doctor` checks. Every check only reads, and a finding says what to do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from time import monotonic
from typing import Literal

from ..cloud.calls import Call, CallFailed, Service
from ..cloud.session import Client
from ..config.redis_checks import durability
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
    for check, (status, detail) in durability(store.redis).items():
        yield Finding(check, "warning" if status == "untold" else status, detail)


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
