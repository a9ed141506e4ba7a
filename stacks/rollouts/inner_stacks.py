"""The stacks that a rollout names: the one that it applies, and the one under `during`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...errors import InvalidInput
from ..conditions.model import CLUSTER_FACTS
from ..loader.loading import load_tree
from ..model import Stack
from ..yaml.documents import parse_map, read_map
from ..yaml.problems import Problems
from ..yaml.tree import Map, children, describe
from .model import STAND_INS

_FACT = re.compile(rf"(?<!\$)\$\{{\s*cluster\.({'|'.join(CLUSTER_FACTS)})\s*\}}")
_FORMS = "a file's path, or the stack itself"


def read_stack(
    source: Any, variables: dict[str, Any], file: Path | None, line: int, problems: Problems
) -> Stack | None:
    """`file` is the rollout's own. None once a problem is reported."""
    own = Problems(problems.file)
    try:
        if isinstance(source, str) and not re.search(r":\s|^\s*\{", source):
            if file is None:
                problems.add(line, "What is not a file cannot name one. Put the stack itself here.")
                return None
            file = file.parent / Path(source.replace("\\", "/")).expanduser()
            own = Problems(str(file))
            source = read_map(file, own)
        elif isinstance(source, str):
            own = Problems("")
            source = parse_map(source, own)
        if not isinstance(source, Map):
            problems.add(line, f"A stack here is {_FORMS}, but this is {describe(source)}.")
            return None
        stack = _load(source, variables, file, own)
    except InvalidInput as error:
        for each in str(error).splitlines():
            problems.add(0, each, "")
        return None
    if {stack.account, stack.account_id} - {None, STAND_INS["account"]}:
        problems.add(line, "Its stack names an account. Remove that: it gets each cluster's.")
    return stack.model_copy(update={"account": None, "account_id": None})


def _load(root: Map, variables: dict[str, Any], file: Path | None, problems: Problems) -> Stack:
    resources, declared = root.get("resources"), root.get("variables")
    if not (isinstance(resources, Map) and "cluster" in resources):  # that one is meant instead
        _rewrite(root, lambda text: _FACT.sub(lambda found: STAND_INS[found[1]], text))
    if isinstance(declared, Map) and "cluster" in declared:
        variables = {"cluster": STAND_INS["name"]} | variables
    return load_tree(root, variables, file, problems)


def _rewrite(node: Any, change: Callable[[str], str]) -> None:
    """In place, so that the lines stay."""
    for key, child in list(children(node)):
        if not isinstance(child, str):
            _rewrite(child, change)
        elif (changed := change(child)) != child:
            node[key] = changed
