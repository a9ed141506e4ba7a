"""Bringing what was stored under an earlier version of a kind to the installed one."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from ...errors import InvalidInput
from ...sdk.kind import Kind
from ...sdk.python_steps import where_raised
from ...sdk.registry import KINDS, NotInstalled, kind_named


def kind_for(name: str, stored_version: int) -> Kind[Any]:
    """Raises `NotInstalled`, also if the installed one is too old to read what is stored."""
    kind = kind_named(name)
    if kind.version < stored_version:
        raise NotInstalled(
            f"This needs version {stored_version} of the kind {name}, and version {kind.version} "
            "is installed. Upgrade its plug-in.",
            KINDS.label(name),
            stored_version,
        )
    return kind


def migrated(kind: Kind[Any], version: int, attributes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(attributes)
    for each in range(version, kind.version):
        try:
            result = dict(kind.migrate(each, deepcopy(result)))
        except Exception as error:
            raise InvalidInput(
                f"The kind {kind.name} cannot migrate from version {each}: it raised "
                f"{type(error).__name__}{where_raised(error)}. Correct its `migrate`, or go back "
                "to the earlier plug-in."
            ) from None
    return result


def renamed(
    kind: Kind[Any], names: Iterable[str], before: Mapping[str, Any], after: Mapping[str, Any]
) -> list[str]:
    """Names of attributes, after a migration. One that is gone stands for those that are new."""
    names = set(names)
    kept = names & kind.spec.model_fields.keys()
    return sorted(kept if kept == names else kept | (after.keys() - before.keys()))
