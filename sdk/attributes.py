"""How a kind declares its attributes, and what a change to each one means."""

from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Change(StrEnum):
    UPDATE = "update"  # in place
    ROLL = "roll"  # by replacing its parts, without losing capacity; planned as `replace`
    RECREATE = "recreate"  # destroy, then create; needs --replace
    LOCAL = "local"  # only steers Moorage, such as `wait_till`; never an operation


def attribute(description: str, change: Change, default: Any = ..., **constraints: Any) -> Any:
    """Declare an attribute. A default of None means "whatever the cloud chooses".

    Removing an attribute from a stack changes it to its default, or is refused if that is None.
    """
    return Field(
        default, description=description, json_schema_extra={"x-change": change}, **constraints
    )


class Spec(BaseModel):
    """The attributes of one resource, under the Terraform provider's names.

    Scalars from YAML arrive as the text that was written, and pydantic converts them.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )

    @classmethod
    def change_of(cls, name: str) -> Change:
        extra = cls.model_fields[name].json_schema_extra
        assert isinstance(extra, dict), f"declare {cls.__name__}.{name} with attribute()"
        return Change(extra["x-change"])

    def declared(self) -> dict[str, Any]:
        """What the stack says, in its normal form. What was never declared is not compared."""
        return self.model_dump(mode="json", include=self.model_fields_set)


class Difference(BaseModel):
    """One attribute, as a plan shows it. Secret values are masked."""

    attribute: str
    before: Any = None
    after: Any = None
    drift: bool = False  # the cloud changed behind the stack's back
