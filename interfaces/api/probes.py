"""For probes and Prometheus. These need no token, and so name no stack, run or worker."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Response
from fastapi.concurrency import run_in_threadpool

from ...config.settings import Settings
from ...errors import Unavailable
from ...ledger.store import explained_failures
from ...service.admin.health import workers_for
from ...service.admin.metrics import exposition
from ...service.runs.run_service import RunService
from ...service.runs.stranding import stranded_runs
from ...tasks.app import make_app
from ...tasks.periodic import repeat, stand_in_jobs
from ...tasks.ping import answering
from .problems import documented

PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"
FRESH_SECONDS = 1.0
# The real message may hold Redis's address.
NO_REDIS = "Redis cannot be used. `moorage doctor` says why."
STRANDED = "A run is stranded: no worker serves its account. `moorage doctor` says which."


def monitoring_router(service: RunService, settings: Settings) -> APIRouter:
    router = APIRouter(tags=["monitoring"], lifespan=_standing_in_for_workers)
    readiness = _Readiness(service, settings)

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        """This process is alive. It asks nothing of Redis."""
        return {"status": "ok"}

    @router.get("/readyz", responses=documented(503))
    async def readyz() -> dict[str, str]:
        """A worker has just answered a message through the Celery queue, and no run is stranded."""
        if trouble := await readiness.trouble():
            raise Unavailable(trouble)
        return {"status": "ready"}

    text = {"content": {"text/plain": {"schema": {"type": "string"}}}}

    @router.get("/metrics", response_class=Response, responses={200: text} | documented(503))
    def metrics() -> Response:
        """The whole service's metrics, in Prometheus's text format."""
        try:
            return Response(exposition(service.store, service.settings), media_type=PROMETHEUS_TEXT)
        except Unavailable:
            raise Unavailable(NO_REDIS) from None

    return router


@asynccontextmanager
async def _standing_in_for_workers(app: FastAPI) -> AsyncIterator[None]:
    stop = threading.Event()
    for job, seconds in stand_in_jobs(app.state.service):
        repeat(job, seconds, stop)
    try:
        yield
    finally:
        stop.set()


class _Readiness:
    """Callers share one round trip, so that however many ask they cannot flood the workers."""

    def __init__(self, service: RunService, settings: Settings) -> None:
        self._service, self._app = service, make_app(settings)
        self._lock = asyncio.Lock()
        self._trouble, self._stale_at = "", 0.0

    async def trouble(self) -> str:
        async with self._lock:
            if time.monotonic() >= self._stale_at:
                self._trouble = await run_in_threadpool(self._round_trip)
                self._stale_at = time.monotonic() + FRESH_SECONDS
            return self._trouble

    def _round_trip(self) -> str:
        service = self._service
        try:
            with explained_failures():
                workers = workers_for(service.settings, service.store)
                is_stranded = any(stranded_runs(service))
            if not workers:
                text = "No worker serves this cloud. Start `moorage worker`."
                return f"{text} A run is stranded until then." if is_stranded else text
            if is_stranded:
                return STRANDED
            if not any(answering(self._app, service.store, workers)):
                return "No worker answered through the queue. They are busy, stopping or stuck."
        except Unavailable:
            return NO_REDIS
        return ""
