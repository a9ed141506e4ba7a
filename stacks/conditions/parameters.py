"""Windows, freezes and health checks as the parameters of one action."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from ...errors import InvalidInput
from ...sdk.attributes import Spec
from ..yaml.documents import parse_map
from ..yaml.problems import Problems
from ..yaml.tree import builtin
from .model import Conditions, Freezes, HealthChecks, Window


def _from_text(value: Any) -> Any:
    """A flag or a chat message gives as text what a file or the API gives as data."""
    if not isinstance(value, str):
        return value
    problems = Problems("")
    try:
        if value.lstrip().startswith(("{", "[")):
            parsed = parse_map(f"value: {value}", problems)
            problems.raise_if_any()
            return builtin(parsed["value"])
    except InvalidInput as error:
        raise ValueError(f"it is not valid YAML or JSON ({error})") from None
    raise ValueError("write it as in a rollout file, on one line: {name: value, name: value}")


def optional(description: str, example: str) -> Any:
    """Left out of a request unless it is given, so that earlier requests keep their fingerprint."""
    return Field(
        None, description=description, examples=[example], kw_only=True, exclude_if=lambda v: not v
    )


AS_TEXT = BeforeValidator(_from_text)


class TakesConditions(Spec):
    """For an action that may be given a window, freezes and health checks."""

    window: Annotated[Window | None, AS_TEXT] = optional(
        "When nodes may be disrupted, as in a rollout file.",
        '{cron: "0 22 * * tue,thu", lasts: 5h, timezone: Europe/Berlin}',
    )
    freeze: Annotated[Freezes | None, AS_TEXT] = optional(
        "When they may not: one freeze, or a list.", "{from: 2027-03-25, to: 2027-03-30}"
    )
    healthy: Annotated[HealthChecks | None, AS_TEXT] = optional(
        "What must hold before each node: one health check, or a list.",
        "{connection: shop, get: /health}",
    )

    @model_validator(mode="after")
    def _names_no_account(self) -> Self:
        if any("cluster.account" in str(check) for check in self.healthy or ()):
            raise ValueError("only a rollout fills in ${cluster.account}. Write the account's name")
        return self

    def conditions(self) -> Conditions:
        return Conditions(window=self.window, freeze=self.freeze or (), healthy=self.healthy or ())
