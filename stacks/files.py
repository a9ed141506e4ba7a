"""Reads what `validate`, `plan` and `apply` take: a stack, or a rollout."""

from os import PathLike, fspath
from pathlib import Path
from typing import Any

from .loader import loading
from .loader.loading import Variables
from .model import Stack
from .rollouts.loading import is_rollout, load_rollout
from .rollouts.model import Rollout
from .yaml.documents import from_object, parse_map, read_map
from .yaml.problems import Problems
from .yaml.tree import Map


def load_file(path: str | PathLike[str], variables: Variables = None) -> Stack | Rollout:
    problems = Problems(fspath(path))
    return _load(read_map(path, problems), variables, Path(path), problems)


def load_text(text: str | bytes, variables: Variables = None) -> Stack | Rollout:
    """YAML or JSON. It never reads a file, so it is safe for a request from elsewhere."""
    problems = Problems("")
    return _load(parse_map(text, problems), variables, None, problems)


def load_object(obj: Any, variables: Variables = None) -> Stack | Rollout:
    """Python data. It never reads a file."""
    problems = Problems("")
    if isinstance(root := from_object(obj, problems), Map):
        return _load(root, variables, None, problems)
    return loading.load_object(obj)  # which says what is wrong with it


def _load(root: Map, given: Variables, file: Path | None, problems: Problems) -> Stack | Rollout:
    load = load_rollout if is_rollout(root) else loading.load_tree
    return load(root, given or {}, file, problems)
