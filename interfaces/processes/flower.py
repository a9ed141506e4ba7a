"""Flower as a window on runs: live, behind a login, and with no way to change anything."""

import asyncio
import logging
import signal
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from celery import Celery
from flower import command, urls
from flower.app import Flower, rewrite_handler
from flower.options import options
from flower.views import BaseHandler
from flower.views.error import NotFoundErrorHandler
from flower.views.tasks import TasksView, TaskView
from tornado import template, web

from ...config.broker import primary_url
from ...config.flower_settings import flower_options, login_source
from ...config.links import LOCAL_API_URL, public_url, run_page
from ...config.redis_url import display_url, parse_address
from ...config.settings import Settings
from ...errors import Unavailable
from ...service.runs.run_service import RunService
from ...tasks.app import make_app, shared_redis_url
from .flower_follower import Follower
from .flower_rows import Rows
from .ports import cannot_listen, url_of

log = logging.getLogger(__name__)

CORRECT_SECONDS = 0.5


def run_flower(settings: Settings, host: str, port: int) -> None:
    """Serves until SIGTERM or SIGINT, then saves its history."""
    for name, value in (flower_options(settings.home) | {"address": host, "port": port}).items():
        setattr(options, name, value)
    command.extract_settings()
    # It would log each browser's first request, which never has the login, as a warning.
    logging.getLogger("tornado.access").setLevel(logging.ERROR)

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    console_url = public_url() or LOCAL_API_URL
    service = RunService.connect(settings, shared_redis_url(settings))
    flower = Viewer(make_app(settings), service, console_url)
    loop.run_until_complete(flower.correct_rows())  # so that its first page is true
    try:
        port = flower.start_http_server() or port
    except OSError as error:
        raise cannot_listen("Flower", host, port, "--port", error) from None
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, flower.stop)
    following = loop.create_task(flower.follow_ledger())
    log.info(
        "Flower is at %s. Its login is in %s.", url_of(host, port), login_source(settings.home)
    )
    flower.start()
    following.cancel()
    loop.run_until_complete(asyncio.wait([following]))


class Viewer(Flower):
    def __init__(self, app: Celery, service: RunService, console_url: str) -> None:
        super().__init__(capp=app, options=options, console_url=console_url, **urls.settings)
        self._redis_url = shared_redis_url(service.settings)
        rows = self.events.state
        if not isinstance(rows, Rows):
            rows = Rows(max_workers_in_memory=options.max_workers)
        rows.keep_at_most(options.max_tasks)
        self._rows = self.events.state = rows
        self._follower = Follower(service, options.max_tasks, console_url)
        own: list[Any] = [
            (r"/tasks", _LiveRows),
            (r"/task/(.+)", _OneRow),
            (r"/worker/(.+)", _RowsOfWorker),
            (r"/metrics", NotFoundErrorHandler),  # it asks for no login
        ]
        if options.url_prefix:
            own = [rewrite_handler(handler, options.url_prefix) for handler in own]
        self.add_handlers(r".*", own)

    @property
    def broker_uri(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return display_url(self._redis_url)

    @property
    def broker_uri_with_password(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        """For the page of queues, which makes its own connection each time."""
        return primary_url(parse_address(self._redis_url))

    def find_handler(self, request: Any, **kwargs: Any) -> Any:
        """Whatever routes a later Flower adds, only reads get through."""
        table = self.reverse_url("tasks") + "/datatable"  # a read that the page sends as a POST
        if request.method in ("GET", "HEAD") or request.path == table:
            return super().find_handler(request, **kwargs)
        return self.get_handler_delegate(request, web.ErrorHandler, {"status_code": 403})

    def update_workers(self, workername: str | None = None) -> Any:
        """Workers answer no remote control, so there is nobody to ask."""
        return asyncio.gather()

    async def follow_ledger(self) -> None:
        while True:
            began = time.monotonic()
            await self.correct_rows()
            # A large run takes long to read, and reading must not slow it down.
            rest = max(CORRECT_SECONDS, 3 * (time.monotonic() - began))
            await asyncio.sleep(0 if self._follower.is_rebuilding else rest)

    async def correct_rows(self) -> None:
        heard_of, horizon = self._rows.take_runs_heard_of(), self._rows.horizon
        try:
            readings = await asyncio.to_thread(self._follower.read, heard_of, horizon)
            for reading in readings:
                self._rows.correct(reading)
        except Unavailable:  # the receiver of events has logged it
            await asyncio.sleep(CORRECT_SECONDS)
        except Exception:
            log.exception("Flower could not check its rows against the ledger")
            await asyncio.sleep(10 * CORRECT_SECONDS)
        self._rows.trim()


class _WithAdditions(BaseHandler):
    def render_string(self, template_name: str, **kwargs: Any) -> bytes:
        page = super().render_string(template_name, **kwargs)
        addition = template.Template((Path(__file__).parent / "flower_page.html").read_bytes())
        runs_at = run_page(self.settings["console_url"], "")
        return page.replace(b"</body>", addition.generate(runs_at=runs_at) + b"</body>")


class _LiveRows(_WithAdditions, TasksView): ...


class _OneRow(_WithAdditions, TaskView): ...


class _RowsOfWorker(BaseHandler):
    """Flower's own page for a worker needs remote control."""

    @web.authenticated
    def get(self, name: str) -> None:
        self.redirect(f"{self.reverse_url('tasks')}?{urlencode({'worker': name})}")
