"""Checks what resources say about each other, and puts each after those that it needs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from ...errors import InvalidInput
from ...sdk.described import DescribesItsCalls
from ...sdk.registry import kind_named
from ...suggestions import quoted, suggestion
from .. import limits
from ..model import Resource
from ..templates.references import (
    COPIES_SECRET,
    copies_secret,
    is_secret,
    references,
    split_address,
)
from ..templates.rendering import HIDDEN
from ..templates.syntax import Path, spell
from ..yaml.problems import Problems
from .blocks import Blocks
from .expansion import PendingResource, declarable
from .inputs import loaded_attributes

_CYCLES_SHOWN = 5


class Dependencies:
    def __init__(
        self, blocks: Blocks, pending: dict[str, PendingResource], problems: Problems
    ) -> None:
        self._blocks, self._pending, self._problems = blocks, pending, problems

    def check_references(self, referred: Iterable[tuple[Path, int, bool]]) -> None:
        for path, line, hidden in referred:
            try:
                if not is_secret(path):
                    self._check_reference(path)
            except InvalidInput as error:
                self._problems.add(line, HIDDEN if hidden else f"In ${{{spell(path)}}}: {error}")

    def check_moves(self) -> None:
        claimed: dict[str, str] = {}
        for address, entry in self._pending.items():
            earlier = entry.resource.moved_from
            if earlier is None or entry.part_of:
                continue
            line = entry.resource.lines["moved_from"]
            if earlier in self._pending:
                fix = "Remove that one, or remove moved_from."
                self._problems.add(line, f"moved_from: {earlier} is still in this file. {fix}")
            elif (other := claimed.setdefault(earlier, address)) != address:
                message = f"{other} and {address} are both moved from {earlier}. Only one can be."
                self._problems.add(line, message)

    def ordered(self) -> dict[str, Resource]:
        by_kind: dict[str, list[Resource]] = defaultdict(list)
        for entry in self._pending.values():
            by_kind[entry.resource.kind].append(entry.resource)
        self._limit_comparisons(by_kind)
        count = 0
        for entry in self._pending.values():
            entry.resource.needs = sorted(self._needs(entry, by_kind))
            count += len(entry.resource.needs)
            if count > limits.DEPENDENCIES:
                self._problems.stop(
                    entry.resource.lines[""],
                    f"The stack passes the limit of {limits.DEPENDENCIES:,} dependencies. "
                    "In depends_on, name single instances, as in pools[each.key].",
                )
        graph = {address: entry.resource.needs for address, entry in self._pending.items()}
        for _ in range(_CYCLES_SHOWN):
            try:
                order = list(TopologicalSorter(graph).static_order())
                return {address: self._pending[address].resource for address in order}
            except CycleError as error:
                cycle = error.args[1][::-1]
                self._report_cycle(cycle)
                graph.update((address, []) for address in cycle)
        return {}

    def _limit_comparisons(self, by_kind: dict[str, list[Resource]]) -> None:
        """`Kind.runs_after` is asked about every pair of resources, so bound their number."""
        for name, resources in by_kind.items():
            for other in kind_named(name).may_run_after:
                if len(resources) * len(by_kind.get(other, ())) > limits.DEPENDENCIES:
                    self._problems.stop(
                        resources[0].lines[""],
                        f"Each {name} may wait for each {other}, which passes the limit of "
                        f"{limits.DEPENDENCIES:,} dependencies. Split the stack.",
                    )

    def _needs(self, entry: PendingResource, by_kind: dict[str, list[Resource]]) -> set[str]:
        resource = entry.resource
        kind = kind_named(resource.kind)
        loaded = loaded_attributes(kind)
        written = {name: v for name, v in resource.attributes.items() if name not in loaded}
        needs = {address for address in references(written) if address in self._pending}
        for path, line in entry.depends_on:
            try:
                needs.update(self._named_by(path))
            except InvalidInput as error:
                self._problems.add(line, f"depends_on: {error}")
        needs.update(
            other.address
            for name in kind.may_run_after
            for other in by_kind.get(name, ())
            if other is not resource and kind.runs_after(resource.attributes, other.attributes)
        )
        wholes = [address for address in needs if address != entry.part_of]
        needs.update(part for address in wholes for part in self._pending[address].parts)
        return needs | {entry.part_of} if entry.part_of else needs

    def _named_by(self, path: Path) -> Iterator[str]:
        block = self._blocks.named(path)
        if block.kind is None or block.instances is None:
            return
        if len(path) == 1:
            yield from block.instances
        elif spell(path) in self._pending:
            yield spell(path)
        else:
            normal = self._blocks.normalise(path)
            address, segments = split_address(normal)
            if segments:
                self._check_reference(normal)
            yield self._entry(address, normal).resource.address

    def _check_reference(self, path: Path) -> None:
        block = self._blocks[path[0].text]
        if block.kind is None or block.instances is None:
            return
        address, segments = split_address(path)
        resource = self._entry(address, path).resource
        kind = kind_named(resource.kind)
        if not segments:
            raise InvalidInput(f"name an attribute or output, as in ${{{address}.id}}.")
        known = dict.fromkeys(["id", *kind.outputs, *declarable(kind)])
        if isinstance(kind, DescribesItsCalls):
            known |= dict.fromkeys(kind.named_outputs(resource.attributes))
        if segments[0].text not in known:
            hint = suggestion(segments[0].text, known)
            raise InvalidInput(f"{kind.name} has no {quoted(segments[0].text)}. {hint}")
        if copies_secret(resource.attributes, segments):
            raise InvalidInput(COPIES_SECRET)

    def _entry(self, address: str, path: Path) -> PendingResource:
        if address in self._pending:
            return self._pending[address]
        block = self._blocks[path[0].text]
        whole = spell(path[:2] if block.repeats else path[:1])
        if whole in self._pending:
            hint = suggestion(address, self._pending[whole].parts)
            raise InvalidInput(f"there is no {address}. {hint}")
        hint = suggestion(whole, block.instances or {})
        raise InvalidInput(f"{block.name} has for_each, so name one of its instances. {hint}")

    def _report_cycle(self, cycle: list[str]) -> None:
        shown = (
            cycle if len(cycle) <= 12 else [*cycle[:8], f"({len(cycle) - 10} more)", *cycle[-2:]]
        )
        self._problems.add(
            self._pending[cycle[0]].resource.lines[""],
            f"These resources wait for each other in a cycle: {' -> '.join(shown)}. "
            "Remove one of the references or depends_on entries.",
        )
