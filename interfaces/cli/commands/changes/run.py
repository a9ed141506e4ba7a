"""`run ACTION`: one sub-command for each action, with its options taken from its model."""

import inspect
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from .....sdk.registry import ACTIONS, action_named
from ....parameters import gathered, is_flag, is_map, takes_several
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

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in ACTIONS and ACTIONS.trouble_with(cmd_name):
            ctx.fail(ACTIONS.why_not(cmd_name))
        return super().get_command(ctx, cmd_name)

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
    help="Run a one-off action, such as on a cluster that no stack need own.",
    options_metavar="",
    subcommand_metavar="ACTION [OPTIONS]",
    rich_markup_mode=None,
)


def _help(name: str) -> str:
    return inspect.getdoc(action_named(name)) or ""


def _option(name: str, field: "FieldInfo") -> inspect.Parameter:
    """Values go to the model as text, so that every interface checks them in the same way."""
    flag = name.replace("_", "-")
    # Any other default is left to the model.
    default = field.default if type(field.default) in (bool, int, float, str) else None
    if is_flag(field):
        kind, option = bool | None, typer.Option(f"--{flag}/--no-{flag}", help=field.description)
    else:
        is_number = int in (field.annotation, *get_args(field.annotation))
        metavar = "N" if is_number else name.rpartition("_")[2].upper()
        kind = list[str] | None if takes_several(field) else str | None
        option = typer.Option(
            f"--{flag}", metavar="KEY=VALUE" if is_map(field) else metavar, help=field.description
        )
        default = None if default is None else str(default)
    if field.is_required():
        default = inspect.Parameter.empty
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
    fields = action_named(action).model_fields
    given = {
        name: gathered(name, fields[name], value) if isinstance(value, list) else value
        for name, value in params.items()
        if value is not None
    }
    request = action_request(action, given, region or settings.region, bool(region))
    with connected(settings, worker=request.needs_account) as connection:
        if dry_run:
            return show_plan(connection, request, account)
        return carry_out(connection, request, account, yes=yes, detach=detach, key=idempotency_key)
