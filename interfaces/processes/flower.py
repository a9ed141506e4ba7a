"""Flower as a window on runs: live, behind a login, and with no way to change anything."""

import asyncio
import logging
import signal
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from celery import Celery
from flower import command, urls
from flower.app import Flower, rewrite_handler
from flower.options import options
from flower.views import BaseHandler
from flower.views.error import NotFoundErrorHandler
from flower.views.tasks import TasksView
from tornado import ioloop, web

from ...config.flower_settings import flower_options, login_source
from ...config.settings import Settings
from ...errors import Unavailable
from ...ledger.connection import connect
from ...ledger.store import Store, explained_failures
from ...tasks.app import make_app, shared_redis_url
from .flower_rows import Rows, recorded_outcomes
from .ports import cannot_listen, url_of

log = logging.getLogger(__name__)

CORRECT_SECONDS = 3


def run_flower(settings: Settings, host: str, port: int) -> None:
    """Serves until SIGTERM or SIGINT, then saves its history."""
    for name, value in (flower_options(settings.home) | {"address": host, "port": port}).items():
        setattr(options, name, value)
    command.extract_settings()
    # It would log each browser's first request, which never has the login, as a warning.
    logging.getLogger("tornado.access").setLevel(logging.ERROR)

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    store = Store(connect(shared_redis_url(settings)))
    store.check_format()
    flower = Viewer(make_app(settings), store)
    try:
        port = flower.start_http_server() or port
    except OSError as error:
        raise cannot_listen("Flower", host, port, "--port", error) from None
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, flower.stop)
    ioloop.PeriodicCallback(flower.correct_rows, CORRECT_SECONDS * 1000).start()
    log.info(
        "Flower is at %s. Its login is in %s.", url_of(host, port), login_source(settings.home)
    )
    flower.start()


class Viewer(Flower):
    def __init__(self, app: Celery, store: Store) -> None:
        super().__init__(capp=app, options=options, **urls.settings)
        self._store = store
        if not isinstance(self.events.state, Rows):
            self.events.state = Rows(
                max_tasks_in_memory=options.max_tasks, max_workers_in_memory=options.max_workers
            )
        own: list[Any] = [
            (r"/tasks", _LiveRows),
            (r"/worker/(.+)", _RowsOfWorker),
            (r"/metrics", NotFoundErrorHandler),  # it asks for no login
        ]
        if options.url_prefix:
            own = [rewrite_handler(handler, options.url_prefix) for handler in own]
        self.add_handlers(r".*", own)

    def find_handler(self, request: Any, **kwargs: Any) -> Any:
        """Whatever routes a later Flower adds, only reads get through."""
        table = self.reverse_url("tasks") + "/datatable"  # a read that the page sends as a POST
        if request.method in ("GET", "HEAD") or request.path == table:
            return super().find_handler(request, **kwargs)
        return self.get_handler_delegate(request, web.ErrorHandler, {"status_code": 403})

    def update_workers(self, workername: str | None = None) -> Any:
        """Workers answer no remote control, so there is nobody to ask."""
        return asyncio.gather()

    async def correct_rows(self) -> None:
        rows = self.events.state
        assert isinstance(rows, Rows)
        rows.trim()
        steps = rows.open_steps()
        try:
            with explained_failures():
                outcomes = await asyncio.to_thread(recorded_outcomes, self._store, list(steps))
        except Unavailable:
            return  # the receiver of events has logged it
        for row_id, outcome in outcomes.items():
            rows.correct(row_id, steps[row_id], outcome)


class _LiveRows(TasksView):
    def render_string(self, template_name: str, **kwargs: Any) -> bytes:
        addition = (Path(__file__).parent / "flower_page.html").read_bytes()
        page = super().render_string(template_name, **kwargs)
        return page.replace(b"</body>", addition + b"</body>")


class _RowsOfWorker(BaseHandler):
    """Flower's own page for a worker needs remote control."""

    @web.authenticated
    def get(self, name: str) -> None:
        self.redirect(f"{self.reverse_url('tasks')}?{urlencode({'worker': name})}")
