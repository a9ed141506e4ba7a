"""Reading and steering runs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse

from ...service.runs.models import Run, RunState, RunSummary
from .bodies import Approval, Content, OneCluster, Override, Verdict, parsed
from .callers import Authenticated
from .openapi import takes
from .problems import documented

router = APIRouter(prefix="/runs", responses=documented(404))

_STEERING = documented(409)
_WITH_BODY = documented(400, 409, 413)


@router.get("")
def list_runs(
    access: Authenticated,
    request: Request,
    response: Response,
    stack: str | None = None,
    cluster: Annotated[str | None, Query(description="Of an action, as it was named.")] = None,
    action: str | None = None,
    account: Annotated[str | None, Query(description="A name or an id.")] = None,
    state: RunState | None = None,
    before: Annotated[str | None, Query(description="The last id of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 20,
) -> list[RunSummary]:
    """Newest first. While there are more, the `Link` header has the next page."""
    found = access.runs(
        stack=stack,
        cluster=cluster,
        action=action,
        account=account,
        state=state,
        before=before,
        limit=limit + 1,
    )
    if len(found) > limit:
        following = request.url.include_query_params(before=found[limit - 1].id)
        response.headers["Link"] = f'<{following.path}?{following.query}>; rel="next"'
    return found[:limit]


@router.get("/{run_id}")
def read_run(access: Authenticated, run_id: str) -> Run:
    run = access.run(run_id)
    if not run.stopped:
        run.detail = access.why_no_worker(run_id) or run.detail
    return run


@router.post(
    "/{run_id}/approve", openapi_extra=takes(Approval, required=False), responses=_WITH_BODY
)
def approve(access: Authenticated, run_id: str, content: Content) -> Run:
    """Refused to anyone who asked for the run, joined it or resumed it."""
    return access.approve(run_id, parsed(Approval, content).plan_hash)


@router.post("/{run_id}/pause", responses=_STEERING)
def pause(access: Authenticated, run_id: str) -> Run:
    """Stop new writes. One that is already out is watched until its outcome is known."""
    return access.pause(run_id)


@router.post("/{run_id}/resume", openapi_extra=takes(Verdict, required=False), responses=_WITH_BODY)
def resume(access: Authenticated, run_id: str, content: Content) -> Run:
    """Continue a paused or failed run under the same id."""
    return access.resume(run_id, **dict(parsed(Verdict, content)))


@router.post("/{run_id}/cancel", responses=_STEERING)
def cancel(access: Authenticated, run_id: str) -> Run:
    """Stop for good. Nothing is deleted, and what was made stays owned."""
    return access.cancel(run_id)


@router.post("/{run_id}/skip", openapi_extra=takes(OneCluster), responses=_WITH_BODY)
def skip(access: Authenticated, run_id: str, content: Content) -> Run:
    """Leave one cluster out of a rollout. If it is under way, its run is cancelled."""
    return access.order(run_id, "skip", parsed(OneCluster, content).cluster)


@router.post("/{run_id}/retry", openapi_extra=takes(OneCluster), responses=_WITH_BODY)
def retry(access: Authenticated, run_id: str, content: Content) -> Run:
    """Go on with one cluster of a rollout that failed or was skipped."""
    return access.order(run_id, "retry", parsed(OneCluster, content).cluster)


@router.post("/{run_id}/override", openapi_extra=takes(Override), responses=_WITH_BODY)
def override(access: Authenticated, run_id: str, content: Content) -> Run:
    """Lift a run's window and freezes for a while. It takes an administrator."""
    return access.override(run_id, **dict(parsed(Override, content)))


@router.get("/{run_id}/report", response_class=PlainTextResponse)
def read_report(access: Authenticated, run_id: str) -> str:
    """A rollout's report for a change ticket, in Markdown."""
    return access.report(run_id)
