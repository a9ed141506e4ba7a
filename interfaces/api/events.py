"""A run's history as server-sent events. A stream holds no thread while it waits."""

import json
import time
from collections import Counter
from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from fastapi.responses import StreamingResponse

from ...config.redis_url import REDIS_PATIENCE_SECONDS
from ...errors import MoorageError, Unavailable
from ...ledger.states import ENDED
from ...service.access.permissions import GrantedService
from ...service.runs.models import Event, RunSummary
from .callers import Authenticated
from .problems import documented

router = APIRouter(responses=documented(404))

_POLL_SECONDS = 0.5
_KEEP_ALIVE_SECONDS = 15  # proxies close a silent connection
_READING_THREADS = 4
_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


class Streams:
    def __init__(self) -> None:
        self.open: Counter[str] = Counter()
        # Threads of their own, so that many streams cannot hold up other requests.
        self._threads = anyio.CapacityLimiter(_READING_THREADS)

    async def news(
        self, access: GrantedService, run_id: str, after: int
    ) -> tuple[RunSummary, list[Event]]:
        """The state is read first: if the run had stopped, these events are its last."""
        return await anyio.to_thread.run_sync(
            lambda: (access.summary(run_id), access.events(run_id, after)), limiter=self._threads
        )


async def _counted(access: Authenticated, request: Request) -> AsyncIterator[Streams]:
    streams: Streams = request.app.state.streams
    name, limit = access.grant.name, request.app.state.service.configuration.api.max_streams
    if streams.open[name] >= limit:
        why = f"{name} has {limit} event streams open, which is the limit. Close one first."
        raise HTTPException(429, why, {"Retry-After": "5"})
    streams.open[name] += 1
    try:
        yield streams
    finally:
        streams.open[name] -= 1


@router.get(
    "/runs/{run_id}/events",
    response_class=Response,
    responses={
        200: {"description": "Each `data` is an Event", "content": {"text/event-stream": {}}},
        204: {"description": "The run has ended, and there is nothing after that id"},
    },
)
async def follow_events(
    access: Authenticated,
    run_id: str,
    request: Request,
    streams: Annotated[Streams, Depends(_counted)],
    last_event_id: Annotated[int, Header(ge=0, le=2**31)] = 0,
) -> Response:
    """The run's history, then whatever happens. It closes when the run ends or needs a person."""
    run, events = await streams.news(access, run_id, last_event_id)
    if run.stopped and run.state in ENDED and not events:
        return Response(status_code=204)  # tells an EventSource not to reconnect

    async def stream(run: RunSummary, events: list[Event], after: int) -> AsyncIterator[str]:
        last_sent = last_read = time.monotonic()
        while True:
            if events or time.monotonic() - last_sent > _KEEP_ALIVE_SECONDS:
                yield "".join(map(_frame, events)) or ": waiting\n\n"
                after, last_sent = events[-1].id if events else after, time.monotonic()
            if run.stopped or request.app.state.is_stopping():
                return
            await anyio.sleep(_POLL_SECONDS)
            try:
                run, events = await streams.news(access, run_id, after)
                last_read = time.monotonic()
            except Unavailable:
                # A script takes the end of the stream for the end of the run.
                if time.monotonic() - last_read >= REDIS_PATIENCE_SECONDS:
                    return
                events = []
            except MoorageError:
                return  # the client reconnects, and is then told why

    body = stream(run, events, last_event_id)
    return StreamingResponse(body, media_type="text/event-stream", headers=_HEADERS)


def _frame(event: Event) -> str:
    # As ASCII, since some clients take U+2028 and its like for the end of a line.
    return f"id: {event.id}\ndata: {json.dumps(event.model_dump(mode='json'))}\n\n"
