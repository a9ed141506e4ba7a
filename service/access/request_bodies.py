"""A request for a run, as HTTP and the Celery task both take it. It can name no file."""

from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...errors import InvalidInput
from ...sdk.registry import ACTIONS
from ...stacks.files import load_object, load_text
from ...stacks.yaml.validation import explain
from ...suggestions import quoted, suggestion
from ..runs.models import STACK_ACTIONS, Run
from ..runs.starting import Start
from .permissions import GrantedService

M = TypeVar("M", bound=BaseModel)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PlanRequest(Body):
    action: str
    params: dict[str, Any] = Field(default_factory=dict)
    account: str | None = Field(
        None,
        description="A name or an id. Needed if there are several, unless the stack says.",
        coerce_numbers_to_str=True,
    )
    region: str | None = Field(None, description="Of an action's cluster. A stack names its own.")


class RunRequest(PlanRequest):
    plan_hash: str | None = Field(
        None, description="The hash of a plan that you have seen. The run fails if its own differs."
    )


class DestroyParams(Body):
    stack: Any = Field(
        description="The stack or rollout itself, as an object or as YAML or JSON. Never a path.",
        json_schema_extra={"type": ["object", "string"]},
    )
    variables: dict[str, Any] | None = None


class ApplyParams(DestroyParams):
    prune: bool = Field(False, description="Delete what was removed from the stack.")
    replace: list[str] = Field(default_factory=list, description="Resources to make anew.")


STACK_PARAMS = dict(zip(STACK_ACTIONS, (ApplyParams, DestroyParams), strict=True))


def checked(model: type[M], data: Any, where: str = "") -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lines = (where + message for _, message in explain(error.errors(), model, data))
        raise InvalidInput("\n".join(lines)) from None


def start_asked(access: GrantedService, asked: PlanRequest, how: Start) -> Run:
    how = replace(how, account=asked.account)
    if asked.action in ACTIONS:
        return access.act(asked.action, asked.params, how, asked.region)
    if asked.action not in STACK_PARAMS:
        hint = suggestion(asked.action, [*STACK_PARAMS, *ACTIONS])
        hint = f"{hint} {ACTIONS.trouble_with(asked.action)}".strip()
        raise InvalidInput(f"There is no action {quoted(asked.action)}. {hint}")
    if asked.region:
        raise InvalidInput("A stack names its own region. Move `region` into the stack.")
    params = checked(STACK_PARAMS[asked.action], asked.params, "In params: ")
    if isinstance(params.stack, str) and ":" not in params.stack:
        raise InvalidInput(
            "params.stack takes the stack itself, not a name or a path. Send its text."
        )
    load = load_text if isinstance(params.stack, str) else load_object
    stack = load(params.stack, params.variables)
    if isinstance(params, ApplyParams):
        return access.start_stack("apply", stack, how, params.prune, params.replace)
    return access.start_stack("destroy", stack, how)
