"""Which plug-ins this process has, and which of their parts each live worker has."""

from pydantic import BaseModel

from ...ledger import needs, reading
from ...ledger.store import Store
from ...sdk import registry
from ...sdk.registry import ACTIONS, APIS, KINDS


class Plugin(BaseModel):
    package: str  # its distribution's name and version
    kinds: dict[str, int]  # the version of each
    actions: list[str]
    apis: list[str]


class WorkerParts(BaseModel):
    name: str
    has: dict[str, int]  # the versions of its plug-ins' kinds and actions
    lacks: dict[str, int]  # those that this process has, and it has not or only in an older version


def installed() -> list[Plugin]:
    """With the parts that can be used. `registry.problems` tells of the rest."""

    def usable(parts: registry.Registry, provider: registry.Provider) -> list[str]:
        return [name for name in parts if parts.provider_of(name) == provider]

    return [
        Plugin(
            package=each.distribution,
            kinds={name: KINDS[name].version for name in usable(KINDS, each.provider)},
            actions=usable(ACTIONS, each.provider),
            apis=usable(APIS, each.provider),
        )
        for each in registry.entry_points_found()
        if each.provider and not each.provider.built_in
    ]


def of_workers(store: Store) -> list[WorkerParts]:
    built_in = {
        parts.label(name) for parts in (KINDS, ACTIONS) for name in filter(parts.is_built_in, parts)
    }

    def added(versions: needs.Versions) -> dict[str, int]:
        return {label: versions[label] for label in sorted(versions.keys() - built_in)}

    here = added(registry.versions())
    workers = needs.of_workers(store, (each.name for each in reading.live_workers(store)))
    return [
        WorkerParts(name=name, has=added(has), lacks=needs.unmet(here, has))
        for name, has in workers.items()
    ]
