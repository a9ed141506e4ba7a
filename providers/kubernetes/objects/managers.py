"""Hands fields from their former managers to us, by editing an object's `managedFields`.

Server-side apply removes a field that leaves a document only if we alone own it, and changes one
only if nobody else does. That is not what an author means where the other owner is the tool that
applied the object before us, or where nobody owns a default that no longer fits. Once such a field
is ours, the next apply changes or removes it.
"""

import json
import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from ....sdk.bodies import at
from ..api.server import FIELD_MANAGER
from ..drift import unlike_values

# Tools that write whole objects from files. `kubectl edit`, `patch` and `scale` have other names.
_TOOLS = frozenset(
    {
        *("kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace"),
        *("kubectl-last-applied", "before-first-apply", "helm", "Terraform", "HashiCorp"),
    }
)
_POD_SPECS = ("spec.template.spec", "spec.jobTemplate.spec.template.spec")
_STEP = re.compile(r"\[(\d+)\]|([^.\[\]]+)")

Fields = dict[str, Any]  # a `fieldsV1` tree, in which `{}` means "all of this"
Path = tuple[str, ...]  # in such a tree


def our_fields(live: Any) -> Fields | None:
    return next((entry.get("fieldsV1") for entry in _entries(live) if _is_ours(entry)), None)


def handed_over(live: Any, before: Any, wanted: Any, refusals: Iterable[Any] = ()) -> list[Any]:
    """The object's new `managedFields`, or nothing if they can stay.

    `before` is the object as we last declared it, if we have. `refusals` are the server's
    causes for fields that may not stand together. Those of them that are not declared have to go.
    """
    entries = deepcopy(_entries(live))
    ours: Any = next(filter(_is_ours, entries), None)
    if ours is None:
        names = {"manager": FIELD_MANAGER, "operation": "Apply", "fieldsType": "FieldsV1"}
        entries.append({**names, "apiVersion": wanted["apiVersion"], "fieldsV1": {}})
        ours = entries[-1]
    defaults = [path for cause in refusals for path in _ruled_out(cause, live, wanted)]
    defaults += _copies_of_what_has_left(live, before, wanted)
    for entry in entries:
        fields, is_tool = entry.get("fieldsV1") or {}, entry.get("manager") in _TOOLS
        # Any other manager that applies says that it still wants its fields.
        if entry.get("subresource") or not (is_tool or entry.get("operation") == "Update"):
            continue
        for path in [*_in_the_way(fields, live, before, wanted, is_tool, ()), *defaults]:
            if (taken := _cut(fields, path)) is not None:
                _add(ours["fieldsV1"], path, taken)
    for path in defaults:
        _add(ours["fieldsV1"], path, {})
    entries = [entry for entry in entries if entry.get("fieldsV1")]
    return [] if entries == [e for e in _entries(live) if e.get("fieldsV1")] else entries


def left_by_tools(live: Any, wanted: Any) -> list[str]:
    """The fields that an earlier tool's file had, and that `wanted` lacks."""
    annotations = at(live, "metadata", "annotations")
    try:
        applied = json.loads(at(annotations, "kubectl.kubernetes.io/last-applied-configuration"))
    except (TypeError, ValueError):
        applied = None
    trees = [
        entry.get("fieldsV1") or {}
        for entry in _entries(live)
        # The fields of an update include the server's defaults, which no file had.
        if entry.get("manager") in _TOOLS and (applied or entry.get("operation") == "Apply")
    ]
    return sorted({path for tree in trees for path in _lacking(tree, applied or live, wanted, "")})


def _entries(live: Any) -> list[Any]:
    return at(live, "metadata", "managedFields") or []


def _is_ours(entry: Any) -> bool:
    return (entry.get("manager"), entry.get("operation")) == (FIELD_MANAGER, "Apply")


def _in_the_way(
    fields: Fields, live: Any, before: Any, wanted: Any, is_tool: bool, path: Path
) -> Iterator[Path]:
    """Those of one manager's fields that we are about to change or remove, and may take."""
    for name, inner in fields.items():
        present, old, new = (_child(each, name) for each in (live, before, wanted))
        if name == "." or (old is None and new is None):
            continue
        here = (*path, name)
        # A part that has left goes with its defaults, but a map's other keys are not its defaults.
        leaves_whole = new is None and path[:1] not in ((), ("f:metadata",))
        if inner and not leaves_whole:
            yield from _in_the_way(inner, present, old, new, is_tool, here)
        elif old is None:
            yield from [here] if is_tool and new != present else []
        elif new != present and new != old:
            # A value that someone has changed since we declared it is theirs.
            where = "".join(f".{step[2:]}" for step in here)
            yield from [] if unlike_values(old, present, where) else [here]


def _lacking(fields: Fields, had: Any, wanted: Any, path: str) -> Iterator[str]:
    for name, inner in fields.items():
        if old := _child(had, name):
            where = f"{path}.{name[2:]}" if name[0] == "f" else f"{path}[{at(old, 'name') or '*'}]"
            if (new := _child(wanted, name)) is None:
                yield where.removeprefix(".")
            else:
                yield from _lacking(inner, old, new, where)


def _child(value: Any, name: str) -> Any:
    """What a name in a `fieldsV1` tree stands for in an object."""
    form, text = name[:2], name[2:]
    if form == "f:":
        return at(value, text)
    if form not in ("k:", "v:") or not isinstance(value, list):
        return None
    key = json.loads(text)
    if form == "v:":
        return key if key in value else None
    # A key holds the defaults that an item may leave out, such as a port's protocol.
    items = (item for item in value if isinstance(item, dict) and item.keys() & key.keys())
    return next((item for item in items if all(item.get(n, v) == v for n, v in key.items())), None)


def _ruled_out(cause: Any, live: Any, wanted: Any) -> Iterator[Path]:
    """The field that the cause names or, if that is declared, its rivals beside it."""
    trees, path = [entry.get("fieldsV1") or {} for entry in _entries(live)], ()
    *parents, (_, field) = _STEP.findall(cause["field"]) or [("", "")]
    for index, parent in parents:
        name = f"f:{parent}"
        if index:
            item = wanted[int(index)] if int(index) < len(wanted or ()) else None
            names = (name for tree in trees for name in tree)
            name = next((name for name in names if item and _child(wanted, name) is item), "")
        live, wanted, path = _child(live, name), _child(wanted, name), (*path, name)
        trees = [tree[name] for tree in trees if name in tree]
    message, declared = str(cause.get("message")), at(wanted, field) is not None
    for name, value in live.items() if isinstance(live, dict) else ():
        rival = f"`{name}`" in message or ("more than 1" in message and isinstance(value, dict))
        if at(wanted, name) is None and (rival if declared else name == field):
            yield (*path, f"f:{name}")


def _copies_of_what_has_left(live: Any, before: Any, wanted: Any) -> Iterator[Path]:
    """The server copies a pod's account to an older field, and back again once it is removed."""
    for steps in (path.split(".") for path in _POD_SPECS):
        present, old, new = (at(each, *steps) for each in (live, before, wanted))
        account = at(old, "serviceAccountName")
        has_left = account and not (at(new, "serviceAccountName") or at(new, "serviceAccount"))
        if has_left and at(present, "serviceAccount") == account:
            yield tuple(f"f:{name}" for name in (*steps, "serviceAccount"))


def _cut(fields: Fields, path: Path) -> Fields | None:
    name, rest = path[0], path[1:]
    if name not in fields or not rest:
        return fields.pop(name, None)
    taken = _cut(fields[name], rest)
    if taken is not None and not fields[name]:  # or it would come to mean "all of this"
        del fields[name]
    return taken


def _add(fields: Fields, path: Path, added: Fields) -> None:
    for name in path:
        fields = fields.setdefault(name, {})
    for name, inner in added.items():
        _add(fields, (name,), inner)
