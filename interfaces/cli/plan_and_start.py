"""From a request to its run: plan, ask, start, watch. Each function gives the exit code."""

from ...errors import InvalidInput, Unavailable
from ...ledger.states import ENDED
from ...service.runs.models import Plan, Run
from ...service.runs.starting import Start
from ...service.runs.wording import in_place
from ...workflows.model.request import Request
from .connection import Connection
from .exits import BAD_INPUT, HAS_CHANGES
from .follow import see_through, updates
from .prompts import confirm
from .render import output
from .render.plan_view import mermaid, plan_lines


def show_plan(
    connection: Connection,
    request: Request,
    account: str | None = None,
    *,
    check: bool = False,
    graph: bool = False,
) -> int:
    connection.check_account(request, account)
    plan = _plan(connection, request, account)
    if graph:
        output.result(plan.model_dump(mode="json") | {"graph": mermaid(plan)}, mermaid(plan))
    else:
        output.result(plan, plan_lines(plan))
    return HAS_CHANGES if check and plan.operations else 0


def carry_out(
    connection: Connection,
    request: Request,
    account: str | None = None,
    *,
    yes: bool,
    detach: bool,
    key: str | None,
) -> int:
    connection.check_account(request, account)
    twin = connection.service.twin(request, Start(account, idempotency_key=key))
    confirmed = None if yes else _ask(connection, request, account, twin)
    run = connection.service.start(
        request, Start(account, idempotency_key=key, confirmed_plan=confirmed)
    )
    if twin and twin.id == run.id:
        output.say(f"Joining run {run.id}, which the same request started.")
    return see_through(connection, run, detach=detach, show_plan=yes)


def _ask(
    connection: Connection, request: Request, account: str | None, twin: Run | None
) -> str | None:
    """The hash of the plan that was agreed to."""
    if twin and twin.state in ENDED:  # found by its key: nothing will run
        return None
    if twin and twin.operations:
        _offer_to_join(twin)
        return twin.plan_hash
    plan = _plan(connection, request, account)
    output.say(plan_lines(plan))
    if plan.operations:
        destructive = any(operation.destructive for operation in plan.operations)
        warning = "This plan deletes or replaces resources. " if destructive else ""
        confirm(f"{in_place(plan)}{warning}Go ahead?")
    return plan.hash


def _offer_to_join(run: Run) -> None:
    # A fresh plan would take the run's half-done work for drift, or for someone else's.
    unfinished = [op for op in run.operations if op.state != "succeeded"]
    left = run.model_copy(update={"operations": unfinished}).plan()
    output.say(
        f"This request already has an unfinished run, {run.id} ({run.state.replace('_', ' ')}), "
        f"with {run.operations_done:,} of {run.operations_total:,} operations done. What is left:",
        plan_lines(left),
    )
    confirm(f"{in_place(run)}Join that run?")


def _plan(connection: Connection, request: Request, account: str | None) -> Plan:
    run = connection.service.start(request, Start(account, dry_run=True))
    connection.plan(run.id)
    *_, run = updates(connection, run.id)
    if run.state != "succeeded":
        if run.refused and run.findings:
            output.error_document(run.error or "", BAD_INPUT, findings=run.findings)
        raise (InvalidInput if run.refused else Unavailable)(run.error or run.detail)
    return run.plan()
