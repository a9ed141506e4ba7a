"""The whole service on one machine: Redis, a worker, the API and Flower."""

import logging
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

from ...config.flower_settings import (
    LOGIN_VARIABLE,
    flower_environment,
    flower_logins,
    flower_options,
    login_file,
    login_source,
)
from ...config.links import PUBLIC_URL_VARIABLE, public_url
from ...config.redis_url import display_url
from ...config.settings import Settings
from ...errors import Unavailable
from ...ledger.connection import connect
from ...ledger.store import Store, explained_failures
from ...service.access.accounts import account_keys
from ...service.access.api_tokens import ApiTokens
from ...service.admin.health import workers_for
from ...service.configuration.loading import Configuration, load_configuration, read_secret
from ...service.notifications.destinations import destinations
from .activity import is_active
from .embedded import Services, local_services
from .ports import is_listening, reserve, url_of
from .supervisor import ChildProcess, Restarts

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
WORKER_WITH_SCHEDULES = (sys.executable, "-P", "-m", "moorage", "worker")
SERVER_GRACE_SECONDS = 15.0
CHECK_SECONDS = 0.2


@dataclass(frozen=True)
class Addresses:
    api_host: str
    api_port: int
    flower_port: int


def run_everything(settings: Settings, wanted: Addresses, say: Callable[[str], None]) -> None:
    """Until SIGTERM or Ctrl-C. A second one stops waiting for the calls in flight."""
    configuration = load_configuration(settings.config_path)
    _check_secrets(configuration)
    flower_options(settings.home)
    public_url()
    with (
        reserve("The API", wanted.api_host, wanted.api_port, "--api-port") as api,
        reserve("Flower", LOOPBACK, wanted.flower_port, "--flower-port") as flower,
    ):
        at = Addresses(wanted.api_host, api.getsockname()[1], flower.getsockname()[1])
    stop = _stop_on_signal()
    grace = settings.write_timeout + 10
    with ExitStack() as stack:
        services = stack.enter_context(
            local_services(
                settings,
                worker=True,
                is_active=is_active,
                worker_command=WORKER_WITH_SCHEDULES,
                host_grace_seconds=grace,
            )
        )
        store = Store(stack.enter_context(connect(services.url)))
        store.check_format()
        children: list[ChildProcess] = []
        stack.callback(_stop, children)
        shared = replace(settings, redis_url=services.url)
        _start(children, shared, configuration, at, grace if settings.redis_url else None)

        while not stop.is_set() and not _ready(shared, store, at):
            services.check()
            for child in children:
                child.check_started()
            stop.wait(CHECK_SECONDS)
        if not stop.is_set():
            say(_directory(settings, services, at))
        restarts = Restarts()
        while not stop.wait(CHECK_SECONDS):
            _revive(services, restarts)
            for child in children:
                child.revive()
        say("Stopping, once the calls in flight have finished. Runs carry on at the next start.")


def _check_secrets(configuration: Configuration) -> None:
    """Here the API and the only worker share one environment, so it must hold all of them."""
    ApiTokens(configuration)
    account_keys(configuration)
    if oidc := configuration.console.oidc:
        read_secret(oidc.client_secret_env, "signing in with OpenID Connect")
    for destination in destinations(configuration):
        destination.sender()
    if slack := configuration.slack:
        takes_commands = [name for name in (slack.signing_secret_env, slack.app_token_env) if name]
        for variable in (slack.bot_token_env, *takes_commands) if takes_commands else ():
            read_secret(variable, "Slack")


def _stop_on_signal() -> threading.Event:
    stop = threading.Event()

    def on_signal(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        # From another thread: this one may have been interrupted inside the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    return stop


def _start(
    children: list[ChildProcess],
    settings: Settings,
    configuration: Configuration,
    at: Addresses,
    worker_grace: float | None,
) -> None:
    flower = ["flower", "--host", LOOPBACK, "--port", str(at.flower_port)]
    # In a folder of its own, so that it finds no .env file with a key in it.
    folder = login_file(settings.home).parent
    keys = {key.variable: key.value for key in account_keys(configuration)}
    no_keys = dict.fromkeys(keys, "")  # empty, so that no .env file fills them
    console = {PUBLIC_URL_VARIABLE: public_url() or url_of(at.api_host, at.api_port)}
    env = flower_environment(settings) | no_keys | console
    children.append(ChildProcess("Flower", flower, env, SERVER_GRACE_SECONDS, folder))
    api = ["api", "--host", at.api_host, "--port", str(at.api_port)]
    # Without named accounts, the API's key is how it learns the account before a worker is up.
    env = (replace(settings, credentials=None) if configuration.accounts else settings).to_env()
    children.append(ChildProcess("The API", api, env | no_keys, SERVER_GRACE_SECONDS))
    if worker_grace:
        children.append(
            ChildProcess("The worker", ["worker"], settings.to_env() | keys, worker_grace)
        )


def _ready(settings: Settings, store: Store, at: Addresses) -> bool:
    with explained_failures():
        return (
            is_listening(at.api_host, at.api_port)
            and is_listening(LOOPBACK, at.flower_port)
            and bool(workers_for(settings, store))
        )


def _revive(services: Services, restarts: Restarts) -> None:
    if not services.intact() and restarts.allow():
        log.warning("Redis or the worker has stopped. Starting it again.")
        try:
            services.revive()
        except (Unavailable, OSError) as error:
            log.error("%s", error)


def _stop(children: list[ChildProcess]) -> None:
    with ExitStack() as stack:
        for child in children:
            child.ask_to_stop()
            stack.callback(child.finish)


def _directory(settings: Settings, services: Services, at: Addresses) -> str:
    api = url_of(at.api_host, at.api_port)
    prefix = flower_options(settings.home)["url_prefix"]
    flower = f"{url_of(LOOPBACK, at.flower_port)}{f'/{prefix}' if prefix else ''}/tasks"
    source = login_source(settings.home)
    login = f"as in {source}"
    if source != LOGIN_VARIABLE:
        login = f"{flower_logins(settings.home)[0]} (kept in {source})"
    logs = f", logs to {services.worker_log}" if services.worker_log else ""
    return "\n".join(
        [
            "Moorage is up. Ctrl-C stops it.",
            f"  API     {api}  (/docs, /readyz, /metrics)",
            f"  Console {public_url() or api}  (`moorage console` signs you in)",
            f"  Flower  {flower}",
            f"  Login   {login}",
            f"  Worker  serves {settings.cloud_label}{logs}",
            f"  Redis   {display_url(services.url)}",
        ]
    )
