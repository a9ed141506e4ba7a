"""Starting runs and plans."""

import time
from typing import Annotated, Literal

import anyio
from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from ...service.access.permissions import GrantedService
from ...service.access.request_bodies import PlanRequest, RunRequest, start_asked
from ...service.runs.models import Plan, Run
from ...service.runs.starting import Start
from ..chat.commands import Reply, run_command
from .bodies import Command, Content, parsed
from .callers import Authenticated
from .openapi import takes
from .problems import RefusedPlan, documented

router = APIRouter()

_POLL_SECONDS = 0.1

IdempotencyKey = Annotated[
    str | None,
    Header(description="The same request and key give the same run, and start nothing."),
]
Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait for a worker to plan.")]


class PlanAnswer(Plan):
    id: str
    state: Literal["planning", "ready"]
    detail: str = Field("", description="What it waits for.")


@router.post(
    "/runs", status_code=202, openapi_extra=takes(RunRequest), responses=documented(400, 409, 413)
)
def start_run(
    access: Authenticated,
    content: Content,
    request: Request,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Run:
    """Answers at once. A worker does the planning."""
    access.require_starting()
    asked = parsed(RunRequest, content)
    how = Start(idempotency_key=idempotency_key, confirmed_plan=asked.plan_hash)
    run = start_asked(access, asked, how)
    response.headers["Location"] = request.url_for("read_run", run_id=run.id).path
    return run


_PLAN_RESPONSES = documented(404, 424) | {
    202: {"model": PlanAnswer, "description": "Still planning"}
}


@router.post(
    "/plans", openapi_extra=takes(PlanRequest), responses=_PLAN_RESPONSES | documented(400, 413)
)
async def make_plan(
    access: Authenticated, content: Content, request: Request, response: Response, wait: Wait = 30
) -> PlanAnswer:
    """What a run would do. Nothing is written to the cloud."""
    access.require_starting()
    run = await run_in_threadpool(
        lambda: start_asked(access, parsed(PlanRequest, content), Start(dry_run=True))
    )
    response.headers["Location"] = request.url_for("read_plan", plan_id=run.id).path
    return await read_plan(access, run.id, request, response, wait)


@router.get("/plans/{plan_id}", responses=_PLAN_RESPONSES)
async def read_plan(
    access: Authenticated, plan_id: str, request: Request, response: Response, wait: Wait = 0
) -> PlanAnswer:
    """A plan that was not ready when it was asked for."""
    end = time.monotonic() + wait
    while time.monotonic() < end and not request.app.state.is_stopping():
        if (await run_in_threadpool(access.summary, plan_id)).stopped:
            break
        await anyio.sleep(_POLL_SECONDS)
    answer = await run_in_threadpool(_plan_answer, access, plan_id)
    response.status_code = 200 if answer.state == "ready" else 202
    return answer


@router.post("/commands", openapi_extra=takes(Command), responses=documented(400, 404, 409, 413))
def command(
    access: Authenticated, content: Content, idempotency_key: IdempotencyKey = None
) -> Reply:
    """The chat commands, for any bot. `help` lists them."""
    return run_command(access, parsed(Command, content).text, idempotency_key)


def _plan_answer(access: GrantedService, plan_id: str) -> PlanAnswer:
    run = access.dry_run(plan_id)
    if run.stopped and run.state != "succeeded":
        why = run.error or run.detail
        raise RefusedPlan(why, run.findings) if run.refused else HTTPException(424, why)
    detail = "" if run.stopped else access.why_no_worker(plan_id) or run.detail
    state = "ready" if run.stopped else "planning"
    return PlanAnswer(**dict(run.plan()), id=run.id, state=state, detail=detail)
