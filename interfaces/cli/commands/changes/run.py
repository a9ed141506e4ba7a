"""`run ACTION`: one sub-command for each action, with its options taken from its model."""

import inspect
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from .....sdk.registry import ACTIONS, action_named
from ...lazy_group import LazyGroup, command_from
from ...options import Account, DebugHttp, Detach, IdempotencyKey, Json, Yes

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo


class _Actions(LazyGroup):
    heading = "action"

    def names(self) -> list[str]:
        return list(ACTIONS)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args in ([], ["--json"]):
            ctx.fail(f"Name an action: {', '.join(ACTIONS)}.")
        return super().parse_args(ctx, args)

    def summaries(self) -> dict[str, str]:
        return {name: _help(name).partition("\n")[0] for name in ACTIONS}

    def load(self, name: str) -> Any:
        def command(**given: Any) -> int:
            return _run(name, **given)

        fields = action_named(name).model_fields
        shared = inspect.signature(_run).parameters.values()
        parameters = [
            *(_option(*field) for field in fields.items()),
            *(each for each in shared if each.kind is each.KEYWORD_ONLY),
        ]
        command.__doc__ = _help(name)
        command.__signature__ = inspect.Signature(parameters)  # pyright: ignore[reportFunctionMemberAccess]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command_from(name, command)


run = _Actions(
    name="run",
    help="Run a one-off action on a cluster, which no stack need own.",
    options_metavar="",
    subcommand_metavar="ACTION [OPTIONS]",
    rich_markup_mode=None,
)


def _help(name: str) -> str:
    return inspect.cleandoc(action_named(name).__doc__ or "")


def _option(name: str, field: "FieldInfo") -> inspect.Parameter:
    """Values go to the model as text, so that every interface checks them in the same way."""
    flag = name.replace("_", "-")
    default = inspect.Parameter.empty if field.is_required() else field.default
    if field.annotation is bool:
        kind, option = bool, typer.Option(f"--{flag}/--no-{flag}", help=field.description)
    else:
        is_number = int in (field.annotation, *get_args(field.annotation))
        metavar = "N" if is_number else name.rpartition("_")[2].upper()
        kind, option = (
            str | None,
            typer.Option(f"--{flag}", metavar=metavar, help=field.description),
        )
        default = default if field.is_required() or default is None else str(default)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def _run(
    action: str,
    /,
    *,
    account: Account = None,
    region: Annotated[
        str | None, typer.Option(help="The cluster's region. Default: IBMCLOUD_REGION.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    yes: Yes = False,
    detach: Detach = False,
    idempotency_key: IdempotencyKey = None,
    debug_http: DebugHttp = False,
    _json: Json = False,
    **params: Any,
) -> int:
    from .....service.runs.requests import action_request
    from ...connection import connected, read_settings
    from ...plan_and_start import carry_out, show_plan

    settings = read_settings(debug_http)
    given = {name: value for name, value in params.items() if value is not None}
    request = action_request(action, given, region or settings.region, bool(region))
    with connected(settings, worker=request.needs_account) as connection:
        if dry_run:
            return show_plan(connection, request, account)
        return carry_out(connection, request, account, yes=yes, detach=detach, key=idempotency_key)
