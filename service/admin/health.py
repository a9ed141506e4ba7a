"""What `moorage doctor` checks. No check changes a run, and a finding says what to do."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import Literal

from ...config.redis_checks import durability
from ...config.settings import Settings
from ...errors import InvalidInput, MoorageError
from ...ledger import reading
from ...ledger.leases import WorkerInfo
from ...ledger.store import Store
from ...ledger.target import Target
from ...ledger.transitions.admin import upgrade
from ...sdk.registry import APIS
from ...transport.calls import Call, CallFailed
from ...transport.session import Client
from ..access.accounts import AccountKey, account_keys
from ..configuration.loading import Configuration, load_configuration
from ..configuration.sections import Account
from ..notifications.destinations import WebhookDestination
from ..runs.run_service import RunService
from ..runs.stranding import stranded_runs
from . import replicas
from .key_need import cannot_sign_in
from .upgrading import still_at_work

Ping = Callable[[Sequence[WorkerInfo]], Iterable[str]]

_MOST_RUNS = 5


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
        for number, webhook in enumerate(configuration.notifications.webhooks, 1):
            if os.environ.get(webhook.secret_env):  # only some processes need it
                WebhookDestination(webhook, number).sender()
    except InvalidInput as error:
        return Finding("configuration", "problem", str(error))
    counts = f"tokens: {len(configuration.tokens)}, schedules: {len(configuration.schedules)}"
    return Finding("configuration", "ok", f"{settings.config_path} is valid ({counts}).")


def check_durability(store: Store, shared_url: str | None = None) -> Iterator[Finding]:
    verdicts = durability(store.redis)
    if shared_url:
        found = replicas.describe(store)
        verdicts["replicas"] = found.status, found.detail
        if sentinels := replicas.check_sentinels(shared_url):
            verdicts["sentinels"] = sentinels
    for check, (status, detail) in verdicts.items():
        yield Finding(check, "warning" if status == "untold" else status, detail)


def check_workers(
    settings: Settings, workers: Sequence[WorkerInfo], ping: Ping, needs_key: bool | None = True
) -> Finding:
    if not workers:
        text = f"No worker serves {settings.cloud_label}. Start `moorage worker` or `moorage up`."
        return Finding("workers", "problem", text)
    workers = [
        each if cannot_sign_in(each.problem, lambda: needs_key) else replace(each, problem="")
        for each in workers
    ]
    # A worker has an entry for each of its accounts.
    answered = set(ping(list({worker.name: worker for worker in workers}.values())))
    troubles = [
        f"{worker.name} cannot sign in: {worker.problem}"
        if worker.problem
        else f"{worker.name} did not answer through the queue. It is busy, stopping or stuck."
        for worker in workers
        if worker.problem or worker.name not in answered
    ]
    if troubles:
        return Finding("workers", "problem", " ".join(dict.fromkeys(troubles)))
    return Finding("workers", "ok", f"{len(answered)} answered through the queue.")


def check_releases(store: Store) -> Finding | None:
    found = upgrade(store, peek=True)
    if not found.older:
        return None
    if not found.upgraded:
        return Finding("releases", "warning", still_at_work(found.older))
    text = (
        f"Workers of an earlier release came back after the upgrade: {', '.join(found.older)}. "
        "Stop them now, since they would misread this release's runs."
    )
    return Finding("releases", "problem", text)


def check_runs(service: RunService, *, embedded: bool) -> Finding:
    by_cause: dict[str, list[str]] = {}
    for run, why in stranded_runs(service):
        by_cause.setdefault(why, []).append(run.id)
    if not by_cause:
        return Finding("runs", "ok", "None is stranded.")
    troubles = []
    for why, ids in by_cause.items():
        more = f" and {len(ids) - _MOST_RUNS} more" if ids[_MOST_RUNS:] else ""
        troubles.append(f"Stranded: {', '.join(ids[:_MOST_RUNS])}{more}. {why}")
    if embedded:
        troubles.append("`moorage watch RUN` starts a worker too.")
    return Finding("runs", "problem", " ".join(troubles))


def check_cloud(
    settings: Settings, workers: Sequence[WorkerInfo], needs_key: bool | None = True
) -> Iterator[Finding]:
    """The keys that are here, what each can do, each configured account, and the endpoints."""
    try:
        configuration = load_configuration(settings.config_path)
    except InvalidInput:  # it has a finding of its own
        configuration = Configuration()
    served = {Target.of_lane(each.lane).account for each in workers if not each.problem} - {""}
    keys: dict[str, AccountKey] = {}
    try:
        keys = {key.name: key for key in account_keys(configuration)}
    except InvalidInput as error:
        yield Finding("account keys", "problem", str(error))
    with ExitStack() as open_clients:
        signed_in: dict[str, Client] = {}

        def sign_in(own: Settings) -> str:
            client = open_clients.enter_context(closing(Client(own, APIS)))
            signed_in.setdefault(account := client.account_id(), client)
            return account

        if settings.credentials or keys or served or needs_key:
            yield _check_credentials(settings, configuration, served, sign_in, bool(keys))
        else:
            text = "Without an IBM key, only what uses connections or plug-ins can run."
            cure = "For IBM Cloud, set IBMCLOUD_API_KEY where the workers run."
            status = "warning" if needs_key is None else "ok"
            yield Finding("credentials", status, f"{text} {cure}")
        for name, account in configuration.accounts.items():
            try:
                if key := keys.get(name):
                    key.require_account(sign_in(key.settings(settings)))
            except MoorageError as error:
                yield Finding(f"account {name}", "problem", str(error))
                continue
            yield _check_account(settings, name, account, served, account.id in signed_in)
        if client := next(iter(signed_in.values()), None):
            probes = [api.probe for api in APIS.values() if api.probe]
            with ThreadPoolExecutor() as pool:
                yield from pool.map(partial(_check_endpoint, settings, client), probes)
        for account_id, client in signed_in.items():
            whose = f" of {configuration.account_name(account_id)}" if len(signed_in) > 1 else ""
            yield from _check_abilities(settings, client, f"key{whose}")


def _check_credentials(
    settings: Settings,
    configuration: Configuration,
    served: set[str],
    sign_in: Callable[[Settings], str],
    has_named_keys: bool,
) -> Finding:
    if not settings.credentials:
        if has_named_keys:
            return Finding("credentials", "ok", "The keys here are those of named accounts.")
        if not served:
            named = [each.key_env for each in configuration.accounts.values() if each.key_env]
            variables = ", ".join(named) or "IBMCLOUD_API_KEY"
            return Finding("credentials", "problem", f"Set {variables} where the workers run.")
        text = "There is no key here, so the endpoints were not tried. The workers have one."
        return Finding("credentials", "ok", text)
    try:
        account = sign_in(settings)
    except MoorageError as error:
        return Finding("credentials", "problem", str(error))
    text = f"Signed in to account {configuration.account_name(account)} of {settings.cloud_label}."
    if served and account not in served:
        names = ", ".join(sorted(map(configuration.account_name, served)))
        text += f" The workers serve only {names}. Give them this key."
        return Finding("credentials", "problem", text)
    return Finding("credentials", "ok", text)


def _check_account(
    settings: Settings, name: str, account: Account, served: set[str], has_key: bool
) -> Finding:
    check = f"account {name}"
    key = f"The key here is for {account.id}." if has_key else "Its key is not here."
    if account.id in served:
        return Finding(check, "ok", f"A worker serves it. {key}")
    variable = account.key_env or "IBMCLOUD_API_KEY"
    if settings.redis_url:
        text = f"No worker serves it. Start one with its key in {variable}. {key}"
        return Finding(check, "problem", text)
    if has_key:
        return Finding(check, "ok", f"Each command starts its own worker. {key}")
    return Finding(check, "warning", f"No worker serves it. {key} Set {variable} to use it.")


def _check_abilities(settings: Settings, client: Client, key: str) -> Iterator[Finding]:
    """Never a problem, since a key may be limited on purpose."""
    cloud = client.session(settings.region, monotonic(), patient=True)
    for api in APIS.values():
        for name, work, possible, detail in api.abilities(cloud):
            verdict = {True: "Can", False: "Cannot", None: "Not known whether it can"}[possible]
            status = "warning" if possible is False else "ok"
            yield Finding(f"{key}: {name}", status, f"{verdict} {work}. {detail}".strip())


def _check_endpoint(settings: Settings, client: Client, call: Call) -> Finding:
    check = f"{call.api.name} endpoint"
    try:
        url = call.api.address(settings, settings.region)
        if client.session(settings.region, monotonic()).get(call) is None:
            return Finding(check, "problem", f"{url} answered 404 to {call}. Check its path.")
    except CallFailed as error:
        # The service is there, and a key need not reach one that no stack uses.
        return Finding(check, "warning" if error.answer.status == 403 else "problem", str(error))
    except InvalidInput as error:
        return Finding(check, "problem", str(error))
    return Finding(check, "ok", f"{url} answers.")
