"""Checks what a caller asks for, and puts it in the form that travels to a worker."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from ...config.endpoints import checked_region
from ...errors import InvalidInput
from ...sdk.registry import KINDS, action_named, kind_named
from ...stacks.model import Stack
from ...stacks.yaml.validation import problems_in
from ...workflows.model.request import Request
from ..access.accounts import spelled_id

if TYPE_CHECKING:
    from ...sdk.action import Action


def stack_request(
    action: str,
    stack: Stack,
    region: str,
    prune: bool = False,
    replace: Sequence[str] = (),
    stated: bool = False,
) -> Request:
    """`stated` is for a `region` that someone named, where otherwise it is only a default."""
    if stack.account_id:
        stack = stack.model_copy(update={"account_id": spelled_id(stack.account_id)})
    kinds = sorted({each.kind for each in stack.resources.values() if each.kind in KINDS})
    return Request(
        action=action,
        stack=stack,
        region=checked_region(stack.region or region),
        region_stated=stated,
        prune=prune,
        replace=sorted(set(replace)),
        versions={kind.name: kind.version for kind in map(kind_named, kinds) if kind.version > 1},
    )


def action_request(
    name: str, params: Mapping[str, Any], region: str, stated: bool = False
) -> Request:
    model = action_named(name)
    try:
        action = model.model_validate(params)
    except ValidationError as error:
        problems = problems_in(error, model)
        raise InvalidInput(f"The parameters of {name} are wrong: {problems}.") from None
    return Request(
        action=name,
        params=action.model_dump(mode="json"),
        region=checked_region(region),
        region_stated=stated,
    )


def subject_of(request: Request) -> str:
    """What a run is listed under: its stack, or what its action acts on."""
    return request.stack.name if request.stack else _action_of(request).subject()


def stack_scope(cloud: str, stack: str) -> str:
    return f"{cloud}/stack/{stack}"


def scope_of(request: Request, cloud: str) -> str:
    """Runs with the same scope run one after another."""
    if request.stack:
        return stack_scope(cloud, request.stack.name)
    return f"{cloud}/action/{request.region}/{_action_of(request).queue()}"


def _action_of(request: Request) -> "Action":
    return action_named(request.action).model_validate(request.params)
