"""Terraform's own part: refresh, order, taint and replace.

A configuration gives each address its arguments, in which `${ADDRESS}` stands for another's id.
Among them, `alias` names a provider block, and `create_before_destroy` is Terraform's own.
"""

import json
import re
from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

from .clients import Failed, Provider
from .resources import TYPES, Arguments, Type

Configuration = Mapping[str, Arguments]
# By address: `id`, `arguments` and perhaps `tainted`. It is saved at each change.
State = MutableMapping[str, dict[str, Any]]
_REFERENCE = re.compile(r"\$\{([^}]+)\}")


@dataclass
class Terraform:
    configuration: Configuration
    state: State
    providers: Mapping[str, Provider]  # by alias; the usual one's is empty
    together: Callable[[Sequence[Callable[[], None]]], object]  # runs them side by side
    errors: dict[str, str] = field(default_factory=dict)
    interrupted: bool = False

    def plan(self) -> list[str]:
        """The addresses that an apply would create or replace."""
        self.together([partial(self._attempt, self._refresh, each) for each in list(self.state)])
        return [address for address in self.configuration if self._differs(address)]

    def apply(self, replace: Collection[str] = ()) -> None:
        self.plan()
        if not self.errors:
            self._walk(self._needs(), partial(self._converge, replace))

    def destroy(self) -> None:
        self.plan()
        needs = self._needs()
        users = {each: {user for user in needs if each in needs[user]} for each in needs}
        if not self.errors:
            self._walk(users, self._delete)

    def _needs(self) -> dict[str, set[str]]:
        return {
            address: set(_REFERENCE.findall(json.dumps(arguments)))
            for address, arguments in self.configuration.items()
        }

    def _walk(self, waits_for: Mapping[str, set[str]], work: Callable[[str], None]) -> None:
        order = TopologicalSorter({each: sorted(others) for each, others in waits_for.items()})
        order.prepare()
        while wave := order.get_ready():
            self.together([partial(self._attempt, work, address) for address in wave])
            order.done(*(address for address in wave if address not in self.errors))

    def _attempt(self, work: Callable[[str], None], address: str) -> None:
        try:
            if self.interrupted:
                raise Failed("execution halted")
            work(address)
        except Failed as failure:
            self.errors[address] = str(failure)

    def _refresh(self, address: str) -> None:
        if not _type(address).exists(self._provider(address), self.state[address]["id"]):
            del self.state[address]

    def _differs(self, address: str) -> bool:
        held = self.state.get(address)
        return not held or "tainted" in held or held["arguments"] != self._arguments(address)

    def _converge(self, replace: Collection[str], address: str) -> None:
        if address not in replace and not self._differs(address):
            return
        provider, arguments = self._provider(address), self._arguments(address)
        if not self.configuration[address].get("create_before_destroy"):
            self._delete(address)
        deposed = self.state.get(address)
        for id in _type(address).create(provider, arguments):
            self.state[address] = {"id": id, "arguments": arguments, "tainted": True}
        self.state[address] = {"id": self.state[address]["id"], "arguments": arguments}
        if deposed:
            _type(address).destroy(provider, deposed["id"])

    def _delete(self, address: str) -> None:
        if held := self.state.get(address):
            _type(address).destroy(self._provider(address), held["id"])
            del self.state[address]

    def _arguments(self, address: str) -> Arguments:
        written = dict(self.configuration[address])
        for name in ("alias", "create_before_destroy"):
            written.pop(name, None)

        def id_of(found: re.Match[str]) -> str:
            return self.state.get(found[1], {}).get("id", "")

        return json.loads(_REFERENCE.sub(id_of, json.dumps(written)))

    def _provider(self, address: str) -> Provider:
        return self.providers[self.configuration.get(address, {}).get("alias", "")]


def _type(address: str) -> Type:
    return TYPES[address.partition(".")[0]]
