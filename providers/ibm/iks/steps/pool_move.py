"""Moving one pool's capacity and pods to another pool, and then deleting it."""

# A step reads the memo's keys only after an earlier step has written them.
# pyright: reportTypedDictNotRequiredAccess=false

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypedDict, cast

from .....sdk.series import HookPoint, section
from .....sdk.steps import (
    Broken,
    Disruption,
    Effect,
    Look,
    LookFunction,
    Readiness,
    Ready,
    Seen,
    Send,
    Sent,
    Step,
    Waiting,
)
from .....transport.calls import Call
from ....kubernetes.autoscaler import AutoscalerMemo, hand_over_steps, release_steps
from ....kubernetes.drain import Draining, DrainMemo, drain_steps, uncordon_steps
from ..reads.nodes import pool_nodes, wait_for_nodes
from ..reads.pools import Pool, PoolRef
from .pool_steps import change_pool, create_pool, delete_pool, resize_call, set_labels, set_taints
from .zone_steps import attach_zone

# How long each usually takes.
NEW_POOL_SECONDS = 600
DRAIN_SECONDS = 120

_KeysWithSpaces = TypedDict(
    "_KeysWithSpaces",
    {
        "earlier ids": list[str | None],  # of pools from before this move; none is the new one
        "target has taints": bool,
        "handed over": bool,  # the autoscaler's entry has passed to the target
    },
    total=False,
)


class LateChange(TypedDict):
    """The source, as it was found just before its delete, when someone had changed it."""

    model: dict[str, Any]
    workers: dict[str, str]  # those that have not been drained


class MoveMemo(_KeysWithSpaces, DrainMemo, AutoscalerMemo, total=False):
    model: dict[str, Any]  # the source, as a dumped `Pool`
    created: str  # the target's id, if this move made it
    autoscaled: list[str]  # the names of those of the two pools that were autoscaled
    workers: dict[str, str]  # the source's nodes: private IP by id
    soaking: dict[str, str]  # the same for the target, from which a cancel moves the pods back
    late: list[LateChange]
    deleted: bool  # the delete of the source has been seen


def still_autoscaled(name: str) -> str:
    return (
        f"pool {name} is autoscaled, so the cloud will not delete it, and without draining Moorage "
        "never calls the Kubernetes API. Allow draining, or turn autoscaling off: run `kubectl "
        f'edit configmap iks-ca-configmap -n kube-system` and set "enabled": false for {name}'
    )


def ready_by_zone(ref: PoolRef) -> Counter[str]:
    return Counter(node.zone for node in pool_nodes(ref) if node.ready)


@dataclass(frozen=True)
class Move:
    """The target only ever grows, so a move can be made again from wherever one stopped."""

    source: PoolRef
    into: PoolRef  # without an id if it is to be created
    memo: MoveMemo
    settings: Mapping[str, Any]  # the fields of `Pool` in which a new target is unlike the source
    drain: Draining
    claims_target: bool  # the run becomes the owner of the pool that it creates
    gives_up_source: bool  # the run stops owning the source's name once that pool is deleted

    @property
    def target(self) -> PoolRef:
        return replace(self.into, id=self.into.id or self.memo.get("created"))

    def steps(self, soak_seconds: float = 0) -> Iterator[Step]:
        source, memo = self.source, self.memo
        kube = (source.cloud, memo, source.cluster.id)
        yield Step(name=f"read pool {source.name}", progress=self._read)
        model = Pool.model_validate(memo["model"])
        if not self.into.id:
            yield self._create(model.model_copy(update=self.settings))
        target = self.target
        # Taints before zones, so that a classic pool's nodes are born with them.
        if model.taints and not memo["target has taints"]:
            yield set_taints(target, model.taints)
        yield from (attach_zone(target, zone) for zone in model.zones)
        yield self._wait(model)

        # The source is first touched here. It can still grow until the autoscaler releases it.
        yield Step(name=f"check the autoscaling of pool {source.name}", progress=self._note_scaling)
        for name in memo["autoscaled"]:
            yield from release_steps(*kube, name)
        yield change_pool(target, f"match the size of pool {source.name}", self._growth)
        yield self._wait(model, f"check the workers of pool {target.name}")
        if self.drain:
            yield Step(name=f"list the workers of pool {source.name}", progress=self._note_nodes)
            yield from self._drain(memo["workers"], f"pool {source.name}")
        if soak_seconds:
            yield Step(name=f"keep pool {source.name} as a way back", progress=self._note_soak)
            yield Step(name=f"soak pool {target.name}", soak_seconds=soak_seconds)
        # Before the drain, the autoscaler would remove the new nodes as idle. After the delete,
        # a cancel could leave no pool to show that there was autoscaling.
        for name in memo["autoscaled"][:1]:
            yield from hand_over_steps(*kube, name, target.name)
        for number, change in enumerate(memo.get("late", ()), start=1):
            before, model = model, Pool.model_validate(change["model"])
            steps = self._catch_up(before, model, change["workers"], number)
            yield from (step.renamed(suffix=f" (change {number})") for step in steps)
        yield self._delete(model)

    def undo(self) -> Iterator[Step]:
        kube = (self.source.cloud, self.memo, self.source.cluster.id)
        if not self.memo.get("deleted"):
            yield from uncordon_steps(*kube)
        if not self.memo.get("handed over") and (nodes := self.memo.get("soaking")):
            # The new pool stays, and is left open, so that a later attempt can use it.
            back = (kube[0], section(self.memo, "way back", DrainMemo()), kube[2])
            steps = drain_steps(*back, nodes, f"pool {self.target.name}")
            yield from (step for step in steps if not isinstance(step, HookPoint))
            yield from uncordon_steps(*back)
        if not self.memo.get("handed over"):
            for name in self.memo.get("autoscaler", ()):
                yield from hand_over_steps(*kube, name, name)

    def _drain(self, nodes: Mapping[str, str], label: str) -> Iterator[Step]:
        """All at once, or node by node where a window or a health check may stop it in between."""
        kube = (self.source.cloud, self.memo, self.source.cluster.id)
        if self.source.cloud.window_left is None:
            yield from drain_steps(*kube, nodes, label, self.drain)
            return
        for node_id, ip in sorted(nodes.items()):
            disruption = Disruption(node_id, DRAIN_SECONDS)
            for step in drain_steps(*kube, {node_id: ip}, node_id, self.drain):
                yield replace(step, disruption=disruption)

    def _note_soak(self) -> Readiness:
        if self.memo.get(
            "created"
        ):  # the pods of a pool that was there before are not ours to move
            nodes = pool_nodes(self.target)
            self.memo["soaking"] = {node.id: node.ip for node in nodes if not node.arriving}
        return Ready()

    def _catch_up(
        self, before: Pool, model: Pool, workers: Mapping[str, str], number: int
    ) -> Iterator[Step]:
        """The same work again, for what someone has done to the source during the move."""
        source, target = self.source, self.target
        kube = (source.cloud, self.memo, source.cluster.id)
        if model.autoscaled:
            yield from release_steps(*kube, source.name)
        if model.labels != before.labels:
            yield set_labels(target, model.labels)
        if model.taints != before.taints:
            yield set_taints(target, model.taints or {})
        yield from (attach_zone(target, zone) for zone in model.zones)
        yield change_pool(target, f"match the size of pool {source.name}", self._growth)
        yield self._wait(model, f"check the workers of pool {target.name}")
        if workers:
            label = f"the new workers of {source.name} ({number})"
            yield from self._drain(workers, label)
        if model.autoscaled:
            yield from hand_over_steps(*kube, source.name, target.name)

    def _live_size(self, pool: Pool) -> int:
        """The autoscaler sizes each zone by itself; the fullest one counts."""
        zones = Counter(node.zone for node in pool_nodes(self.source) if not node.deleting)
        return max(pool.size, *zones.values(), 0)

    def _read(self) -> Readiness:
        if isinstance(pool := self.source.live(), Broken):
            return pool
        target = self.into.find() if self.into.id else None
        self.memo["target has taints"] = bool(target and self.into.taints(target))
        self.memo["model"] = self._model_of(pool).model_dump(mode="json")
        return Ready()

    def _model_of(self, pool: Pool) -> Pool:
        live = {"size": self._live_size(pool), "taints": self.source.taints(pool)}
        return pool.model_copy(update=live)

    def _create(self, wanted: Pool) -> Step:
        step = create_pool(self.into, wanted).around_look(self._look_at_create)
        return step if self.claims_target else replace(step, effect=Effect.CHANGE)

    def _look_at_create(self, usual_look: LookFunction, sent: Sent | None) -> Look:
        found = usual_look(sent)
        # If the run is resumed late, or restored from a backup, the source may have gone since.
        if isinstance(found, Send) and not sent and isinstance(gone := self.source.live(), Broken):
            return gone
        if not isinstance(found, Seen):
            return found
        if found.id in self.memo["earlier ids"]:
            return Waiting(f"the earlier pool {self.into.name} is still listed")
        if found.mismatch and not self.claims_target:
            return Broken(
                f"someone else has made a pool {self.into.name} ({found.mismatch}). "
                f"Pool {self.source.name} does the work. Delete the new one, then resume"
            )
        self.memo["created"] = found.id
        return found

    def _wait(self, model: Pool, name: str = "") -> Step:
        counts = cast("dict[str, int]", self.memo)
        return wait_for_nodes(self.target, counts, [zone.name for zone in model.zones], name)

    def _note_scaling(self) -> Readiness:
        pools = (self.source.find(), self.target.find())
        names = [pool.name for pool in pools if pool and pool.autoscaled]
        if not self.drain and self.source.name in names:
            return Broken(f"{still_autoscaled(self.source.name)}. Then resume")
        self.memo["autoscaled"] = names if self.drain else []
        return Ready()

    def _growth(self, target: Pool) -> Call | None:
        size = self._live_size(source) if (source := self.source.find()) else 0
        grows = size > target.size and not target.autoscaled
        return resize_call(self.target, target, size) if grows else None

    def _note_nodes(self) -> Readiness:
        self.memo["workers"] = self._drainable()
        return Ready()

    def _drainable(self) -> dict[str, str]:
        """A node that has yet to join cannot be cordoned, and is drained if it joins in time."""
        return {node.id: node.ip for node in pool_nodes(self.source) if not node.arriving}

    def _note_late_change(self, model: Pool) -> Waiting | Broken | None:
        """Noting one puts more steps before the delete."""
        source, target, memo = self.source.find(), self.target.live(), self.memo
        if source is None or isinstance(target, Broken):
            return None
        if source.autoscaled and not self.drain:
            return Broken(f"{still_autoscaled(source.name)}. Then resume")
        workers = self._drainable() if self.drain else {}
        for drained in (memo.get("workers", {}), *(c["workers"] for c in memo.get("late", ()))):
            workers = {id: ip for id, ip in workers.items() if id not in drained}
        now = self._model_of(source)
        if not (
            workers
            or now.autoscaled
            or (now.labels, now.taints) != (model.labels, model.taints)
            or not all(target.zone(zone.name) for zone in now.zones)
            or self._growth(target)
        ):
            return None
        if now.autoscaled:
            memo["handed over"] = False
        change: LateChange = {"model": now.model_dump(mode="json"), "workers": workers}
        memo.setdefault("late", []).append(change)
        return Waiting(f"pool {source.name} has changed during the move")

    def _delete(self, model: Pool) -> Step:
        def look(usual_look: LookFunction, sent: Sent | None) -> Look:
            self.memo["handed over"] = True
            found = usual_look(sent)
            if isinstance(found, Send) and sent is None:
                return self._note_late_change(model) or self._objection(model) or found
            self.memo["deleted"] = isinstance(found, Seen)
            return found

        def name_the_target(readiness: Readiness) -> Readiness:
            moved = Ready(f"pool {self.target.name} is ready, with id {self.target.id}")
            return moved if isinstance(readiness, Ready) else readiness

        step = delete_pool(self.source).around_look(look).after_progress(name_the_target)
        # Giving up a name that is to be kept would disown the zone attachments within it.
        return step if self.gives_up_source else replace(step, effect=Effect.CHANGE)

    def _objection(self, model: Pool) -> Waiting | Broken | None:
        """Why not to delete the source yet: the target may have failed during a drain or pause."""
        if isinstance(target := self.target.live(), Broken):
            return target
        if not isinstance(health := self._wait(model).readiness(), Ready):
            return health
        short = ready_by_zone(self.source) - ready_by_zone(self.target)
        if short and not target.autoscaled:
            return Waiting(
                f"pool {target.name} has fewer ready workers than pool {self.source.name} in "
                f"{', '.join(sorted(short))}; resize one of the two"
            )
        return None
