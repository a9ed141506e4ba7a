"""Serves the API until it is told to stop."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import uvicorn
from fastapi import FastAPI

from ...service.console import addresses
from ...tasks.periodic import repeat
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
        url = url_of(host, listener.getsockname()[1])
        with _announced(app, app.state.site.public_url or url):
            log.info("The API is at %s", url)
            make_server(app).run([listener])


@contextmanager
def serving_in_background(app: FastAPI, port: int) -> Iterator[str]:
    """For a command that has a console of its own, on this machine only. Gives its address."""
    with reserve("The console", "127.0.0.1", port, "--port") as listener:
        server = make_server(app)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield url_of("127.0.0.1", listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join(_GRACE_SECONDS + 1)


@contextmanager
def _announced(app: FastAPI, url: str) -> Iterator[None]:
    """So that `moorage console` finds it."""
    stop = threading.Event()
    repeat(partial(addresses.announce, app.state.service, url), addresses.RENEW_SECONDS, stop)
    try:
        yield
    finally:
        stop.set()
