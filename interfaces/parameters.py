"""How the command line and chat spell a parameter that takes several values."""

from collections.abc import Iterable, Mapping, Sequence, Set
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin

from ..errors import InvalidInput
from ..stacks.conditions.parameters import AS_TEXT
from ..suggestions import quoted

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo


def is_flag(field: "FieldInfo") -> bool:
    return bool in _types(field.annotation)


def is_map(field: "FieldInfo") -> bool:
    types = [] if AS_TEXT in field.metadata else _types(field.annotation)
    return any(issubclass(each, Mapping) or hasattr(each, "model_fields") for each in types)


def takes_several(field: "FieldInfo") -> bool:
    if AS_TEXT in field.metadata:  # it reads its one text itself
        return False
    types = (each for each in _types(field.annotation) if not issubclass(each, str | bytes))
    return is_map(field) or any(issubclass(each, Sequence | Set) for each in types)


def gathered(name: str, field: "FieldInfo", texts: Iterable[str]) -> list[str] | dict[str, str]:
    """Each text is a map's `KEY=VALUE`, or a list's items with commas between them."""
    if not is_map(field):
        return [item.strip() for text in texts for item in text.split(",") if item.strip()]
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise InvalidInput(f"Give {name} as KEY=VALUE, and not as {quoted(text)}.")
        if pairs.setdefault(key, value) != value:
            raise InvalidInput(f"{name} has {quoted(key)} twice. Leave one out.")
    return pairs


def _types(annotation: Any) -> list[type]:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return _types(arguments[0])
    if origin in (Union, UnionType):
        return [each for argument in arguments for each in _types(argument)]
    return [origin] if isinstance(origin, type) else []
