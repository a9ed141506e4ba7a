"""Serves the API until it is told to stop."""

import logging
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from ..processes.ports import reserve, url_of

log = logging.getLogger(__name__)

_GRACE_SECONDS = 5


def make_server(app: FastAPI) -> uvicorn.Server:
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="on",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
    )
    # So that event streams close by themselves, and are not cut off after the grace time.
    app.state.is_stopping = lambda: server.should_exit
    return server


def serve(app: FastAPI, host: str, port: int) -> None:
    with reserve("The API", host, port, "--port") as listener, suppress(KeyboardInterrupt):
        log.info("The API is at %s", url_of(host, listener.getsockname()[1]))
        make_server(app).run([listener])
