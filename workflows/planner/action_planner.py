"""Turns an action's parts into a plan, minding whichever stack owns what they touch."""

import json
from collections.abc import Sequence
from functools import partial

from ...durations import duration_seconds
from ...errors import InvalidInput
from ...ledger.ownership import Owner, Ownership
from ...providers.ibm.iks.reads.clusters import Cluster
from ...providers.ibm.iks.reads.pools import find_pool
from ...sdk.action import ActionPart, OwnerInfo, PlanContext
from ...sdk.kind import key_parts
from ...sdk.registry import action_named, kind_named
from ...transport.session import Cloud
from ..model.access_scope import OR_OUT_OF_REACH, hides
from ..model.locating import Locator
from ..model.ownership_errors import ACTIONS_HOLDER, ASK, UNSEEN
from ..model.plan import Operation, Plan
from ..model.record import Record
from ..model.request import Request
from ..model.specs import build_spec
from .deletions import check_rebuild
from .freshness import Freshness


class _OwnerLookup:
    """Who owns what an action touches, also if an earlier release recorded another key for it."""

    def __init__(self, locator: Locator) -> None:
        self.locator, self.owners, self.reach = locator, locator.owners, locator.reach
        self._clusters: list[Cluster] = []

    def cluster(self, name_or_id: str) -> Cluster:
        if (cluster := self.locator.cluster(name_or_id)) is None:
            raise InvalidInput(
                f"There is no cluster {name_or_id!r} in this account. Check the name or id with "
                "`ibmcloud ks cluster ls`." + (f" {OR_OUT_OF_REACH}" if self.reach else "")
            )
        self._clusters.append(cluster)
        return cluster

    def owner(self, object_key: str) -> Owner | None:
        return self.owners.owner(object_key) or next(
            iter(self.owners.namings(object_key, self._id(object_key)).values()), None
        )

    def first(self, keys: Sequence[str]) -> Owner:
        return next(filter(None, map(self.owner, keys)), Owner(ACTIONS_HOLDER, keys[0]))

    def held(self, keys: Sequence[str]) -> OwnerInfo:
        owner = self.first(keys)
        holding = self.owners.holding(owner)
        record = Record.parse(holding.record)
        stack = "(not shown)" if hides(self.reach, owner.stack) else owner.stack
        key, spec = (record.place.key, record.spec) if record else (keys[0], {})
        key = next((c.key for c in self._clusters if holding.objects.get(key) == c.id), key)
        return OwnerInfo(
            None if owner.stack == ACTIONS_HOLDER else stack, key, spec, holding.objects
        )

    def _id(self, object_key: str) -> str:
        for cluster in self._clusters:
            if object_key == cluster.key:
                return cluster.id
            if object_key.startswith(cluster.pool_key("")):
                pool = find_pool(self.locator.cloud, cluster, key_parts(object_key)[-1])
                return pool.id if pool else ""
        return ""


def plan_action(request: Request, cloud: Cloud, owners: Ownership) -> Plan:
    lookup = _OwnerLookup(Locator(cloud, owners, request.reach))
    action = action_named(request.action).model_validate(request.params)
    context = PlanContext(cloud, lookup.held, Freshness(owners, owners.now()), lookup.cluster)
    plan = Plan()
    for part in action.plan(context):
        owner = lookup.first([part.place.key, *part.declared_by])
        if part.destroys:
            protected = partial(_is_protected, owners, owner.stack)
            check_rebuild(owners, [part.place.key], owner.stack, protected, request.reach)
        plan.summary.afterword += [*_mind_the_owner(part, lookup), *part.afterword]
        operation = Operation(
            resource=part.resource,
            action=request.action,
            summary=part.summary,
            differences=list(part.differences),
            needs=[len(plan.operations) - 1] if plan.operations else [],
            stack=owner.stack,
            address=owner.address,
            region=request.region,
            reach=request.reach,
            attributes=request.params,
            place=part.place,
            destroys=list(part.destroys),
            memo=dict(part.memo),
            timeouts={"update": duration_seconds(part.timeout)} if part.timeout else {},
        )
        operation.add_losses(part.losses)
        plan.add(operation, part.place.run_locks)
    return plan


def _is_protected(owners: Ownership, stack: str, address: str) -> bool:
    record = Record.parse(owners.record(stack, address))
    return bool(record and record.protect)


def _mind_the_owner(part: ActionPart, lookup: _OwnerLookup) -> list[str]:
    """Obey its `protect`, and say which of its lines would undo the action."""
    for object_key, edits in {part.place.key: part.edits, **part.declared_by}.items():
        owner = lookup.owner(object_key)
        record = owner and Record.parse(lookup.owners.record(owner.stack, owner.address))
        if not owner or not record or not record.kind:
            continue
        if hides(lookup.reach, owner.stack):
            if part.destroys and record.protect:
                raise InvalidInput(
                    f"This would delete {part.resource}, which {UNSEEN} protects. {ASK}"
                )
            return [f"This belongs to {UNSEEN}, whose next apply may undo it."] if edits else []
        if part.destroys and record.protect:
            raise InvalidInput(
                f"This would delete {part.resource}, which stack {owner.stack} protects as "
                f"{owner.address}. Set `protect: false` there and apply it first."
            )
        applied = build_spec(kind_named(record.kind), record.spec).model_dump(mode="json")
        return [
            f"Stack {owner.stack} owns this. So that its next apply does not undo the change, "
            f"set `{name}: {json.dumps(value)}` under {owner.address}{record.where(name)}."
            for name, value in edits.items()
            if name in record.spec and applied[name] not in (value, None)
        ]
    return []
