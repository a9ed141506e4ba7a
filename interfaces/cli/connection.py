"""Gives a command its settings, and the service on a shared Redis or on one of its own.

What takes long to import is imported once the worker is starting, so that the two overlap.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ...config.settings import Settings, load_dotenv
from ...errors import InvalidInput, Unavailable
from ..processes.activity import is_active
from ..processes.embedded import Services, local_services, named_keys
from .render import output

if TYPE_CHECKING:
    from ...service.runs.models import Run
    from ...service.runs.run_service import RunService
    from ...workflows.model.request import Request


def read_settings(debug_http: bool = False) -> Settings:
    """From the environment and `.env`."""
    load_dotenv()
    settings = Settings.from_env()
    return replace(settings, debug_http=True) if debug_http else settings


class Connection:
    service: "RunService"
    services: Services

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.embedded = not settings.redis_url
        self._held = ExitStack()
        self._traced = 0
        self._keyless = False  # its run needs no key, so its worker is given none
        self._has_worker = False
        self.plans_here = False  # it starts a worker only if one attempt of its own is not enough

    @property
    def has_key(self) -> bool:
        return bool(self.settings.credentials or named_keys(self.settings))

    def check_account(self, request: "Request", account: str | None) -> None:
        """Refuses an account that could never be served, and says if one's own key is overruled.

        A request that may need no key gets its worker here, once the ledger has said whether.
        """
        from ...service.access.accounts import settings_for
        from ...transport.calls import CallFailed

        if request.rollout:
            self._check_rollout(request, account)
            return
        if not request.needs_account:
            keyless = self.service.targeting.target_of(request, account).keyless
            self.start_worker(keyless=keyless)
            if keyless:
                return
        is_named = account is not None or (request.stack and request.stack.account)
        if not is_named and (self.settings.credentials or not self.embedded):
            return
        targeting = self.service.targeting
        meant = targeting.target(account, request.stack).account
        name = targeting.account_name(meant)
        if self.embedded and meant and meant not in targeting.served():
            # Nobody else will start a worker for it, so the wait would never end.
            with suppress(CallFailed):  # the run will say so
                settings_for(meant, self.settings, self.service.configuration)
        if targeting.has_own_key:
            with suppress(CallFailed):
                if (own := targeting.own_account()) != meant:
                    output.note(
                        f"Account {name} is named, so your own key, which is for account "
                        f"{targeting.account_name(own)}, is not used."
                    )

    def _check_rollout(self, request: "Request", account: str | None) -> None:
        from ...service.access.accounts import settings_for
        from ...service.rollouts.requests import with_accounts
        from ...transport.calls import CallFailed

        targeting = self.service.targeting
        rollout = with_accounts(targeting, request, account).rollout
        if rollout and self.embedded:
            for each in rollout.account_names.keys() - targeting.served():
                with suppress(CallFailed):  # the run will say so
                    settings_for(each, self.settings, self.service.configuration)

    def open(self) -> None:
        from ...service.runs.run_service import RunService
        from ...service.runs.starting import Caller

        service = RunService.connect(self.settings, self.services.url)
        self.service = replace(service, caller=Caller.local("cli"))

    def start_worker(self, *, keyless: bool) -> None:
        """For a command that was `connected` without one."""
        if not self._has_worker:
            self._keyless = keyless
            if not (self.plans_here and (keyless or self.has_key)):
                self.hold(worker=True)
                self.warn_of_weak_redis()

    def plan(self, run_id: str) -> None:
        """Sees to it that someone plans this dry run. Starting a worker would take longest."""
        if not self.plans_here:
            return
        from ...config.logs import set_up_logging
        from ...ledger.reading import live_workers
        from ...service.runs.own_plan import plan_here

        self.plans_here = False
        # One that is at work may have a configuration of its own, with hooks for the plan.
        if not live_workers(self.service.store):
            set_up_logging(
                os.environ | {"MOORAGE_LOG_FORMAT": "text", "MOORAGE_LOG_LEVEL": "error"}
            )
            with redirect_stdout(sys.stderr):  # a plug-in may print
                if plan_here(self.service, run_id):
                    return
        self.start_worker(keyless=self._keyless)

    def is_keyless(self, run_id: str) -> bool:
        from ...ledger.target import Target

        run = self.service.stored(run_id)
        # A rollout's children need keys, though it does not.
        return Target.of_lane(run.lane).keyless and not (run.parent or run.action == "rollout")

    def find_worker(self, run: "Run") -> None:
        """For a command that learns only from the run that it has work for one.

        Without credentials a worker could do nothing, and the wait will say that none is there.
        """
        if run.stopped or not self.embedded:
            return
        self._keyless = self._keyless if self._has_worker else self.is_keyless(run.id)
        if not (self.has_key or self._keyless):
            return
        if run.read_only and not self.settings.read_only:
            # No worker that may write takes a read-only run, so the wait would never end.
            self.settings = replace(self.settings, read_only=True)
            self.hold(worker=True)
        elif not self.services.worker_log:
            self.hold(worker=True)

    def warn_of_weak_redis(self) -> None:
        from ...config.redis_checks import durability_warnings

        if not self.embedded:
            for warning in durability_warnings(self.service.store.redis):
                output.warn(warning)

    def relay_trace(self) -> None:
        """The worker makes the calls, so `--debug-http` shows what its log has gained."""
        if self.settings.debug_http and (path := self.services.worker_log):
            with path.open("rb") as log:
                log.seek(self._traced)
                lines, newline, _ = log.read().rpartition(b"\n")
            self._traced += len(lines + newline)
            if lines:
                output.note(lines.decode(errors="replace"))

    def close(self) -> None:
        self._held.close()

    def hold(self, *, worker: bool) -> None:
        self._has_worker = worker
        if worker and self.embedded and not (self.has_key or self._keyless):
            if not self._names_accounts():
                raise InvalidInput(
                    "There are no credentials for IBM Cloud. Set IBMCLOUD_API_KEY, or try "
                    "`moorage demo`, which needs none."
                )
            worker = False  # that of `moorage up` may have the keys
        # The earlier hold goes last, so that Redis does not stop in between.
        with self._held.pop_all():
            self.services = self._held.enter_context(
                local_services(
                    self.settings,
                    worker=worker,
                    is_active=is_active,
                    say=output.note,
                    keyless=self._keyless,
                )
            )
        if self.settings.debug_http and (log := self.services.worker_log):
            self._traced = log.stat().st_size
            if not self.services.intact():
                output.note(
                    "A worker was already running. Its calls show only if it was started with "
                    "--debug-http or MOORAGE_DEBUG_HTTP=1."
                )
        elif self.settings.debug_http and worker:
            output.note("Workers make most calls. To see those, run `moorage worker --debug-http`.")

    def _names_accounts(self) -> bool:
        from ...service.configuration.loading import load_configuration

        return bool(load_configuration(self.settings.config_path).accounts)


@contextmanager
def connected(settings: Settings | None = None, *, worker: bool = False) -> Iterator[Connection]:
    """`worker` starts one if Redis is the command's own, and warns of a shared one's settings."""
    with closing(Connection(settings or read_settings())) as connection:
        connection.hold(worker=worker)

        import redis

        from ...config.redis_url import display_url
        from ...ledger.store import explained_failures

        try:
            with explained_failures():
                connection.open()
                if worker:
                    connection.warn_of_weak_redis()
                yield connection
        except redis.RedisError as error:
            raise Unavailable(
                f"The server at {display_url(connection.services.url)} does not work as Moorage "
                f"needs Redis to: {str(error)[:200]}. Check MOORAGE_REDIS_URL and its rights."
            ) from None
