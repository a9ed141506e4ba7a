"""Hooks: the actions that the service's file has run before and after each node's drain."""

from collections.abc import Mapping
from string import Template
from typing import Any

from pydantic import Field, ValidationError

from ...errors import InvalidInput
from ...sdk.action import Action
from ...sdk.registry import action_named
from ...sdk.series import Moment
from ...stacks.yaml.validation import problems_in
from .stored import Stored

VARIABLES = ("node.id", "node.ip", "cluster.id", "cluster.name", "cluster.region")


class Variables(Template):
    """`${node.id}`, with `$${` for the text itself, as in a stack."""

    pattern = r"\$(?:(?P<escaped>\$)(?=\{)|\{(?P<braced>[^}]*)\}|(?P<named>(?!))|(?P<invalid>(?!)))"  # pyright: ignore[reportAssignmentType]


class Hook(Stored):
    moment: Moment
    action: str
    params: dict[str, Any] = Field(default_factory=dict)
    clusters: tuple[str, ...] = ()  # names, ids or patterns; none stands for all

    def action_class(self) -> type[Action]:
        action = action_named(self.action)
        if action.plan is not Action.plan:
            raise InvalidInput(
                f"The action {self.action} has a `plan` of its own, so it cannot be a hook. "
                "Name a plug-in's action that has only `subject` and `steps`."
            )
        return action

    def for_node(self, values: Mapping[str, str]) -> "Hook":
        return self.model_copy(update={"params": _filled(self.params, values)})

    def validated(self) -> Action:
        model = self.action_class()
        try:
            return model.model_validate(self.params)
        except ValidationError as error:
            raise InvalidInput(
                f"The parameters of the hook {self.action} are wrong: {problems_in(error, model)}. "
                "Correct the service's file, restart the workers, and start a new run."
            ) from None


class HookRun(Stored):
    """One hook at one node's drain, with its parameters filled in."""

    hook: Hook
    node: str
    memo: dict[str, Any] = Field(default_factory=dict)
    open: bool = True  # until that node's last hook is done. A cancel undoes those that are open


def _filled(value: Any, values: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _filled(item, values) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    return Variables(value).substitute(values) if isinstance(value, str) else value
