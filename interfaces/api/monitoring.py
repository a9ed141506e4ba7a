"""For probes and Prometheus. These need no token, and so name no stack, run or worker."""

import asyncio
import time

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from ...config.settings import Settings
from ...errors import Unavailable
from ...ledger.store import Store, explained_failures
from ...service.health import workers_for
from ...service.metrics import exposition
from ...tasks.app import make_app
from ...tasks.ping import answering
from .problems import documented

PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"
FRESH_SECONDS = 1.0
# The real message may hold Redis's address.
NO_REDIS = "Redis cannot be used. `moorage doctor` says why."


def monitoring_router(settings: Settings, store: Store) -> APIRouter:
    router = APIRouter(tags=["monitoring"])
    readiness = _Readiness(settings, store)

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        """This process is alive. It asks nothing of Redis."""
        return {"status": "ok"}

    @router.get("/readyz", responses=documented(503))
    async def readyz() -> dict[str, str]:
        """A worker has just answered a message through the Celery queue."""
        if trouble := await readiness.trouble():
            raise Unavailable(trouble)
        return {"status": "ready"}

    text = {"content": {"text/plain": {"schema": {"type": "string"}}}}

    @router.get("/metrics", response_class=Response, responses={200: text} | documented(503))
    def metrics() -> Response:
        """The whole service's metrics, in Prometheus's text format."""
        try:
            return Response(exposition(store), media_type=PROMETHEUS_TEXT)
        except Unavailable:
            raise Unavailable(NO_REDIS) from None

    return router


class _Readiness:
    """Callers share one round trip, so that however many ask they cannot flood the workers."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store, self._app = settings, store, make_app(settings)
        self._lock = asyncio.Lock()
        self._trouble, self._stale_at = "", 0.0

    async def trouble(self) -> str:
        async with self._lock:
            if time.monotonic() >= self._stale_at:
                self._trouble = await run_in_threadpool(self._round_trip)
                self._stale_at = time.monotonic() + FRESH_SECONDS
            return self._trouble

    def _round_trip(self) -> str:
        try:
            with explained_failures():
                if not (workers := workers_for(self._settings, self._store)):
                    return "No worker serves this cloud. Start `moorage worker`."
            if not any(answering(self._app, self._store, workers)):
                return "No worker answered through the queue. They are busy, stopping or stuck."
        except Unavailable:
            return NO_REDIS
        return ""
