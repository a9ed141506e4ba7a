"""Puts the API together."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from importlib.metadata import version
from threading import Thread

from fastapi import FastAPI

from ...config.links import public_url
from ...config.settings import Settings
from ...errors import MoorageError
from ...ledger.store import explained_failures
from ...service.access.api_tokens import ApiTokens
from ...service.configuration.loading import Configuration
from ...service.runs.run_service import RunService
from ...service.runs.starting import Caller
from ...transport.calls import CallFailed
from ..chat.slack_app import SlackApp
from ..console.app import add_console, warm_up
from . import clusters, events, new_runs, runs, slack_events
from .openapi import describe_bodies
from .probes import monitoring_router
from .problems import answer_errors_with_problems, documented
from .request_log import RequestLog

log = logging.getLogger(__name__)


def create_app(
    settings: Settings,
    configuration: Configuration,
    service: RunService | None = None,
    *,
    own: bool = False,
) -> FastAPI:
    """Raises if a secret that the configuration names is not set, or Redis cannot be reached.

    `own` is for a command that serves its user a console, with no token and behind no proxy.
    """
    tokens = ApiTokens(configuration)
    for warning in () if own else tokens.warnings:
        log.warning("%s", warning)
    service = (service or RunService.connect(settings)).for_others(configuration)
    replace(service, caller=Caller.local("api")).rules.tighten()
    slack = SlackApp.if_configured(service, configuration)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        Thread(target=warm_up, args=[app.state.site], daemon=True).start()
        Thread(target=_learn_account, args=[service], daemon=True).start()
        with slack or nullcontext():
            yield

    app = FastAPI(
        title="Moorage",
        summary="Durable provisioning workflows for IBM Cloud and Kubernetes",
        version=version("moorage"),
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        docs_url=None,  # the console serves its own, which loads no third party's script
        redoc_url=None,
    )
    app.state.service = service
    app.state.tokens = tokens
    app.state.streams = events.Streams()
    app.state.slack = slack
    app.state.is_stopping = lambda: False
    for router in (new_runs.router, runs.router, events.router, clusters.router):
        app.include_router(router, prefix="/v1", responses=documented(401, 403, 422, 429, 503))
    if slack and slack.by_http:
        app.include_router(slack_events.router)
    app.include_router(monitoring_router(service, settings))
    add_console(app, service, tokens, None if own else public_url())
    app.add_middleware(RequestLog)
    answer_errors_with_problems(app)
    describe_bodies(app)
    return app


def _learn_account(service: RunService) -> None:
    """Ahead of the first request, which must not wait for IAM. If it fails, that one says why."""
    with suppress(CallFailed, MoorageError), explained_failures():
        service.targeting.target()
