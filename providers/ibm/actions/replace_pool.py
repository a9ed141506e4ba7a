"""`replace-pool`."""

# The plan fills in each key of the memo before anything reads it.
# pyright: reportTypedDictNotRequiredAccess=false

import operator
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from ....durations import duration_seconds
from ....errors import InvalidInput
from ....sdk.action import ActionPart, OwnerInfo, PlanContext, Timeout
from ....sdk.attributes import Difference
from ....sdk.kind import Place, StepContext
from ....sdk.series import numbered, tidying
from ....sdk.steps import Step
from ....stacks.conditions.model import Duration
from ....stacks.conditions.parameters import TakesConditions, optional
from ....transport.session import Cloud
from ...kubernetes.drain import Draining
from ..forms import OPERATING_SYSTEM, POOL_NAME
from ..iks.checks.taking_down import before_replacing
from ..iks.kinds.base import NEW_MACHINE_TYPE
from ..iks.kinds.values import Flavor
from ..iks.reads.calls import given
from ..iks.reads.clusters import Cluster
from ..iks.reads.pools import Pool, find_pool
from ..iks.steps.pool_losses import pool_replacement
from ..iks.steps.replacement import Replacement, ReplacementMemo
from ..terraform.new_pool import NewPool
from . import terraform
from .base import Drain, IgnoreStorage, RefusePodLoss
from .pools import PoolAction, declared_by, owner_of, pool_place, require_pool


class ReplacePool(TakesConditions, PoolAction):
    """Give a pool another machine type or system. Old workers go once the new ones are ready."""

    name = "replace-pool"
    clears_leftovers = True
    replacement_words = NEW_MACHINE_TYPE
    flavor: Flavor | None = Field(
        None, description="The new machine type, such as bx2.8x32.", examples=["bx2.8x32"]
    )
    operating_system: str | None = Field(
        None,
        description="The new operating system. A move to CoreOS, `RHCOS`, takes a new pool.",
        pattern=OPERATING_SYSTEM,
        max_length=100,
        examples=["RHCOS"],
        exclude_if=operator.not_,
    )
    new_name: str | None = Field(
        None,
        description="The new pool's name. Keeping the old one takes a temporary pool.",
        pattern=POOL_NAME,
        examples=["edge-2"],
        max_length=63,
    )
    drain: Drain = True
    refuse_pod_loss: RefusePodLoss = False
    ignore_storage: IgnoreStorage = False
    timeout: Timeout = None
    security_groups: str | None = Field(
        None,
        description="The ids of a VPC pool's own security groups, with commas between. "
        "The cloud does not tell the old pool's.",
        max_length=1000,
        examples=["r006-1a2b,r006-3c4d"],
    )
    entitlement: str | None = Field(
        None,
        description="The pool's OpenShift licence, such as cloud_pak, or `none`. "
        "It is needed if the old pool has one, since the cloud does not tell which.",
        max_length=100,
        examples=["cloud_pak"],
    )
    soak: Duration | None = optional(
        "Keep the drained pool for this long. Until then, a cancel moves the pods back.", "30m"
    )

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.flavor or self.operating_system):
            raise ValueError("give a flavor, an operating_system, or both")
        return self

    def plan(self, context: PlanContext) -> list[ActionPart]:
        if self.soak and not self.drain:
            raise InvalidInput("A soak needs a drain, to move the pods. Leave one of the two out.")
        cloud, cluster = context.cloud, self.find_cluster(context)
        # Half-way through a replacement, no pool has the name.
        name = old.name if (old := find_pool(cloud, cluster, self.pool)) else self.pool
        owner = owner_of(context, cluster, name)
        if owner.key not in (cluster.pool_key(name), *declared_by(cluster, name, {})):
            raise InvalidInput(
                f"Pool {name} was made to replace another, and that is not finished. Run that "
                "replacement again" + (f", or apply stack {owner.stack}." if owner.stack else ".")
            )
        memo: ReplacementMemo = {"unreadable": self._unreadable(cluster, owner)}
        replacement = self._replacement(cloud, cluster, name, owner.objects, memo)
        pools, final = replacement.pools(), replacement.final_name
        if not pools:
            renamed = find_pool(cloud, cluster, final)
            if (
                renamed
                and not renamed.deleting
                and replacement.fits(renamed, self.flavor or renamed.flavor)
            ):
                return []
            require_pool(cloud, cluster, name)  # raises, with the names that there are
        if final != name and owner.key == cluster.key:
            raise InvalidInput(
                f"Stack {owner.stack} describes this pool as part of its cluster, and finds it by "
                f"the name {name}. Leave out --new-name."
            )
        if final != name and cluster.pool_key(name) in context.sleepers(cluster.id):
            raise InvalidInput(
                f"Pool {name} is asleep, and its size is remembered under that name. Leave out "
                f"--new-name, or first run `moorage run wake-cluster --cluster {cluster.id}`."
            )
        memo |= replacement.route()
        # An attempt that was cancelled at its very end has yet to let go of the new pool.
        holding = not owner.stack and owner.objects
        if not (memo["moves"] or memo["gone"] or holding):
            context.require_fresh(f"pool {name}", [cluster.pool_key(name)])
            return []
        model = pools.get(name) or next(iter(pools.values()))
        changes = {
            "flavor" if cluster.vpc else "machine_type": (model.flavor, memo["flavor"]),
            "operating_system": (
                model.operating_system,
                self.operating_system or model.operating_system,
            ),
            "worker_pool_name": (name, final),
        }
        edits = given(
            flavor=self.flavor,
            machine_type=self.flavor,
            operating_system=self.operating_system,
            worker_pool_name=final,
        )
        licence_stated = bool(self.entitlement or owner.spec.get("entitlement"))
        sources = {source for source, _ in memo["moves"]}
        return [
            ActionPart(
                resource=f"{cluster.name}/{name}",
                summary=self._summary(cluster, memo),
                place=pool_place(cluster, name, exclusive=True),
                differences=[
                    Difference(attribute=attribute, before=before, after=after)
                    for attribute, (before, after) in changes.items()
                    if before != after
                ],
                destroys=sorted(pools[source].id for source in sources & pools.keys()),
                losses=[pool_replacement(cluster, name, model)],
                memo=memo,
                edits=edits,
                declared_by=declared_by(cluster, name, edits),
                next_steps=self._next_steps(
                    cluster, owner, model.model_copy(update={"name": name})
                ),
                timeout=self.timeout,
                checks=[*before_replacing(replacement, self.ignore_storage, licence_stated)],
                usual_seconds=replacement.usual_seconds(memo),
            )
        ]

    def steps(self, context: StepContext[Any]) -> Iterator[Step]:
        return numbered(self._of(context).steps(context.memo, duration_seconds(self.soak or "")))

    def undo(self, context: StepContext[Any]) -> Iterator[Step]:
        return tidying(self._of(context).undo(context.memo))

    def learned(self, context: StepContext[Any]) -> Mapping[str, str]:
        return {terraform.NEW_POOL_ID: self._of(context).final_id(context.memo)}

    def new_pool(self, place: Place, old_ids: list[str], learned: Mapping[str, str]) -> NewPool:
        """What a run that has succeeded made."""
        cluster, old = Cluster.from_facts(place.facts), place.facts["pool_name"]
        name, new_id = self.new_name or old, learned[terraform.NEW_POOL_ID]
        return NewPool(
            cluster.id, cluster.name, old, old_ids, name, new_id, self.flavor, self.operating_system
        )

    def _of(self, context: StepContext[Any]) -> Replacement:
        cluster, name = Cluster.from_facts(context.place.facts), context.place.facts["pool_name"]
        return self._replacement(context.cloud, cluster, name, context.objects, context.memo)

    def _replacement(
        self,
        cloud: Cloud,
        cluster: Cluster,
        name: str,
        objects: Mapping[str, str],
        memo: ReplacementMemo,
    ) -> Replacement:
        settings = (self.flavor, self.new_name, Draining.of(self), memo["unreadable"])
        return Replacement(
            cloud, cluster, name, objects, *settings, operating_system=self.operating_system
        )

    def _unreadable(self, cluster: Cluster, owner: OwnerInfo) -> dict[str, Any]:
        groups = (self.security_groups or "").replace(",", " ").split()
        if groups and not cluster.vpc:
            raise InvalidInput(f"{cluster.name} is a classic cluster. Leave out --security-groups.")
        entitlement = self.entitlement or owner.spec.get("entitlement") or ""
        return {
            "security_groups": groups or owner.spec.get("security_groups") or [],
            "entitlement": "" if entitlement.lower() == "none" else entitlement,
        }

    def _summary(self, cluster: Cluster, memo: ReplacementMemo) -> str:
        moves = ", then ".join(f"{source} to {target}" for source, target in memo["moves"])
        parts = [f"moves {moves}" if moves else "finishes what an earlier run began"]
        if self.soak and moves:
            parts.append(f"keeps pool {memo['moves'][0][0]} for {self.soak} after its drain")
        if not self.drain:
            parts.append("without draining")
        if cluster.vpc and not memo["unreadable"]["security_groups"]:
            parts.append("new pools get no security groups of their own")
        if cluster.openshift and not memo["unreadable"]["entitlement"]:
            parts.append("new pools get no entitlement")
        return "; ".join(parts)

    def _next_steps(self, cluster: Cluster, owner: OwnerInfo, old: Pool) -> list[str]:
        name = self.new_name or old.name
        if not owner.stack:
            return [terraform.replaced_pool(cluster, old, name, self.flavor, self.operating_system)]
        if name != old.name and not cluster.vpc:
            return [f"Add `adopt: true` to the pool and its zone attachments, for those of {name}."]
        return []
