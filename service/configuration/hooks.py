"""The `hooks` of the service's file."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, get_args

from pydantic import ValidationError

from ...errors import InvalidInput
from ...sdk.bodies import at
from ...sdk.registry import ACTIONS
from ...sdk.series import Moment
from ...stacks.yaml.problems import Problems
from ...stacks.yaml.tree import Map, line_of, texts
from ...stacks.yaml.validation import explain
from ...suggestions import quoted, suggestion
from ...workflows.model.hooks import VARIABLES, Hook, Variables
from .sections import ONE_OR_MORE, ClusterPattern, Section


class HookEntry(Section):
    action: str
    params: dict[str, Any] = {}
    clusters: Annotated[tuple[ClusterPattern, ...], ONE_OR_MORE] | None = None

    empty_means: ClassVar = {"clusters": ()}


class Hooks(Section):
    before_drain: tuple[HookEntry, ...] = ()
    after_drain: tuple[HookEntry, ...] = ()

    def listed(self) -> list[Hook]:
        return [
            Hook(
                moment=moment, action=each.action, params=each.params, clusters=each.clusters or ()
            )
            for moment in get_args(Moment)
            for each in getattr(self, moment)
        ]


def check_hooks(root: Map, problems: Problems) -> None:
    """An action that is not installed here passes: only workers need its plug-in."""
    for moment in get_args(Moment):
        entries = at(root, "hooks", moment)
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, Map):
                for path, message in _errors(moment, entry):
                    problems.add(line_of(entry, path, entry.line), message)


def _errors(moment: Moment, entry: Map) -> Iterator[tuple[tuple[Any, ...], str]]:
    if "clusters" in entry and not entry["clusters"]:
        yield ("clusters",), "`clusters` is empty. List one, or remove the line to mean all."
    action, params = entry.get("action"), entry.get("params") or Map()
    if not (isinstance(action, str) and isinstance(params, Map)):
        return
    open_names = set()
    for path, text in texts(params):
        for name in Variables(text).get_identifiers():
            open_names.add(path[0])
            if name not in VARIABLES:
                hint = suggestion(name, VARIABLES)
                yield ("params", *path), f"A hook has no variable {quoted(name)}. {hint}"
    if action not in ACTIONS:
        return
    try:
        model = Hook(moment=moment, action=action).action_class()
        model.model_validate(params)
    except InvalidInput as error:
        yield ("action",), str(error)
    except ValidationError as error:
        # What holds a variable can be judged only once that is filled in.
        errors = [
            each
            for each in error.errors()
            if each["type"] == "extra_forbidden" or not open_names & set(each["loc"][:1])
        ]
        for path, message in explain(errors, ACTIONS[action], params, show=False):
            yield ("params", *path), message
