"""One worker: Celery's thread pool, the waking loop, heartbeats and the periodic jobs."""

import gc
import logging
import os
import secrets
import socket
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from celery import signals
from celery.apps import worker as celery_worker
from kombu.entity import Queue

from ..config.celery_settings import REQUESTS_QUEUE
from ..config.logs import set_up_logging
from ..config.redis_checks import durability_warnings
from ..config.settings import EMBEDDED, Reader, Settings
from ..errors import Unavailable
from ..ledger.connection import connect
from ..ledger.leases import HEARTBEAT_SECONDS, Leases
from ..ledger.store import Store, explained_failures
from ..ledger.transitions.presence import CHECK_SECONDS, Presence
from ..sdk import registry
from ..sdk.registry import APIS
from ..service.admin.metrics import CallCounter
from ..service.admin.upgrading import wait_for_older_workers
from ..service.configuration.loading import load_configuration
from ..service.runs.run_service import RunService
from ..transport.session import Client
from ..workflows.engine import Engine
from ..workflows.limiter import shared_limiter
from ..workflows.model.connections import Connections
from .app import make_app, shared_redis_url
from .chains import Chains
from .engines import Engines
from .identity import Key, WorkerIdentity, worker_keys
from .periodic import WorkerContext, repeat, service_jobs
from .ping import answer_pings
from .requests import accept_requests
from .rows import GatheringConsumer
from .surveys import take_survey
from .threads import Threads
from .waking import Waker

log = logging.getLogger(__name__)

SIGN_IN_SECONDS = 1.0
LOOP_SECONDS = 0.1
COUNTING_SECONDS = 2.0


def run_worker(
    settings: Settings,
    *,
    threads: int = 32,
    name: str | None = None,
    schedules: bool = True,
    with_keys: bool = True,
) -> int:
    """Works until SIGTERM or SIGINT, and lets the calls in flight finish. Gives the exit code."""
    set_up_logging()
    # Celery leaves logging alone once this signal has a receiver.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    # What Celery prints on a signal bypasses logging, and would be the only lines not in JSON.
    celery_worker.safe_say = lambda msg, f=None: log.info("%s", msg)
    for problem in registry.problems():
        log.warning("%s", problem)
    configuration = load_configuration(settings.config_path)
    store = Store(connect(shared_redis_url(settings)))
    with explained_failures():
        store.check_format()
        for warning in durability_warnings(store.redis):
            log.warning("%s", warning)
    wait_for_older_workers(store)

    # The name is also its queue's, so two workers must never share one.
    name = f"{name or f'{socket.gethostname()}-{os.getpid()}'}-{secrets.token_hex(2)}"
    calls = CallCounter(store)
    new_client = partial(
        Client, apis=APIS, limiter=shared_limiter(store, settings), on_answer=calls.count
    )
    keys = worker_keys(settings, configuration, new_client) if with_keys else []
    identity = WorkerIdentity(name, settings, configuration, keys, store)
    own_client = next((key.client for key in keys if not key.named), None)
    service = RunService.on(store, settings, own_client).for_others(configuration)
    service.acting_as(name, "worker").rules.tighten()
    leases, pool = Leases(store, name, has=registry.versions()), Threads(threads)
    rule = configuration.approval_rule
    connections = Connections(configuration.connections, Reader(os.environ).flag(EMBEDDED))
    engine_with = partial(
        Engine,
        leases,
        time_scale=settings.time_scale,
        approvals=rule,
        connections=connections,
        hooks=configuration.hooks.listed(),
    )
    keyless = new_client(replace(settings, credentials=None))
    engines = Engines(identity, service.targeting, store, engine_with, keyless)
    app = make_app(settings)
    app.conf.task_queues = [Queue(identity.queue, no_declare=True), Queue(REQUESTS_QUEUE)]
    waker = Waker(leases, identity, pool, Chains(app, engines, pool, identity.queue))
    answer_pings(app, store, name)
    context = WorkerContext(service, identity.target, identity.targets, schedules)
    accept_requests(app, context)

    draining, stopped = threading.Event(), threading.Event()

    def stop_claiming(**_: Any) -> None:
        draining.set()

    signals.worker_shutting_down.connect(stop_claiming)
    worker = app.Worker(  # pyright: ignore[reportCallIssue]
        hostname=f"moorage@{name}",
        concurrency=threads,
        without_mingle=True,
        without_gossip=True,
        quiet=True,
        consumer_cls=GatheringConsumer,
    )
    # This also keeps Celery's loop from sleeping for a second on a SIGTERM.
    worker.timer.call_repeatedly(LOOP_SECONDS, worker.consumer.send_events)
    accounts = [each.id for each in configuration.accounts.values()]
    one_heartbeat = threading.Lock()  # so that an older one cannot land after a newer

    def heartbeat() -> None:
        with one_heartbeat:
            leases.heartbeat(*identity.infos(), configured=accounts)

    def sign_in(key: Key) -> None:
        if not key.account:
            identity.sign_in(key)
            heartbeat()  # it may take the account's runs from now on, so it says so at once

    for key in keys:
        repeat(partial(sign_in, key), SIGN_IN_SECONDS, draining)
    # Heartbeats go on while the pool drains, or a slow call's lease would pass to another worker.
    repeat(heartbeat, HEARTBEAT_SECONDS, stopped)
    repeat(Presence(store, name).check, CHECK_SECONDS, stopped)
    repeat(waker.wake_due, 0, draining)
    repeat(partial(take_survey, store, identity), 0, draining)
    repeat(calls.flush, COUNTING_SECONDS, draining)
    for job, seconds in service_jobs(context):
        repeat(job, seconds, draining)
    log.info("Worker %s serves %s", name, settings.cloud_label)
    if configuration.accounts:
        held = ", ".join(key.named.name for key in keys if key.named)
        log.info("Of the named accounts, it has keys for: %s", held or "none")
    gc.freeze()  # so that collections need not walk everything that was imported
    try:
        worker.start()
    finally:
        draining.set()
        stopped.set()
        with suppress(Unavailable):
            leases.sign_off(identity.infos()[0], pool.unstarted())
            calls.flush()
    return worker.exitcode or 0
