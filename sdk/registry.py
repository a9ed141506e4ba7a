"""Finds the installed providers through entry points, and loads each part on first use.

Only an entry point says what code is loaded: requests and the ledger hold names. A part of a
plug-in that cannot be used is left out, and `problems` says why.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..credentials import redacted
from ..errors import InvalidInput
from ..suggestions import quoted, suggestion

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from .action import Action
    from .kind import Kind

ENTRY_POINTS = "moorage.providers"
_NOUNS = {
    "kinds": "kind",
    "actions": "action",
    "apis": "API",
    "secret_shapes": "secret shape",
    "connections": "connection type",
    "inventories": "inventory",
}


@dataclass(frozen=True)
class Provider:
    """What an entry point names. Each part is given by its name, as `module:attribute`."""

    package: str  # what a module that starts with a dot is relative to; `:Name` is in it itself
    kinds: Mapping[str, str] = field(default_factory=dict)
    actions: Mapping[str, str] = field(default_factory=dict)
    apis: Mapping[str, str] = field(default_factory=dict)
    secret_shapes: Mapping[str, str] = field(default_factory=dict)  # see sdk.secrets
    connections: Mapping[str, str] = field(default_factory=dict)  # see sdk.connections
    inventories: Mapping[str, str] = field(default_factory=dict)  # see sdk.inventory
    # Whether its kinds and actions call IBM Cloud, and so run only on a worker with an API key.
    needs_account: bool = False

    @property
    def built_in(self) -> bool:
        return self.package.startswith("moorage.providers.")


@dataclass(frozen=True)
class EntryPointFound:
    distribution: str  # its name and version
    provider: Provider | None = None
    problem: str = ""


class NotInstalled(InvalidInput):
    """This process cannot use a part, though another may."""

    def __init__(self, message: str, part: str, version: int = 1) -> None:
        super().__init__(message)
        self.needs = {part: version}


@cache
def entry_points_found() -> list[EntryPointFound]:
    from importlib.metadata import entry_points

    found = sorted(entry_points(group=ENTRY_POINTS), key=lambda each: (each.name, each.value))
    return list(map(_read, found))


def _read(entry: "EntryPoint") -> EntryPointFound:
    try:
        provider = entry.load()
        if not isinstance(provider, Provider):
            raise TypeError("it must be a moorage.sdk.Provider")
        if not all(isinstance(getattr(provider, sort), Mapping) for sort in _NOUNS):
            raise TypeError("give its parts as a map, from a name to 'module:attribute'")
        if provider.built_in:
            return EntryPointFound("moorage", provider)
        return EntryPointFound(_distribution(entry), provider)
    except (Exception, SystemExit) as error:
        name = _distribution(entry)
        return EntryPointFound(name, problem=f"{name} cannot load {entry.value}: {_why(error)}.")


def _distribution(entry: "EntryPoint") -> str:
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.name


def _why(error: BaseException) -> str:
    return redacted(f"{type(error).__name__}: {' '.join(str(error).split())}")[:400].rstrip(".")


@cache
def providers() -> list[Provider]:
    found = [each.provider for each in entry_points_found() if each.provider]
    return sorted(found, key=lambda provider: not provider.built_in)


class Registry(Mapping[str, Any]):
    """One sort of part, from all providers. Listing the names imports no built-in part."""

    def __init__(self, sort: str) -> None:
        self._sort, self.noun = sort, _NOUNS[sort]
        self._tried: dict[str, Any] = {}  # by `trying`

    @cached_property
    def _sources(self) -> dict[str, "_Source"]:
        claims: dict[str, list[Provider]] = {}
        for provider in providers():
            for name in getattr(provider, self._sort):
                if provider not in (rivals := claims.setdefault(name, [])):
                    rivals.append(provider)
        return {name: _Source(self._sort, name, rivals) for name, rivals in claims.items()}

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise NotInstalled(self.why_not(name), self.label(name))
        return self._tried.get(name) or self._sources[name].part

    def __contains__(self, name: object) -> bool:
        source = self._sources.get(name) if isinstance(name, str) else None
        return name in self._tried or bool(source and not source.problem)

    def __iter__(self) -> Iterator[str]:
        return (name for name in {**self._sources, **self._tried} if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def label(self, name: str) -> str:
        """How runs and workers name a part in the ledger, such as `kind dns_record`."""
        return f"{self.noun} {name}"

    def provider_of(self, name: str) -> Provider | None:
        source = self._sources.get(name)
        return source.provider if source else None

    def is_built_in(self, name: str) -> bool:
        return bool((provider := self.provider_of(name)) and provider.built_in)

    def needs_account(self, name: str) -> bool:
        return bool((provider := self.provider_of(name)) and provider.needs_account)

    def trouble_with(self, name: str) -> str:
        """What is wrong with a plug-in that has this part, or may have it. Empty if nothing."""
        source = self._sources.get(name)
        return source.problem if source else " ".join(_unloadable())

    def why_not(self, name: str, opening: str = "There is no") -> str:
        """The error for a name that is not here."""
        if name in self._sources:
            return self.trouble_with(name)
        hint = f"{suggestion(name, self)} {self.trouble_with(name)}".strip()
        return f"{opening} {self.noun} {quoted(name)}. {hint}"

    def problems(self) -> list[str]:
        return [text for each in self._sources.values() if (text := each.clash or each.problem)]

    @contextmanager
    def trying(self, part: Any) -> Iterator[None]:
        """Has a class stand in under its name for a while, whether or not it is installed."""
        from .part_rules import check_part

        check_part(self._sort, getattr(part, "name", ""), part)
        self._tried[part.name] = part
        forget_instances()
        try:
            yield
        finally:
            del self._tried[part.name]
            forget_instances()


@dataclass
class _Source:
    """Where the part with one name comes from."""

    sort: str
    name: str
    rivals: list[Provider]

    @property
    def provider(self) -> Provider | None:
        """Of two plug-ins neither gets the name: what one of them recorded is not the other's."""
        built_in = (each for each in self.rivals if each.built_in)
        return next(built_in, self.rivals[0] if len(self.rivals) == 1 else None)

    @property
    def clash(self) -> str:
        if len(self.rivals) == 1:
            return ""
        packages = " and ".join(each.package for each in self.rivals)
        used = "Moorage's own is used" if self.provider else "so it is left out"
        return (
            f"{packages} each provide the {_NOUNS[self.sort]} {self.name}; {used}. "
            "Rename it in a plug-in, or uninstall one."
        )

    @cached_property
    def part(self) -> Any:
        assert self.provider
        module, _, attribute = getattr(self.provider, self.sort)[self.name].partition(":")
        return getattr(import_module(module or ".", self.provider.package), attribute)

    @cached_property
    def problem(self) -> str:
        if not self.provider or self.provider.built_in:
            return "" if self.provider else self.clash
        from .part_rules import UnusablePart, check_part

        try:
            check_part(self.sort, self.name, self.part)
        except (Exception, SystemExit) as error:
            why = str(error) if isinstance(error, UnusablePart) else _why(error)
            part = f"{_NOUNS[self.sort]} {self.name}"
            return f"The {part} of {self.provider.package} cannot be used: {why}."
        return ""


KINDS, ACTIONS, APIS = Registry("kinds"), Registry("actions"), Registry("apis")


@cache
def kind_named(name: str) -> "Kind[Any]":
    kind = KINDS[name]()
    if not KINDS.is_built_in(name):
        from .python_steps import as_read

        # These may use a vendor's SDK, whose errors say nothing about what exists.
        kind.locate = as_read(f"locating a {name}", kind.locate)
        kind.read = as_read(f"reading a {name}", kind.read)
    return kind


def action_named(name: str) -> "type[Action]":
    return ACTIONS[name]


def forget_instances() -> None:
    kind_named.cache_clear()


def versions() -> dict[str, int]:
    """The version of each kind and action that this process can use, by its label."""
    kinds = {KINDS.label(n): 1 if KINDS.is_built_in(n) else KINDS[n].version for n in KINDS}
    return kinds | dict.fromkeys(map(ACTIONS.label, ACTIONS), 1)


def problems() -> list[str]:
    """Imports every part of every plug-in."""
    return [*_unloadable(), *(text for sort in _NOUNS for text in Registry(sort).problems())]


def _unloadable() -> list[str]:
    return [each.problem for each in entry_points_found() if each.problem]
