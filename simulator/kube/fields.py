"""Who owns which field of an object, as server-side apply works it out.

Every list is one field here. A real server merges some lists by key.
"""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

Path = tuple[str, ...]
# A manager's name and its operation (Apply or Update), to the fields that it owns.
Owners = dict[tuple[str, str], set[Path]]

_ABSENT = object()
_OWNABLE_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")


def fields_of(document: dict[str, Any]) -> dict[Path, Any]:
    """The values that a manager can own: all but identity, bookkeeping and status."""
    ownable = {k: v for k, v in document.items() if k not in ("apiVersion", "kind", "status")}
    metadata = document["metadata"]
    ownable["metadata"] = {k: metadata[k] for k in _OWNABLE_METADATA if metadata.get(k)} or None
    return dict(_leaves(ownable, ()))


def conflicts(
    live: dict[str, Any], owners: Owners, manager: str, wanted: dict[Path, Any]
) -> list[tuple[tuple[str, str], Path]]:
    return [
        (owner, path)
        for owner, paths in owners.items()
        if owner != (manager, "Apply")
        for path in sorted(paths & wanted.keys())
        if wanted[path] != {} and _read(live, path) != wanted[path]
    ]


def apply(
    live: dict[str, Any], owners: Owners, manager: str, wanted: dict[Path, Any]
) -> tuple[dict[str, Any], Owners]:
    """The object and its owners after a forced apply. The arguments are left as they were."""
    us = (manager, "Apply")
    taken = {path for _, path in conflicts(live, owners, manager, wanted)}
    others = {owner: paths - taken for owner, paths in owners.items() if owner != us}
    result = deepcopy(live)
    for path in owners.get(us, set()).difference(wanted, *others.values()):
        _remove(result, path)
    for path, value in wanted.items():
        _write(result, path, deepcopy(value))
    return result, _pruned({**owners, **others, us: set(wanted)})


def overwritten(live: dict[str, Any], wanted: dict[Path, Any]) -> dict[str, Any]:
    """The object with exactly these ownable values, and its own identity and status."""
    return apply(live, {("", "Apply"): set(fields_of(live))}, "", wanted)[0]


def owners_after_update(
    before: dict[str, Any], after: dict[str, Any], owners: Owners, manager: str
) -> Owners:
    """Any write but an apply takes the fields that it changes, without a conflict."""
    old, new = fields_of(before), fields_of(after)
    changed = {path for path, value in new.items() if old.get(path, _ABSENT) != value}
    result = {owner: (paths & new.keys()) - changed for owner, paths in owners.items()}
    result.setdefault((manager, "Update"), set()).update(changed)
    return _pruned(result)


def managed_fields(owners: Owners, api_version: str) -> list[dict[str, Any]]:
    entries = []
    for (manager, operation), paths in owners.items():
        tree: dict[str, Any] = {}
        for path in sorted(paths):
            _write(tree, tuple(f"f:{step}" for step in path), {})
        entries.append(
            {
                "manager": manager,
                "operation": operation,
                "apiVersion": api_version,
                "fieldsType": "FieldsV1",
                "fieldsV1": tree,
            }
        )
    return entries


def owners_in(entries: list[dict[str, Any]]) -> Owners:
    """The reverse of `managed_fields`."""
    return {
        (entry["manager"], entry["operation"]): {
            tuple(step.removeprefix("f:") for step in path if step != ".")
            for path, _ in _leaves(entry["fieldsV1"], ())
        }
        for entry in entries
    }


def _pruned(owners: Owners) -> Owners:
    return {owner: paths for owner, paths in owners.items() if paths}


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict) and value:
        for key, child in value.items():
            yield from _leaves(child, (*path, str(key)))
    elif value is not None:
        yield path, value


def _read(value: Any, path: Path) -> Any:
    for step in path:
        value = value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


def _write(tree: dict[str, Any], path: Path, value: Any) -> None:
    for step in path[:-1]:
        if not isinstance(tree.get(step), dict):
            tree[step] = {}
        tree = tree[step]
    # An empty map asks only that the map exist; it must not wipe other managers' keys.
    if value != {} or not isinstance(tree.get(path[-1]), dict):
        tree[path[-1]] = value


def _remove(tree: dict[str, Any], path: Path) -> None:
    key, *rest = path
    child = tree.get(key)
    if isinstance(child, dict) and rest:
        _remove(child, path[1:])
    if not (isinstance(child, dict) and child):
        tree.pop(key, None)
