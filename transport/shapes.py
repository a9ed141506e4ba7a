"""Checks the answer to a read against the shape that Moorage relies on for its route.

Each service's shapes are in a module of its own, which is loaded at its first read. A shape
names only the fields that some kind reads, and says of each:

- with no default: an answer without it is a failed read;
- `= USUAL`: the service nearly always gives it, so an answer without it is asked for again, and
  is believed only then;
- with any other default: the service leaves it out at will.

A field of another type is a failed read, and so is `null` unless the type allows None.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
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

from .calls import Call, Service

USUAL: Any = ()  # no JSON value is a tuple
Word = Annotated[str, Field(min_length=1)]

_MODULES = {
    Service.IKS: ".shapes_iks",
    Service.VPC: ".shapes_vpc",
    Service.KUBERNETES: ".shapes_kubernetes",
    Service.TAGGING: ".shapes_account",
    Service.RESOURCE_MANAGER: ".shapes_account",
}
_PROBLEMS = {"missing": "is missing", "string_too_short": "is empty"}


@dataclass
class Verdict:
    problem: str = ""  # never quotes a value, which may be secret
    vague: bool = False  # it may be true, or may have lost a part


class Shape(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True, loc_by_alias=False)

    @model_validator(mode="after")
    def _note_gaps(self, info: ValidationInfo) -> Self:
        for name in _usual_fields(type(self)):
            if getattr(self, name) in (USUAL, None) and info.context:
                info.context.vague = True
        return self


def shape_of(call: Call) -> Any | None:
    """The type that the body must have, or None for a route that no kind reads."""
    return _finder(call.service)(call) if call.service in _MODULES else None


def judge(call: Call, body: Any) -> Verdict:
    verdict = Verdict(vague=body is None)
    if (shape := shape_of(call)) is None:
        return Verdict("the body is null" if body is None else "")
    try:
        _adapter(shape).validate_python(body, strict=True, context=verdict)
    except ValidationError as error:
        verdict.problem = _described(error.errors(include_url=False)[0])
    return verdict


@cache
def _finder(service: Service) -> Callable[[Call], Any]:
    return import_module(_MODULES[service], __package__).shape_of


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
