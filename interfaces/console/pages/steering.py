"""The buttons on a run. Each form says what was on the screen, and counts only once."""

from collections.abc import Callable

from fastapi import Request, Response

from ....digests import digest
from ....errors import InvalidInput
from ....ledger.console.logins import first_click, forget_click
from ....ledger.transitions.rollouts import OrderVerb
from ....service.console.sheets import Wanted
from ..rendering import go_to, page
from ..routing import page_router
from ..site import site_of
from ..visitors import Form, SignedIn, Visitor
from .runs import Text, shown

router = page_router("/console/runs/{run_id}")

CLICK_SECONDS = 60


@router.post("/approve")
def approve_plan(request: Request, visitor: SignedIn, run_id: str, form: Form) -> Response:
    plan_hash = _required(form, "plan_hash")
    return _once(request, visitor, form, lambda: visitor.access.approve(run_id, plan_hash))


@router.post("/start")
def start_plan(request: Request, visitor: SignedIn, run_id: str, form: Form) -> Response:
    run = visitor.access.start_planned(run_id, _required(form, "plan_hash"))
    return go_to(request, f"/console/runs/{run.id}")


@router.post("/pause")
def pause_run(request: Request, visitor: SignedIn, run_id: str, form: Form) -> Response:
    return _once(request, visitor, form, lambda: visitor.access.pause(run_id))


@router.post("/resume")
def resume_run(request: Request, visitor: SignedIn, run_id: str, form: Form) -> Response:
    moment, operation = _required(form, "moment"), form.get("operation")
    if not (moment.isdecimal() and len(moment) < 10):
        raise InvalidInput("That is not a form of the console. Load the page again.")

    def resume() -> None:
        visitor.access.require_as_seen(run_id, int(moment), operation)
        visitor.access.resume(run_id, assume=form.get("assume"), operation=operation)

    return _once(request, visitor, form, resume)


@router.get("/cancel")
def ask_before_cancel(request: Request, visitor: SignedIn, run_id: str) -> Response:
    access = visitor.access
    access.require("operator", "cancel a run")
    it = shown(request, access, run_id, Wanted(state="begun"))
    if "cancel" not in it.buttons:
        return go_to(request, f"/console/runs/{it.sheet.run.id}")
    return page(request, "cancel", it=it)


@router.post("/cancel")
def cancel_run(request: Request, visitor: SignedIn, run_id: str, form: Form) -> Response:
    return _once(request, visitor, form, lambda: visitor.access.cancel(run_id))


@router.get("/skip")
def ask_before_skip(request: Request, visitor: SignedIn, run_id: str, cluster: Text) -> Response:
    visitor.access.require("operator", "skip a cluster")
    it = shown(request, visitor.access, run_id, Wanted())
    cells = (cell for stage in it.sheet.run.stages for cell in stage.clusters)
    if not (cell := next((each for each in cells if each.label == cluster), None)):
        return go_to(request, f"/console/runs/{it.sheet.run.id}")
    return page(request, "skip", it=it, cell=cell)


@router.post("/override")
def override_window(request: Request, visitor: SignedIn, run_id: str, form: Form) -> Response:
    lasts, reason = form.get("lasts", ""), form.get("reason", "")
    return _once(request, visitor, form, lambda: visitor.access.override(run_id, lasts, reason))


@router.post("/{verb}")
def order_cluster(
    request: Request, visitor: SignedIn, run_id: str, verb: OrderVerb, form: Form
) -> Response:
    cluster = _required(form, "cluster")
    return _once(request, visitor, form, lambda: visitor.access.order(run_id, verb, cluster))


def _required(form: dict[str, str], name: str) -> str:
    if not form.get(name):
        raise InvalidInput(f"That form has no {name}. Load the page again.")
    return form[name]


def _once(
    request: Request, visitor: Visitor, form: dict[str, str], act: Callable[[], object]
) -> Response:
    """A form holds the length of the run's history, so a later, deliberate click differs."""
    run_id = visitor.access.summary(request.path_params["run_id"]).id
    store, click = site_of(request).service.store, digest([visitor.csrf, request.url.path, form])
    if first_click(store, click, CLICK_SECONDS):
        try:
            act()
        except Exception:
            forget_click(store, click)
            raise
    return go_to(request, f"/console/runs/{run_id}")
