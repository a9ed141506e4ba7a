"""The fields of objects that `ignore_changes` names, such as `Deployment/web:spec.replicas`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from ...sdk.bodies import at

_SCOPED = re.compile(r"(?:([A-Z]\w*)(?:/([^\[]+))?:\s*)?(.*)", re.DOTALL)
_STEP = re.compile(r"""\[((?:"[^"]*"|'[^']*'|[^\]"'])*)\]|\.?([^.\[\]\s]+)""")
_SELECTOR = re.compile(r"""(\w+)=["']?([^,"']*)""")
_ANY = "*"
_EDITABLE_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
Steps = tuple[str, ...]


@dataclass(frozen=True)
class FieldPath:
    steps: Steps
    kind: str | None = None  # None for any
    name: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError, with what to write instead."""
        scoped = _SCOPED.fullmatch(text.strip())
        assert scoped
        kind, name, path = scoped.groups()
        steps = _steps(path)
        if steps[:1] == ("manifest",):  # as Terraform spells it
            steps = steps[1:]
        if not steps:
            raise ValueError("Write a field's path, as in spec.replicas or webhooks[*].rules.")
        fixed = steps[0] == "metadata" and not set(steps[1:2]).intersection(_EDITABLE_METADATA)
        if fixed or steps[0] in (_ANY, "apiVersion", "kind", "status"):
            raise ValueError("Name a field that can change, such as metadata.labels.")
        # A Secret's values are all sent and stored as `data`.
        return cls(("data", *steps[1:]) if steps[0] == "stringData" else steps, kind, name)

    def covers(self, body: Any) -> bool:
        named = self.name in (None, at(body, "metadata", "name"))
        return named and self.kind in (None, body["kind"])

    def is_in(self, body: Any, *, depth: int | None = None) -> bool:
        """Whether the object has this field, or its first `depth` steps."""
        if "stringData" in body:
            body = {**body, "data": {**(body.get("data") or {}), **(body["stringData"] or {})}}
        return self.covers(body) and _has(body, self.steps[:depth])

    def as_live(self, wanted: dict[str, Any], live: Any) -> dict[str, Any]:
        """A copy of `wanted` in which this field is as the live object has it, or lacks it."""
        return _as_live(wanted, live, self.steps) if self.covers(wanted) else wanted


def _steps(path: str) -> Steps:
    if path.startswith("/"):  # a JSON pointer
        return tuple(step.replace("~1", "/").replace("~0", "~") for step in path[1:].split("/"))
    found = list(_STEP.finditer(path))
    if "".join(step[0] for step in found) != path:
        return ()
    return tuple(step[2] or _unquoted(step[1]) or _ANY for step in found)


def _unquoted(text: str) -> str:
    return text[1:-1] if text[:1] in ("'", '"') else text


def _keys(names: Any, steps: Steps) -> Iterator[tuple[str, Steps]]:
    """The keys that the path goes on by. A key with dots in it may have been written bare."""
    if steps[0] == _ANY:
        yield from ((name, steps[1:]) for name in names)
    for end in range(1, len(steps) + 1):
        if (name := ".".join(steps[:end])) in names:
            yield name, steps[end:]


def _items(items: list[Any], steps: Steps) -> Iterator[tuple[int, Steps]]:
    selector = _SELECTOR.findall(steps[0])
    for index, item in enumerate(items):
        selected = selector and all(str(at(item, key)) == value for key, value in selector)
        if selected or steps[0] in (_ANY, str(index), at(item, "name")):
            yield index, steps[1:]
        elif isinstance(item, dict) and steps[0] in item:  # `[*]` was left out
            yield index, steps


def _has(value: Any, steps: Steps) -> bool:
    if not steps:
        return True
    if isinstance(value, list):
        return any(_has(value[index], rest) for index, rest in _items(value, steps))
    return isinstance(value, dict) and any(_has(value[k], rest) for k, rest in _keys(value, steps))


def _as_live(wanted: Any, live: Any, steps: Steps) -> Any:
    if not steps:
        return live
    if isinstance(wanted, list):
        items = list(wanted)
        for index, rest in _items(wanted, steps):
            # An item that is new is set as declared, like a new object.
            if (present := _counterpart(wanted, index, live)) is not None:
                items[index] = _as_live(wanted[index], present, rest)
        return items
    if not isinstance(wanted, dict):
        return wanted
    fields = dict(wanted)
    for name, rest in _keys({**wanted, **(live if isinstance(live, dict) else {})}, steps):
        fields[name] = _as_live(wanted.get(name), at(live, name), rest)
        if fields[name] is None:
            del fields[name]
    return fields


def _counterpart(wanted: list[Any], index: int, live: Any) -> Any:
    items = live if isinstance(live, list) else []
    if (name := at(wanted[index], "name")) is not None:
        return next((item for item in items if at(item, "name") == name), None)
    return items[index] if index < len(items) else None
