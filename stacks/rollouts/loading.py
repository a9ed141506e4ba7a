"""Reads a rollout. It raises `InvalidInput` with every error that it can find."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ...sdk.registry import ACTIONS, action_named
from ...suggestions import quoted, suggestion
from ..conditions.model import Conditions, checked_template
from ..loader.connections import literal_credentials, read_connections
from ..loader.variables import choose_values
from ..model import Stack
from ..templates.references import resolve
from ..templates.rendering import Renderer
from ..yaml.documents import is_aside
from ..yaml.problems import Problems
from ..yaml.tree import Map, Plain, builtin, children, describe, line_of, texts
from ..yaml.validation import explain
from .inner_stacks import read_stack
from .model import STAND_INS, AppliedStack, InnerStack, Rollout, RolloutFile, Stage

M = TypeVar("M", bound=BaseModel)

_READ_APART = ("variables", "connections", "params", "during")


def is_rollout(root: Map) -> bool:
    """Also if its first line is misspelt or missing."""
    return "stack" not in root and ("rollout" in root or "stages" in root)


def load_rollout(
    root: Map, given: Mapping[str, Any], file: Path | None, problems: Problems
) -> Rollout:
    for name in [name for name in root if is_aside(name, root[name], RolloutFile.model_fields)]:
        del root[name]
    values = choose_values(_section(root, "variables", problems), given, problems)
    reader = _Reader(Renderer(values, lambda path: path, problems), file, problems)
    routes = _section(root, "connections", problems)
    connections = read_connections(routes, file and file.parent, problems, reader.renderer)
    written = reader.checked(RolloutFile, reader.rendered(root, but_for=_READ_APART), root)
    work = reader.work(root)
    during = reader.during(root) if root.get("during") is not None else None
    _check_stages(root, problems)
    for number, check in enumerate(written.healthy if written else ()):
        if check.connection in connections and connections[check.connection].type != "url":
            line = line_of(root, ["healthy", number])
            problems.add(line, f"Connection {check.connection} has no `url`. Name one that has.")
        elif work.get("stack") and check.connection in work["stack"].connections:
            message = (
                f"The stack declares a connection {check.connection} too, which would hide it."
            )
            problems.add(line_of(root, ["healthy", number]), f"{message} Rename one of the two.")
    problems.raise_if_any()
    assert written
    zone = written.window.timezone if written.window else None
    rollout = Rollout(
        name=written.rollout,
        during=during,
        freeze=tuple(f.model_copy(update={"timezone": f.timezone or zone}) for f in written.freeze),
        healthy=written.healthy,
        stages=[_with_window(stage, written) for stage in written.stages],
        connections=connections,
        file=problems.file,
        **work,
    )
    inner = [warning for stack in rollout.stacks for warning in stack.warnings]
    rollout.warnings = [*inner, *literal_credentials(routes, problems.file)]
    return rollout


def _with_window(stage: Stage, written: RolloutFile) -> Stage:
    has_own = "window" in stage.model_fields_set
    return stage if has_own else stage.model_copy(update={"window": written.window})


def _section(root: Map, name: str, problems: Problems) -> Map:
    if isinstance(section := root.get(name), Map):
        return section
    if section:
        problems.add(root.lines[name], f"`{name}` is a map, but this is {describe(section)}.")
    return Map(line_of(root, [name]))


def _check_stages(root: Map, problems: Problems) -> None:
    """A line left empty could widen a stage to clusters, or to hours, that nobody meant."""
    first: dict[str, int] = {}
    for key in Conditions.model_fields:
        if key in root and root[key] is None:
            problems.add(root.lines[key], f"`{key}` is empty. Fill it in, or remove the line.")
    for _, stage in children(root.get("stages")):
        if not isinstance(stage, Map):
            continue
        if "window" in stage and stage["window"] is None:
            problems.add(stage.lines["window"], "`window` is empty. Give one, or write `always`.")
        if not isinstance(name := stage.get("name"), str):
            continue
        if name in first:
            where = f", first on line {first[name]}" if first[name] else ""
            problems.add(stage.line, f"Two stages are named {quoted(name)}{where}. Rename one.")
        first.setdefault(name, stage.line)


class _Reader:
    def __init__(self, renderer: Renderer, file: Path | None, problems: Problems) -> None:
        self.renderer, self._file, self._problems = renderer, file, problems

    def rendered(self, node: Map, but_for: tuple[str, ...] = ()) -> Map:
        """With its variables filled in."""
        rest, before = Map(node.line), len(self._problems)
        rest.update({key: value for key, value in node.items() if key not in but_for})
        rest.lines = node.lines
        filled = self.renderer.render(rest, node.line)
        if len(self._problems) > before:  # or each would be reported again as a wrong value
            self._problems.raise_if_any()
        return filled

    def checked(self, model: type[M], data: Any, lines: Map, where: str = "") -> M | None:
        try:
            return model.model_validate(data)
        except ValidationError as error:
            for path, message in explain(error.errors(), model, data, show=True):
                message = message.replace("?.", "?").replace(STAND_INS["name"], "NAME")
                self._problems.add(line_of(lines, path), where + message)
            return None

    def work(self, root: Map) -> dict[str, Any]:
        """The fields of a `Rollout` that say what is done to each cluster."""
        params, line = _section(root, "params", self._problems), line_of(root, ["action"])
        if not isinstance(root.get("action"), str):
            return {}
        action = self.renderer.literal(root["action"], line, None, "`action`")
        if action == "apply":
            stack, written = self._stack(AppliedStack, params, "In params: ")
            return {"action": action, "stack": stack, "prune": bool(written and written.prune)}
        if action and action in ACTIONS:
            return {"action": action, "params": self._params(action, params)}
        if action:
            hint = ACTIONS.trouble_with(action) or suggestion(action, ["apply", *ACTIONS])
            self._problems.add(line, f"There is no action {quoted(action)}. {hint}")
        return {}

    def during(self, root: Map) -> Stack | None:
        written = root["during"]
        if not isinstance(written, Map) or "resources" in written:
            written = Map(root.lines["during"])
            written["stack"], written.lines["stack"] = root["during"], written.line
        stack, _ = self._stack(InnerStack, written, "In during: ")
        if stack and any(each.protect for each in stack.resources.values()):
            message = "`during` is destroyed after each cluster, so nothing in it can be protected."
            self._problems.add(root.lines["during"], f"{message} Remove `protect`.")
        return stack

    def _stack(self, model: type[M], written: Map, where: str) -> tuple[Stack | None, M | None]:
        """The stack is left as it is written, since it has variables of its own."""
        data = self._for_any_cluster(self.rendered(written, but_for=("stack",)))
        source = written.get("stack")
        if source is not None:
            data["stack"] = source
        if not (checked := self.checked(model, data, written, where)):
            return None, None
        line, variables = line_of(written, ["stack"]), data.get("variables") or {}
        return read_stack(source, variables, self._file, line, self._problems), checked

    def _params(self, action: str, written: Map) -> dict[str, Any]:
        model, params = action_named(action), self._for_any_cluster(self.rendered(written))
        for name in [name for name in Conditions.model_fields if name in params]:
            self._problems.add(written.lines[name], f"Move `{name}` out of params, to the top.")
            del params[name]
        if "cluster" in model.model_fields:
            own = (STAND_INS["name"], STAND_INS["id"])
            if params.get("cluster", own[0]) not in own:
                message = "The stages choose the clusters. Remove `cluster` from params."
                self._problems.add(written.lines["cluster"], message)
            params["cluster"] = STAND_INS["name"]
        checked = self.checked(model, params, written, "In params: ")
        return checked.model_dump(mode="json") if checked else {}

    def _for_any_cluster(self, node: Map) -> dict[str, Any]:
        """With stand-ins for the cluster's facts."""
        for path, text in texts(node):
            try:
                checked_template(text)
            except ValueError as error:
                self._problems.stop(line_of(node, path), str(error))
        return {str(key): _filled(value) for key, value in node.items()}


def _filled(node: Any) -> Any:
    if isinstance(node, dict):
        return {str(key): _filled(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_filled(each) for each in node]
    # A scalar without quotes may still stand for a number.
    return node if type(node) is Plain and "${" not in node else _resolved(node)


def _resolved(text: str | None) -> Any:
    return resolve(builtin(text), lambda _: STAND_INS)
