"""Checks what a caller asks for, and puts it in the form that travels to a worker."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from ...config.endpoints import checked_region
from ...errors import InvalidInput
from ...sdk.registry import KINDS, action_named, kind_named
from ...stacks.model import Stack
from ...stacks.rollouts.model import Rollout
from ...stacks.yaml.validation import problems_in
from ...workflows.model.request import Request
from ...workflows.model.rollouts.progress import ROLLOUT
from ..access.accounts import spelled_id
from ..rollouts.requests import check_options


def stack_request(
    action: str,
    stack: Stack | Rollout,
    region: str,
    prune: bool = False,
    replace: Sequence[str] = (),
    stated: bool = False,
) -> Request:
    """`stated` is for a `region` that someone named, where otherwise it is only a default."""
    if isinstance(stack, Rollout):
        check_options(action, stack, prune, replace)
        return Request(
            action=ROLLOUT,
            rollout=stack.model_copy(update={"prune": stack.prune or prune}),
            region=checked_region(region),
            versions=_versions(stack.stacks),
        )
    if stack.account_id:
        stack = stack.model_copy(update={"account_id": spelled_id(stack.account_id)})
    return Request(
        action=action,
        stack=stack,
        region=checked_region(stack.region or region),
        region_stated=stated,
        prune=prune,
        replace=sorted(set(replace)),
        versions=_versions([stack]),
    )


def _versions(stacks: list[Stack]) -> dict[str, int]:
    kinds = sorted(
        {r.kind for stack in stacks for r in stack.resources.values() if r.kind in KINDS}
    )
    return {kind.name: kind.version for kind in map(kind_named, kinds) if kind.version > 1}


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
