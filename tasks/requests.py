"""`moorage.start`, the one task that other Celery applications may send."""

import logging
from dataclasses import replace
from typing import Any

from celery import Celery
from pydantic import Field
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from ..errors import InvalidInput, MoorageError, Unavailable
from ..ledger import reading
from ..ledger.store import explained_failures
from ..ledger.target import Target
from ..service.access.permissions import GrantedService
from ..service.access.request_bodies import RunRequest, checked, start_asked
from ..service.configuration.sections import Grant
from ..service.notifications.notices import Notice, announce
from ..service.runs.starting import Start
from .periodic import WorkerContext

log = logging.getLogger(__name__)

TASK = "moorage.start"
# The message has left the queue, so a restart of Redis must be waited out here.
PATIENCE_SECONDS = 60
# Whoever can write to the queue can write to the ledger too.
_SENDER = Grant(name="celery sender", role="admin")


class TaskRequest(RunRequest):
    idempotency_key: str | None = Field(None, coerce_numbers_to_str=True)


def accept_requests(app: Celery, context: WorkerContext) -> None:
    @app.task(name=TASK, shared=False, throws=(MoorageError,), typing=False)
    def start(*args: Any, **kwargs: Any) -> str:
        patiently = Retrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_delay(PATIENCE_SECONDS),
            wait=wait_exponential(0.25, max=4),
            reraise=True,
        )
        try:
            return patiently(take_request, context, args, kwargs)
        except MoorageError as error:
            log.error("%s started no run: %s", TASK, error)
            raise


def take_request(context: WorkerContext, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """Gives the run's id. The sender gets no answer, so a refusal is notified."""
    try:
        with explained_failures():
            if args:
                raise InvalidInput("Give `action` and `params` in kwargs, and no args.")
            _require_one_cloud(context)
            asked = checked(TaskRequest, kwargs)
            how = Start(idempotency_key=asked.idempotency_key, confirmed_plan=asked.plan_hash)
            access = GrantedService(
                context.service, context.service.configuration, _SENDER, "celery"
            )
            return start_asked(access, asked, how).id
    except InvalidInput as error:
        key = kwargs.get("idempotency_key")
        notice = Notice(
            type="request.refused",
            text=f"A {TASK} task was refused\n{error}",
            data={"idempotency_key": None if key is None else str(key)[:255], "detail": str(error)},
        )
        announce(context.service.store, replace(context.target(), account=""), notice)
        raise


def _require_one_cloud(context: WorkerContext) -> None:
    """Any worker may get the message, and a rehearsal's must not start in production."""
    workers = reading.live_workers(context.service.store)
    targets = [context.target(), *(Target.of_lane(worker.lane) for worker in workers)]
    if len({(target.cloud, target.read_only) for target in targets}) > 1:
        raise InvalidInput(
            "The workers on this Redis serve several clouds or modes, and a task cannot "
            "say which it means. Use the HTTP API, or give each its own Redis database."
        )
