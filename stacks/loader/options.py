"""What any resource may carry beside its kind's attributes."""

from collections.abc import Callable, Collection
from typing import Any

from ...durations import DURATION_FORM, duration_seconds
from ...errors import InvalidInput
from ...suggestions import quoted, suggestion
from ..templates.rendering import BROKEN, Renderer
from ..templates.syntax import Path, Segment, parse, parse_path, spell
from ..yaml.problems import Problems
from ..yaml.tree import Map, Seq, items, line_of
from .blocks import Block

OPTIONS = {
    "kind": "What the resource is.",
    "for_each": "A map, or a list of texts: one resource for each entry.",
    "depends_on": "Resources to wait for, beside those that it refers to.",
    "timeout": "How long an operation may take before the run pauses, such as 90m.",
    "timeouts": "The same for each of create, update and delete.",
    "ignore_changes": "Attributes or fields that are set at creation and not compared afterwards.",
    "adopt": "Take over a matching resource that this stack did not create.",
    "protect": "Never delete it. Remembered until it is set to false.",
    "moved_from": "Its earlier name in this file.",
    "resource_group_name": "The resource group to create it in, in place of the stack's.",
}
TIMED_ACTIONS = ("create", "update", "delete")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Options:
    """Reads the options of one instance of a block."""

    def __init__(
        self, block: Block, each: Map | None, renderer: Renderer, problems: Problems
    ) -> None:
        self._body, self._each = block.body, each
        self._renderer, self._problems = renderer, problems

    def flag(self, name: str) -> bool | None:
        text = self._literal(name)
        if text is not None and text.lower() not in _BOOLEANS:
            self._problems.add(self._line(name), f"{name} is true or false, not {quoted(text)}.")
        return None if text is None else _BOOLEANS.get(text.lower())

    def timeouts(self) -> dict[str, float]:
        found: dict[str, float] = {}
        if (text := self._literal("timeout")) is not None:
            found = dict.fromkeys(TIMED_ACTIONS, self._seconds(text, self._line("timeout")))
        line = self._line("timeouts")
        block = self._renderer.render(self._body.get("timeouts"), line, self._each)
        if isinstance(block, Seq) and len(block) == 1:  # as Terraform's JSON writes a block
            block = block[0]
        if not isinstance(block, Map):
            if block is not None and block != BROKEN:
                self._problems.add(line, "Write timeouts: {create: 90m}, or timeout: 90m for all.")
            return found
        for action, value in block.items():
            at = line_of(block, [action], line)
            if action not in TIMED_ACTIONS:
                hint = suggestion(action, TIMED_ACTIONS)
                self._problems.add(at, f"timeouts has no {quoted(action)}. {hint}")
            elif (text := self._renderer.known(value, at, "A timeout")) is not None:
                found[str(action)] = self._seconds(text, at)
        return found

    def ignore_changes(
        self, attributes: Collection[str], take_path: Callable[[str], None] | None = None
    ) -> list[str]:
        """`take_path` is offered each entry that is no attribute, and may raise ValueError."""
        line = self._line("ignore_changes")
        listed = self._renderer.render(self._body.get("ignore_changes"), line, self._each)
        names: set[str] = set()
        for item, at in items(listed, line):
            name = self._renderer.known(item, at, "An entry of ignore_changes")
            if name == "all":
                names.update(attributes)
            elif name is not None and name in attributes:
                names.add(name)
            elif name is not None:
                what, hint = "attribute", suggestion(name, attributes)
                try:
                    if take_path:
                        take_path(name)
                        continue
                except ValueError as why:
                    what, hint = "attribute or field", f"{why} {hint}"
                self._problems.add(at, f"ignore_changes: no {what} {quoted(name)}. {hint}")
        return sorted(names)

    def depends_on(self) -> list[tuple[Path, int]]:
        written, line = self._body.get("depends_on"), self._line("depends_on")
        if isinstance(written, str) and written.startswith(("${var.", "${each.")):
            written = self._renderer.render(written, line, self._each)
        named = [(self._address(item, at, "depends_on"), at) for item, at in items(written, line)]
        return [(path, at) for path, at in named if path]

    def resource_group_name(self) -> str | None:
        name = self._literal("resource_group_name")
        for other in ("resource_group", "resource_group_id") if name else ():
            if self._body.get(other) is not None:
                message = f"Give resource_group_name or {other}, not both."
                self._problems.add(self._line("resource_group_name"), message)
        return name

    def moved_from(self) -> str | None:
        written = self._body.get("moved_from")
        path = self._address(written, self._line("moved_from"), "moved_from")
        if path is None:
            return None
        if self._each is not None and len(path) == 1 and "each." not in str(written):
            key = self._renderer.known(self._each["key"], 0, "A for_each key")
            path += (Segment(key or "", bracketed=True),)
        return spell(path)

    def _address(self, written: Any, line: int, option: str) -> Path | None:
        """`pools`, `pools[edge]`, `pools[${each.key}]`, `old_${each.key}` or `${pools}`."""
        try:
            path = _written_path(written)
            if path is None:
                text = self._renderer.literal(written, line, self._each, option)
                if text is None:
                    return None
                path = _written_path(text)
            if path is None:
                raise InvalidInput(f"{option} takes a resource's name, as in main or pools[edge].")
            return self._renderer.with_keys(path, self._each)
        except InvalidInput as error:
            self._problems.add(line, str(error))
            return None

    def _seconds(self, text: str, line: int) -> float:
        if not (seconds := duration_seconds(text)):
            self._problems.add(line, f"{quoted(text)} is not a duration. {DURATION_FORM}")
        return seconds

    def _literal(self, name: str) -> str | None:
        written = self._body.get(name)
        if written is None:
            return None
        return self._renderer.literal(written, self._line(name), self._each, name)

    def _line(self, name: str) -> int:
        return self._body.lines.get(name, 0)


def _written_path(written: Any) -> Path | None:
    if not isinstance(written, str):
        return None
    try:
        if not written.startswith("${"):
            return parse_path(written)
        match parse(written):
            case [tuple() as path] if path[0].text not in ("var", "each"):
                return path
    except InvalidInput:
        pass  # the caller renders it, which reports a malformed reference
    return None
