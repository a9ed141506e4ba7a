"""Serves the API until it is told to stop."""

import logging
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from ..processes.ports import reserve, url_of

log = logging.getLogger(__name__)

_GRACE_SECONDS = 2  # an event stream would otherwise keep the process alive until its run ends


def make_server(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(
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


def serve(app: FastAPI, host: str, port: int) -> None:
    with reserve("The API", host, port, "--port") as listener, suppress(KeyboardInterrupt):
        log.info("The API is at %s", url_of(host, listener.getsockname()[1]))
        make_server(app).run([listener])
