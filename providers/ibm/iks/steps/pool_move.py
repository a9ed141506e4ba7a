"""Moving one pool's capacity and pods to another pool, and then deleting it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .....sdk.steps import Broken, Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from .....transport.calls import Call
from ....kubernetes.autoscaler import hand_over_steps, release_steps
from ....kubernetes.drain import drain_steps, uncordon_steps
from ..reads.pools import Pool, PoolRef
from ..reads.workers import pool_workers, wait_for_workers
from .pool_steps import change_pool, create_pool, delete_pool, resize_call, set_taints
from .zone_steps import attach_zone


def still_autoscaled(name: str) -> str:
    return (
        f"pool {name} is autoscaled, so the cloud will not delete it, and without draining Moorage "
        "never calls the Kubernetes API. Allow draining, or turn autoscaling off: run `kubectl "
        f'edit configmap iks-ca-configmap -n kube-system` and set "enabled": false for {name}'
    )


def ready_by_zone(ref: PoolRef) -> Counter[str]:
    return Counter(worker.zone for worker in pool_workers(ref) if worker.ready)


@dataclass(frozen=True)
class Move:
    """The target only ever grows, so a move can be made again from wherever one stopped."""

    source: PoolRef
    into: PoolRef  # without an id if it is to be created
    memo: dict[str, Any]  # this move's own
    settings: Mapping[str, Any]  # the fields of `Pool` in which a new target is unlike the source
    drain: bool
    claims_target: bool
    gives_up_source: bool

    @property
    def target(self) -> PoolRef:
        return replace(self.into, id=self.into.id or self.memo.get("created"))

    def steps(self) -> Iterator[Step]:
        source, memo = self.source, self.memo
        kube = (source.cloud, memo, source.cluster.id)
        yield Step(name=f"read pool {source.name}", progress=self._read)
        model = Pool.model_validate(memo["model"])
        if not self.into.id:
            yield self._create(model.model_copy(update=self.settings))
        target = self.target
        # Taints before zones, so that a classic pool's workers are born with them.
        if model.taints and not memo["target has taints"]:
            yield set_taints(target, model.taints)
        yield from (attach_zone(target, zone) for zone in model.zones)
        yield self._wait(model)

        # Only from here on is the source touched. Until it is released, it may have grown.
        yield Step(name=f"check the autoscaling of pool {source.name}", progress=self._note_scaling)
        for name in memo["autoscaled"]:
            yield from release_steps(*kube, name)
        yield change_pool(target, f"match the size of pool {source.name}", self._growth)
        yield self._wait(model, f"check the workers of pool {target.name}")
        if self.drain:
            yield Step(name=f"list the workers of pool {source.name}", progress=self._note_workers)
            yield from drain_steps(*kube, memo["workers"], f"pool {source.name}")
        # Not sooner, or the autoscaler would remove the new workers as idle. Not later, or a
        # cancel could leave no pool to show that there was autoscaling.
        for name in memo["autoscaled"][:1]:
            yield from hand_over_steps(*kube, name, target.name)
        yield self._delete(model)

    def undo(self) -> Iterator[Step]:
        kube = (self.source.cloud, self.memo, self.source.cluster.id)
        if not self.memo.get("deleted"):
            yield from uncordon_steps(*kube)
        if not self.memo.get("handed over"):
            for name in self.memo.get("autoscaled", ()):
                yield from hand_over_steps(*kube, name, name)

    def _live_size(self, pool: Pool) -> int:
        """The autoscaler sizes each zone by itself; the fullest one counts."""
        zones = Counter(worker.zone for worker in pool_workers(self.source) if not worker.deleting)
        return max(pool.size, *zones.values(), 0)

    def _read(self) -> Readiness:
        if isinstance(pool := self.source.live(), Broken):
            return pool
        target = self.into.find() if self.into.id else None
        live = {"size": self._live_size(pool), "taints": self.source.taints(pool)}
        self.memo["target has taints"] = bool(target and self.into.taints(target))
        self.memo["model"] = pool.model_copy(update=live).model_dump(mode="json")
        return Ready()

    def _create(self, wanted: Pool) -> Step:
        step = create_pool(self.into, wanted)

        def look(sent: Sent | None) -> Look:
            assert step.look
            seen = step.look(sent)
            # A run that is resumed late, or restored from a backup, may have been overtaken.
            if (
                isinstance(seen, Send)
                and not sent
                and isinstance(gone := self.source.live(), Broken)
            ):
                return gone
            if not isinstance(seen, Seen):
                return seen
            if seen.id in self.memo["earlier ids"]:
                return Waiting(f"the earlier pool {self.into.name} is still listed")
            if seen.mismatch and not self.claims_target:
                return Broken(
                    f"someone else has made a pool {self.into.name} ({seen.mismatch}). "
                    f"Pool {self.source.name} does the work. Delete the new one, then resume"
                )
            self.memo["created"] = seen.id
            return seen

        return replace(step, look=look, effect=step.effect if self.claims_target else Effect.CHANGE)

    def _wait(self, model: Pool, name: str = "") -> Step:
        return wait_for_workers(self.target, self.memo, [zone.name for zone in model.zones], name)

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

    def _note_workers(self) -> Readiness:
        self.memo["workers"] = {worker.id: worker.ip for worker in pool_workers(self.source)}
        return Ready()

    def _delete(self, model: Pool) -> Step:
        step = delete_pool(self.source)

        def look(sent: Sent | None) -> Look:
            assert step.look
            self.memo["handed over"] = True
            order = step.look(sent)
            if isinstance(order, Send) and sent is None:
                return self._objection(model) or order
            self.memo["deleted"] = isinstance(order, Seen)
            return order

        def progress() -> Readiness:
            assert step.progress
            gone = step.progress()
            moved = Ready(f"pool {self.target.name} is ready, with id {self.target.id}")
            return moved if isinstance(gone, Ready) else gone

        # Giving up a name that is to be kept would disown the zone attachments within it.
        effect = step.effect if self.gives_up_source else Effect.CHANGE
        return replace(step, look=look, progress=progress, effect=effect)

    def _objection(self, model: Pool) -> Waiting | Broken | None:
        """A drain, or a pause, can last long enough for the target to have fallen ill."""
        if isinstance(target := self.target.live(), Broken):
            return target
        wait = self._wait(model).progress
        assert wait
        if not isinstance(health := wait(), Ready):
            return health
        short = ready_by_zone(self.source) - ready_by_zone(self.target)
        if short and not target.autoscaled:
            return Waiting(
                f"pool {target.name} has fewer ready workers than pool {self.source.name} in "
                f"{', '.join(sorted(short))}; resize one of the two"
            )
        return None
