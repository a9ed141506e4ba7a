"""How a provider says what is secret, so that stacks keep it out of references, outputs and logs.

There are two sorts. `${secret.NAME}` is stored only as a marker, which a worker fills in from its
environment. Values that are written out in a stack are recognised by a `SecretShape`.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from ..errors import InvalidInput
from .registry import Registry

# A text that holds `${secret.NAME}` reaches a spec as `{"$secret": ["text", {"name": "NAME"}]}`.
SECRET_MARKER = "$secret"


class TakesSecrets(ABC):
    """An optional base class for a kind. Errors about its attributes then quote no value."""

    # The attributes that may hold a map which some `SecretShape` takes to be secret.
    secret_attributes: ClassVar[frozenset[str]] = frozenset()

    @abstractmethod
    def takes_secret(self, attributes: Mapping[str, Any], path: tuple[Any, ...]) -> bool:
        """Whether `${secret.NAME}` may stand at this path of keys and indexes."""


@dataclass(frozen=True)
class SecretShape:
    """Recognises a map that holds secret values, such as a Kubernetes Secret, by its content.

    A provider lists its shapes under `secret_shapes`. They apply to every stack, whatever kinds it
    uses, since a variable or an output may hold such a map too.
    """

    # The keys under which a map holds secret values. Most maps have none.
    value_fields: Callable[[dict[str, Any]], Collection[str]]
    # The keys whose values errors must not quote, as the map may be a mistyped secret one.
    unquoted_fields: Callable[[dict[str, Any]], Collection[str]]
    # Whether a key and its value are a secret map written as text.
    is_copy: Callable[[Any, Any], bool]
    # Has the logs redact the secret values of each map in a list.
    keep_out_of_logs: Callable[[list[Any]], None]
    advice: str  # a sentence, for such a map in the wrong attribute
    reference_place: str  # finishes "${secret.NAME} works only in ..."

    def holds_values(self, value: Any) -> bool:
        """Whether secret values are anywhere in it."""
        if isinstance(value, dict):
            return any(value[name] for name in self.value_fields(value)) or any(
                self.is_copy(name, item) or self.holds_values(item) for name, item in value.items()
            )
        return isinstance(value, list) and any(map(self.holds_values, value))

    def leads_to_values(self, value: Any, steps: Iterable[str]) -> bool:
        """Whether a path of keys and indexes goes into secret values."""
        for step in steps:
            if isinstance(value, list):
                value = value[int(step)] if is_index(step, value) else None
            elif not isinstance(value, dict):
                break
            elif step in self.value_fields(value) or self.is_copy(step, value.get(step)):
                return True
            else:
                value = value.get(step)
        return False


@cache
def shapes() -> list[SecretShape]:
    return list(Registry("secret_shapes").values())


def holds_values(value: Any) -> bool:
    return any(shape.holds_values(value) for shape in shapes())


def leads_to_values(value: Any, steps: Collection[str]) -> bool:
    return any(shape.leads_to_values(value, steps) for shape in shapes())


def holds_marker(value: Any) -> bool:
    if isinstance(value, dict):
        return SECRET_MARKER in value or any(map(holds_marker, value.values()))
    return isinstance(value, list) and any(map(holds_marker, value))


def is_index(step: str, items: Collection[Any]) -> bool:
    return step.isdecimal() and len(step) < 10 and int(step) < len(items)


def revealed(value: Any) -> str:
    """A text, or a marker with its secrets filled in. Send the result; never store or log it."""
    if not isinstance(value, dict):
        return value or ""
    parts = value[SECRET_MARKER]
    return "".join(part if isinstance(part, str) else _variable(part["name"]) for part in parts)


def _variable(name: str) -> str:
    variable = f"MOORAGE_SECRET_{name}"
    # CI systems give a secret that does not exist as empty text.
    if not (value := os.environ.get(variable)):
        raise InvalidInput(f"${{secret.{name}}} has no value. Set {variable} where workers run")
    return value
