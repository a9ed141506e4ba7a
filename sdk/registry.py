"""Finds the installed providers through entry points, and loads each part on first use."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..errors import InvalidInput

if TYPE_CHECKING:
    from .action import Action
    from .kind import Kind

ENTRY_POINTS = "moorage.providers"


@dataclass(frozen=True)
class Provider:
    """What an entry point names. Each part is given by its name, as `module:attribute`."""

    package: str  # what a module that starts with a dot is relative to
    kinds: Mapping[str, str] = field(default_factory=dict)
    actions: Mapping[str, str] = field(default_factory=dict)
    apis: Mapping[str, str] = field(default_factory=dict)
    secret_shapes: Mapping[str, str] = field(default_factory=dict)  # see sdk.secrets


@cache
def providers() -> list[Provider]:
    from importlib.metadata import entry_points

    return [each.load() for each in sorted(entry_points(group=ENTRY_POINTS), key=lambda e: e.name)]


class Registry(Mapping[str, Any]):
    """One sort of part, from all providers. Listing the names imports none of the parts."""

    def __init__(self, sort: str) -> None:
        self._sort = sort

    @cached_property
    def _sources(self) -> dict[str, Provider]:
        sources: dict[str, Provider] = {}
        for provider in providers():
            for name in getattr(provider, self._sort):
                if (first := sources.setdefault(name, provider)) is not provider:
                    raise InvalidInput(
                        f"Both {first.package} and {provider.package} provide {name}. "
                        "Uninstall one of the two."
                    )
        return sources

    def __getitem__(self, name: str) -> Any:
        provider = self._sources[name]
        module, _, attribute = getattr(provider, self._sort)[name].partition(":")
        return getattr(import_module(module, provider.package), attribute)

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


KINDS, ACTIONS, APIS = Registry("kinds"), Registry("actions"), Registry("apis")


@cache
def kind_named(name: str) -> "Kind[Any]":
    return KINDS[name]()


@cache
def action_named(name: str) -> "type[Action]":
    return ACTIONS[name]
