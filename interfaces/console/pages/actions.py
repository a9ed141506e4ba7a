"""A form for each action, made from its schema. Sending one makes a plan, and starts nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import get_annotations, getdoc
from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel

from ....errors import Conflict, Forbidden, InvalidInput, NotFound
from ....sdk.registry import action_named
from ....service.runs.starting import Start
from ....suggestions import quoted
from ...parameters import gathered, is_flag, is_map, takes_several
from ..rendering import go_to, page
from ..routing import page_router
from ..site import site_of
from ..visitors import Form, SignedIn, Visitor

router = page_router("/console/actions")

_OWN = "p."  # before an action's own fields, which may have any name


@dataclass(frozen=True)
class Input:
    name: str
    label: str
    kind: str  # text, number, choice, flag or lines
    help: str = ""
    required: bool = False
    choices: tuple[str, ...] = ()
    default: str = ""
    example: str = ""


@router.get("")
def action_list(request: Request, visitor: SignedIn) -> Response:
    access = visitor.access
    access.require_starting()
    actions = {name: _help_of(name).partition("\n\n")[0] for name in access.actions()}
    return page(request, "actions", actions=actions, stacks=access.named_stacks())


@router.get("/{name}")
def action_form(request: Request, visitor: SignedIn, name: str) -> Response:
    """The query fills the form in, as `?cluster=dev&account=prod` does."""
    given = {f"{_OWN}{n}": value for n, value in request.query_params.items()}
    defaults = {each.name: each.default for each in _inputs(visitor, name) if each.kind == "flag"}
    return _form(request, visitor, name, defaults | given | dict(request.query_params))


@router.post("/{name}")
def plan_action(request: Request, visitor: SignedIn, name: str, form: Form) -> Response:
    _inputs(visitor, name)
    access, how = visitor.access, Start(dry_run=True, account=form.get("account") or None)
    try:
        if name == "apply":
            given = _params(_NamedStack, form)
            stack, variables = given.get("stack", ""), given.get("variables", {})
            plan = access.apply_named(stack, variables, how, given["prune"])
        else:
            region = form.get("region", "").strip() or None
            plan = access.act(name, _params(action_named(name), form), how, region)
    except (InvalidInput, Forbidden, NotFound, Conflict) as error:
        return _form(request, visitor, name, form, str(error))
    return go_to(request, f"/console/runs/{plan.id}")


class _NamedStack(BaseModel):
    stack: str
    variables: dict[str, str] = {}
    prune: bool = False


def _form(
    request: Request, visitor: Visitor, name: str, values: Mapping[str, str], why: str = ""
) -> Response:
    own, accounts = _inputs(visitor, name), tuple(visitor.access.account_names())
    inputs = [each for each in own if each.required]
    if len(accounts) > 1 or (accounts and visitor.access.grant.accounts is not None):
        inputs.append(Input("account", "Account", "choice", "", name != "apply", accounts))
    if name != "apply":
        region = site_of(request).service.settings.region
        inputs.append(Input("region", "Region", "text", "The cluster's region.", default=region))
    inputs += sorted((each for each in own if not each.required), key=lambda e: e.kind == "flag")
    said = {"name": name, "help": _help_of(name), "why": why}
    return page(request, "action", 422 if why else 200, inputs=inputs, values=values, **said)


def _help_of(name: str) -> str:
    if name == "apply":
        return "Apply a stack or a rollout that the service's configuration names."
    return getdoc(action_named(name)) or ""


def _inputs(visitor: Visitor, name: str) -> list[Input]:
    access = visitor.access
    access.require_starting()
    if name == "apply" and (stacks := tuple(access.named_stacks())):
        return [
            Input(f"{_OWN}stack", "Stack", "choice", required=True, choices=stacks),
            Input(f"{_OWN}variables", "Variables", "lines", "One KEY=VALUE on each line."),
            Input(f"{_OWN}prune", "Prune", "flag", "Delete what was removed from the stack."),
        ]
    if name not in access.actions():
        raise NotFound(f"There is no action {quoted(name)} that you may start.")
    model = action_named(name)
    schema = model.model_json_schema(by_alias=False)
    # What is particular to the action comes before the options that it inherits.
    required = [name for name, field in model.model_fields.items() if field.is_required()]
    names = dict.fromkeys([*required, *get_annotations(model), *model.model_fields])
    return [_input(model, name, schema) for name in names if name in model.model_fields]


def _input(model: type[BaseModel], name: str, schema: dict[str, Any]) -> Input:
    field, own = model.model_fields[name], schema["properties"].get(name, {})
    forms = [
        schema["$defs"][each["$ref"].rpartition("/")[2]] if "$ref" in each else each
        for each in own.get("anyOf", [own])
        if each.get("type") != "null"
    ]
    choices = tuple(str(value) for each in forms for value in each.get("enum", ()))
    kind, help_text = "text", field.description or ""
    if is_flag(field):
        kind = "flag"
    elif takes_several(field):
        kind = "lines"
        help_text += " One KEY=VALUE on each line." if is_map(field) else " One on each line."
    elif choices:
        kind = "choice"
    elif all(each.get("type") == "integer" for each in forms):
        kind = "number"
    default = own.get("default")
    return Input(
        name=_OWN + name,
        label=name.replace("_", " ").capitalize(),
        kind=kind,
        help=help_text.strip(),
        required=field.is_required() and kind != "flag",
        choices=choices,
        default="" if default in (None, [], {}) or default is False else str(default),
        example=str((field.examples or [""])[0]),
    )


def _params(model: type[BaseModel], form: Mapping[str, str]) -> dict[str, Any]:
    """An empty field stands for its default."""
    params: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        text = form.get(_OWN + name, "").strip()
        if is_flag(field):
            if text or field.default is not None:
                params[name] = bool(text)
        elif text and takes_several(field):
            params[name] = gathered(name, field, filter(None, map(str.strip, text.splitlines())))
        elif text:
            params[name] = text
    return params
