"""Which of the fields that we applied no longer hold, found without writing anything.

A server changes what it is given: it adds defaults, rewrites `0.5` as `500m`, and lets webhooks
edit. But whoever changes a field later takes it from our field manager. So a field that the
server still lists as ours is unchanged, and only the others are compared by value.

Others may add to most maps and lists. But some, such as a RoleBinding's `subjects`, are atomic:
they are owned as a whole, so an addition changes our field.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from ...sdk.bodies import at
from .api.server import FIELD_MANAGER
from .documents import DIGEST_ANNOTATION
from .secrets import is_secret

EDITED = "its document changed"
_BOOKKEEPING = (
    *(f".metadata.{name}" for name in ("managedFields", "generation", "resourceVersion")),
    DIGEST_ANNOTATION,
)

_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)([numkMGTPE]|[KMGTPE]i)?")
_UNITS = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate("num kMGTPE", -3)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
}
_HOLDS_QUANTITIES = re.compile(r"\.(limits|requests|hard|capacity|sizeLimit|overhead)\b")


class _Owners(NamedTuple):
    """The managers' `fieldsV1` at one place in an object. There, `{}` means "all of this"."""

    ours: Any = None
    others: tuple[Any, ...] = ()
    applied: bool = False  # whether we have ever applied the object

    def of(self, name: str) -> "_Owners":
        others = tuple(tree[name] for tree in self.others if name in tree)
        return _Owners(at(self.ours, name), others, self.applied)

    @property
    def theirs_as_a_whole(self) -> bool:
        return self.ours is None and bool(self.others) and not any(self.others)


def differences(wanted: dict[str, Any], live: Any) -> list[str]:
    """Paths such as `spec.replicas`, or `EDITED`. Never a value, which may be secret."""
    ours, others = None, []
    for entry in at(live, "metadata", "managedFields") or []:
        if (entry.get("manager"), entry.get("operation")) == (FIELD_MANAGER, "Apply"):
            ours = entry.get("fieldsV1")
        else:
            others.append(entry.get("fieldsV1") or {})
    if digest_of(wanted) and not (ours or digest_of(live)):
        # Someone else applied it. If it agrees, adopting it needs no write, not even our digest.
        wanted = _without_digest(wanted)
    elif digest_of(live) != digest_of(wanted):
        return [EDITED]
    if ours and is_secret(wanted):
        # The digest does not cover these values, so a new one shows only by comparing.
        ours = {**ours, "f:data": None}
        others = [{name: tree[name] for name in tree.keys() - {"f:data"}} for tree in others]
    owners = _Owners(ours, tuple(filter(None, others)), applied=bool(ours))
    return [path.removeprefix(".") for path in _differing(wanted, live, owners, "")]


def unlike_values(wanted: Any, live: Any, path: str = "") -> list[str]:
    """The paths at which `live` does not have what `wanted` says, whoever owns them."""
    return [each.removeprefix(".") for each in _differing(wanted, live, _Owners(), path)]


def changed_fields(before: Any, after: Any, path: str = "") -> Iterator[str]:
    """The paths at which two versions of a stored object differ, but for its bookkeeping."""
    if before == after or path.endswith(_BOOKKEEPING):
        return
    if isinstance(before or after, dict) and isinstance(after or before, dict):
        for name in {**(before or {}), **(after or {})}:
            yield from changed_fields(at(before, name), at(after, name), f"{path}.{name}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from changed_fields(old, new, f"{path}[{at(new, 'name') or index}]")
    else:
        yield path.removeprefix(".")


def digest_of(body: Any) -> str | None:
    return at(body, "metadata", "annotations", DIGEST_ANNOTATION)


def _without_digest(body: dict[str, Any]) -> dict[str, Any]:
    annotations = {**(at(body, "metadata", "annotations") or {}), DIGEST_ANNOTATION: None}
    return {**body, "metadata": {**body["metadata"], "annotations": annotations}}


def _differing(wanted: Any, live: Any, owners: _Owners, path: str) -> Iterator[str]:
    if owners.theirs_as_a_whole and isinstance(wanted, dict | list):
        changed = list(_differing(wanted, live, _Owners(), path))
        # In what we never applied, an added key may be only a default. An added item is not.
        longer = isinstance(wanted, list) and len(wanted) < len(live or ())
        added = longer or (owners.applied and live and wanted != live)
        yield from changed or ([path] if added else [])
    elif isinstance(wanted, dict):
        for name, value in wanted.items():
            yield from _differing(value, at(live, name), owners.of(f"f:{name}"), f"{path}.{name}")
    elif wanted is None or wanted == [] or owners.ours == {}:
        return
    elif isinstance(wanted, list):
        yield from _differing_items(wanted, live if isinstance(live, list) else [], owners, path)
    elif not _same(wanted, live, path):
        yield path


def _differing_items(
    wanted: list[Any], live: list[Any], owners: _Owners, path: str
) -> Iterator[str]:
    """In a list that is merged by key, others may add items, such as a sidecar."""
    ours = owners.ours or {}
    keyed = [(json.loads(name[2:]), owners.of(name)) for name in ours if name.startswith("k:")]
    named = len({str(at(item, "name")) for item in wanted} - {"None"}) == len(wanted)
    if any(name.startswith("v:") for name in ours):
        yield from [path] if any(item not in live for item in wanted) else []
    elif keyed or named:
        for index, item in enumerate(wanted):
            # Our key holds the defaults that the item may leave out, such as a port's protocol.
            mine = [entry for entry in keyed if _has({**entry[0], **item}, entry[0])]
            by_name = {"name": item["name"]} if "name" in item else item
            key, fields = mine[0] if mine else (by_name, _Owners())
            found = [entry for entry in live if _has(entry, key)]
            where = f"{path}[{item.get('name', index)}]"
            options = (list(_differing(item, entry, fields, where)) for entry in found)
            yield from min(options, key=len, default=[where])
    elif len(wanted) != len(live):
        yield path
    else:
        for index, item in enumerate(wanted):
            yield from _differing(item, live[index], _Owners(), f"{path}[{index}]")


def _has(item: Any, key: dict[str, Any]) -> bool:
    return all(at(item, name) == value for name, value in key.items())


def _same(wanted: Any, live: Any, path: str) -> bool:
    if wanted == live or (live is None and not wanted):  # zero values are left out
        return True
    amount = _quantity(wanted) if _HOLDS_QUANTITIES.search(path) else None
    return amount is not None and amount == _quantity(live)


def _quantity(value: Any) -> Decimal | None:
    match = _QUANTITY.fullmatch(str(value))
    return Decimal(match[1]) * _UNITS[match[2] or " "] if match else None
