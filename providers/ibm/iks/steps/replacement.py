"""Giving a pool another machine type or system without losing capacity, by moves between pools.

The moves are worked out from the pools that exist, so they also finish, or take back, whatever
an earlier attempt left.
"""

# A step reads the memo's keys only after an earlier step has written them.
# pyright: reportTypedDictNotRequiredAccess=false

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypedDict
from urllib.parse import unquote

from .....errors import InvalidInput
from .....sdk.series import section
from .....sdk.steps import Readiness, Ready, Step
from ....kubernetes.drain import Draining
from ..reads.calls import given
from ..reads.clusters import Cluster
from ..reads.nodes import pool_nodes
from ..reads.pools import Pool, PoolRef, find_pool
from .pool_losses import pool_replacement
from .pool_move import (
    DRAIN_SECONDS,
    NEW_POOL_SECONDS,
    Move,
    MoveMemo,
    ready_by_zone,
    still_autoscaled,
)
from .pool_steps import delete_pool

if TYPE_CHECKING:
    from .....transport.session import Cloud

_LONGEST_STEM = 24


class ReplacementMemo(TypedDict, total=False):
    """The route. Each move also keeps a `MoveMemo` here, under "move 0", "move 1" and so on."""

    flavor: str  # of the new pools
    operating_system: str  # of the new pools, if it is not their source's
    ids: dict[str, str]  # by name: the pools that existed at the start
    moves: list[list[str]]  # the names of each source and its target
    gone: list[list[Any]]  # the name and id of each pool of ours that is gone or going
    unreadable: dict[str, Any]  # where `replace-pool` keeps `Replacement.unreadable`


def temporary_name(name: str) -> str:
    """Kept short, since a pool's name is also a label's value."""
    if len(name) > _LONGEST_STEM:
        name = f"{name[: _LONGEST_STEM - 7]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    return f"{name}-temp"


def spare_pools(
    cloud: "Cloud", cluster: Cluster, name: str, objects: Mapping[str, str]
) -> list[PoolRef]:
    """The pools that replacing the one with this name has made, and that we still own."""
    prefix = cluster.pool_key("")
    return [
        PoolRef(cloud, cluster, unquote(key.removeprefix(prefix)), pool_id or None)
        for key, pool_id in sorted(objects.items())
        if key.startswith(prefix) and key != cluster.pool_key(name)
    ]


@dataclass(frozen=True)
class Replacement:
    cloud: "Cloud"
    cluster: Cluster
    name: str
    objects: Mapping[str, str]
    flavor: str | None  # None keeps the one that the pool has
    new_name: str | None = None
    drain: Draining = Draining.ON
    # Fields of `Pool` that the cloud does not give back, and that new pools should have.
    unreadable: Mapping[str, Any] = field(default_factory=dict)
    # Whether a resource stands for this name, even if it has no pool under it now.
    declared: bool = False
    operating_system: str | None = None  # None keeps the one that the pool has

    def fits(self, pool: Pool, flavor: str) -> bool:
        # IBM's docs write RHEL_9_64, and its API lists REDHAT_9_64.
        systems = (pool.operating_system, self.operating_system)
        distinct = {system.replace("RHEL_", "REDHAT_") for system in systems if system}
        return pool.flavor == flavor and len(distinct) < 2

    def settings(self, memo: ReplacementMemo) -> dict[str, Any]:
        """The fields of `Pool` in which a new pool is unlike its source."""
        system = given(operating_system=memo.get("operating_system"))
        return {**self.unreadable, "flavor": memo["flavor"], **system}

    @property
    def final_name(self) -> str:
        return self.new_name or self.name

    def pools(self) -> dict[str, Pool]:
        """The pool itself and its spares, by name, leaving out any that is being deleted."""
        refs = [self._ref(self.name), *self._spares()]
        return {ref.name: pool for ref in refs if (pool := ref.find()) and not pool.deleting}

    def route(self) -> ReplacementMemo:
        """What is left to do, as the start of a memo. Raises `InvalidInput` if it cannot be."""
        pools, final = self.pools(), self.final_name
        ready = {name: ready_by_zone(self._ref(name, p.id)).total() for name, p in pools.items()}
        others = sorted(pools.keys() - {final}, key=lambda n: (-ready[n], n != self.name, n))
        flavor = self.flavor or next((pools[n].flavor for n in (final, *others) if n in pools), "")
        moves = [[name, final] for name in others]
        if final in pools and not self.fits(pools[final], flavor):
            # The pool must be made anew, so its pods go to another pool meanwhile. A spare will do
            # if it has the wanted type, or already has more ready nodes than the pool itself.
            fit = (n for n in others if self.fits(pools[n], flavor) or ready[n] > ready[final])
            if via := next(fit, None):
                moves = [[name, via] for name in others if name != via]
            else:
                via = temporary_name(self.name)
            moves += [[final, via], [via, final]]
        self._check(pools, moves)
        given_up = self._spares()
        if final != self.name and (own_id := self.objects.get(self.cluster.pool_key(self.name))):
            given_up.append(self._ref(self.name, own_id))
        route: ReplacementMemo = {
            "flavor": flavor,
            "ids": {name: pool.id for name, pool in pools.items()},
            "moves": moves,
            "gone": [[ref.name, ref.id] for ref in given_up if ref.name not in pools],
        }
        if self.operating_system:
            route["operating_system"] = self.operating_system
        return route

    def steps(self, memo: ReplacementMemo, soak_seconds: float = 0) -> Iterator[Step]:
        """Takes the route in the memo, or works it out first."""

        def work_out() -> Readiness:
            memo.update(self.route())
            return Ready()

        if "moves" not in memo:
            yield Step(name=f"work out how to replace pool {self.name}", progress=work_out)
        for name, pool_id in memo.get("gone", ()):
            # Only the wait of a delete, after which the run stops owning the name.
            step = delete_pool(self._ref(name, pool_id))
            yield replace(step, name=f"see pool {name} go", id="", look=None, losses=None)
        # A move keeps the capacity, so growth since the plan needs no new consent: size is 0.
        loss = replace(pool_replacement(self.cluster, self.name, None), size=0)
        for number, move in enumerate(self._moves(memo)):
            # Only the first move leaves a pool of the old sort to go back to.
            steps = move.steps(0 if number else soak_seconds)
            yield from (replace(step, losses=lambda: [loss]) for step in steps)

    def usual_seconds(self, memo: ReplacementMemo) -> list[float]:
        """For each move: the new pool, then each node's drain."""
        refs = (self._ref(name, pool.id) for name, pool in self.pools().items())
        nodes = max((len(pool_nodes(ref)) for ref in refs), default=0) if self.drain else 0
        return [NEW_POOL_SECONDS, *[DRAIN_SECONDS] * nodes] * len(memo["moves"])

    def undo(self, memo: ReplacementMemo) -> Iterator[Step]:
        for move in self._moves(memo):
            yield from move.undo()

    def final_id(self, memo: ReplacementMemo) -> str:
        last = [move.target.id for move in self._moves(memo)][-1:]
        return next(iter(last), None) or memo["ids"].get(self.final_name) or self.final_name

    def _moves(self, memo: ReplacementMemo) -> Iterator[Move]:
        ids: dict[str, str | None] = dict(memo.get("ids", {}))
        earlier = list(ids.values())
        owns_name = self.declared or self.cluster.pool_key(self.name) in self.objects
        for number, (source, target) in enumerate(memo.get("moves", ())):
            move = Move(
                source=self._ref(source, ids.pop(source)),
                into=self._ref(target, ids.get(target)),
                memo=section(memo, f"move {number}", MoveMemo({"earlier ids": list(earlier)})),
                settings=self.settings(memo),
                drain=self.drain,
                # If nobody owned the name, as with a cluster's first pool, nobody does afterwards.
                claims_target=target != self.name or owns_name,
                gives_up_source=source != self.name or self.final_name != self.name,
            )
            yield move
            ids[target] = move.target.id
            earlier.append(move.target.id)

    def _check(self, pools: Mapping[str, Pool], moves: list[list[str]]) -> None:
        for source, target in moves:
            if not self.drain and source in pools and pools[source].autoscaled:
                raise InvalidInput(f"Nothing was changed: {still_autoscaled(source)}.")
            other = None if target in pools else find_pool(self.cloud, self.cluster, target)
            if other and not other.deleting:
                raise InvalidInput(
                    f"Replacing pool {self.name} needs the name {target}, which a pool that "
                    f"Moorage did not make has ({other.id}). Delete that pool, or choose another "
                    "name with `replace-pool --new-name`."
                )

    def _spares(self) -> list[PoolRef]:
        return spare_pools(self.cloud, self.cluster, self.name, self.objects)

    def _ref(self, name: str, pool_id: str | None = None) -> PoolRef:
        return PoolRef(self.cloud, self.cluster, name, pool_id)
