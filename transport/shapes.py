"""Checks the answer to a read against the shape that Moorage relies on for its route.

`Api.shape_of` gives the shape. It names only the fields that some kind reads, and says of each:

- with no default: an answer without it is a failed read;
- `= USUAL`: the service nearly always gives it, so an answer without it is asked for again, and
  is believed only then;
- with any other default: the service leaves it out at will.

A field of another type is a failed read, and so is `null` unless the type allows None.
"""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from .calls import Call

USUAL: Any = ()  # no JSON value is a tuple
Word = Annotated[str, Field(min_length=1)]

_PROBLEMS = {"missing": "is missing", "string_too_short": "is empty"}


@dataclass
class ShapeCheck:
    problem: str = ""  # never quotes a value, which may be secret
    vague: bool = False  # a usual field is absent, so the read is made once more


class Shape(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True, loc_by_alias=False)

    @model_validator(mode="after")
    def _note_gaps(self, info: ValidationInfo) -> Self:
        for name in _usual_fields(type(self)):
            if getattr(self, name) in (USUAL, None) and info.context:
                info.context.vague = True
        return self


def judge(call: Call, body: Any) -> ShapeCheck:
    check = ShapeCheck(vague=body is None)
    if (shape := call.api.shape_of(call)) is None:
        return ShapeCheck("the body is null" if body is None else "")
    try:
        _adapter(shape).validate_python(body, strict=True, context=check)
    except ValidationError as error:
        check.problem = _described(error.errors(include_url=False)[0])
    return check


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


@cache
def _usual_fields(shape: type[Shape]) -> list[str]:
    return [name for name, field in shape.model_fields.items() if field.default is USUAL]


def _described(error: Any) -> str:
    where = ".".join(str(part) for part in error["loc"] if "[" not in str(part)) or "the body"
    if error["type"] == "value_error":
        return f"{where} {error['ctx']['error']}"
    other = "is null" if error["input"] is None else "has another type"
    return f"{where} {_PROBLEMS.get(error['type'], other)}"
