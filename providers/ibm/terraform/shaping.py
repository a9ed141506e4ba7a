"""Cuts what Terraform stores down to what a kind's Spec declares, in the Spec's normal form."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from ....sdk.attributes import Change, Spec
from ....stacks.yaml.validation import models_in
from .instances import Pending, Sensitive, holds, is_empty
from .quirks import COMPUTED


def shaped(
    model: type[BaseModel],
    values: dict[str, Any],
    outputs: Collection[str],
    report: Callable[[str], object],
    prefix: str = "",
) -> dict[str, Any]:
    """`report` hears of each attribute that is set and that the model has no place for."""
    kept: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        value = values.get(name)
        if (inner := next(models_in(field.annotation), None)) and isinstance(value, list):
            value = [
                shaped(inner, item, (), report, f"{prefix}{name}.")
                if isinstance(item, dict)
                else item
                for item in value
            ]
            value = [item for item in value if item]
        if value not in (None, "", [], {}):
            value = _normal(model, name, value)
        if not _says_nothing(model, name, value):
            kept[name] = value
    for name, value in values.items():
        known = name in model.model_fields or name in outputs or name in COMPUTED
        if not (known or is_empty(value)):
            report(prefix + name)
    return kept


@cache
def _adapter(model: type[BaseModel], name: str) -> TypeAdapter[Any]:
    field = model.model_fields[name]
    return TypeAdapter(Annotated[field.annotation, None, *field.metadata])  # pyright: ignore


def _normal(model: type[BaseModel], name: str, value: Any) -> Any:
    if holds(value, Sensitive) or holds(value, Pending):
        return value
    adapter = _adapter(model, name)
    with suppress(ValidationError):
        return adapter.dump_python(
            adapter.validate_python(value), mode="json", exclude_defaults=True
        )
    # A zero that is out of range was never set. The rest is judged with the whole resource.
    return None if value == 0 else value


def _says_nothing(model: type[BaseModel], name: str, value: Any) -> bool:
    if value in (None, "", [], {}):
        return True
    if value != model.model_fields[name].default:
        return False
    # A default that can drift, such as one worker, is worth comparing.
    declared = issubclass(model, Spec) and model.model_fields[name].json_schema_extra
    return not (value and declared and model.change_of(name) is Change.UPDATE)  # pyright: ignore
