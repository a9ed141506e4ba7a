"""Turns an action's parts into a plan, respecting whichever stack owns what they touch."""

import json
from collections.abc import Sequence
from functools import partial

from ...durations import duration_seconds
from ...errors import InvalidInput
from ...ledger.ownership import Owner, Ownership
from ...sdk.action import Action, ActionPart, OwnerInfo, PlanContext
from ...sdk.clusters import ClusterRef, cluster_lock, locked_clusters
from ...sdk.registry import action_named, kind_named
from ...sdk.sleep import Sleepers, parse_sleepers
from ...transport.session import Cloud
from ..model.access_scope import OR_OUT_OF_REACH, closed_to_limited, hides
from ..model.locating import Locator
from ..model.ownership_errors import ACTIONS_OWNER, ASK, UNSEEN
from ..model.plan import Operation, Plan
from ..model.record import Record
from ..model.request import Request
from ..model.specs import build_spec
from .deletions import check_rebuild
from .freshness import Freshness
from .look_ahead import LookAhead


class _OwnerLookup:
    """Who owns what an action touches, also if an earlier release recorded another key for it."""

    def __init__(self, action: Action, locator: Locator) -> None:
        self.action = action
        self.locator, self.owners, self.reach = locator, locator.owners, locator.reach
        self._clusters: list[ClusterRef] = []

    def cluster(self, name_or_id: str) -> ClusterRef:
        scope = self.action.scope
        if (cluster := self.locator.cluster(scope, name_or_id)) is None:
            assert scope
            raise InvalidInput(
                f"There is no cluster {name_or_id!r} in this account. Check the name or id with "
                f"`{scope.list_command}`." + (f" {OR_OUT_OF_REACH}" if self.reach else "")
            )
        self._clusters.append(cluster)
        return cluster

    def sleepers(self, cluster_id: str) -> Sleepers:
        return parse_sleepers(self.owners.sleepers(cluster_id))

    def check_reach(self, part: ActionPart) -> None:
        """A limited requester's action may work only in the clusters that `cluster` gave it."""
        locked = {cluster_lock(*each) for each in locked_clusters(part.place.run_locks)}
        if self.reach and not (locked and locked <= {each.lock for each in self._clusters}):
            raise InvalidInput(closed_to_limited(self.action.name))

    def owner(self, object_key: str) -> Owner | None:
        return self.owners.owner(object_key) or next(
            iter(self.owners.namings(object_key, self._id(object_key)).values()), None
        )

    def first(self, keys: Sequence[str]) -> Owner:
        return next(filter(None, map(self.owner, keys)), Owner(ACTIONS_OWNER, keys[0]))

    def info(self, keys: Sequence[str]) -> OwnerInfo:
        owner = self.first(keys)
        holding = self.owners.holding(owner)
        record = Record.parse(holding.record)
        stack = "(not shown)" if hides(self.reach, owner.stack) else owner.stack
        key, spec = (record.place.key, record.spec) if record else (keys[0], {})
        key = next((c.key for c in self._clusters if holding.objects.get(key) == c.id), key)
        return OwnerInfo(
            None if owner.stack == ACTIONS_OWNER else stack, key, spec, holding.objects
        )

    def _id(self, object_key: str) -> str:
        for cluster in self._clusters:
            if object_key == cluster.key:
                return cluster.id
            if object_id := self.action.object_id(self.locator.cloud, cluster, object_key):
                return object_id
        return ""


def plan_action(request: Request, cloud: Cloud, owners: Ownership) -> Plan:
    action = action_named(request.action).model_validate(request.params)
    if request.reach and not action.scope:
        raise InvalidInput(closed_to_limited(action.name))
    lookup = _OwnerLookup(action, Locator(cloud, owners, request.reach))
    freshness = Freshness(owners, owners.now())
    context = PlanContext(cloud, lookup.info, freshness.require, lookup.cluster, lookup.sleepers)
    plan, ahead = Plan(), LookAhead(cloud)
    for part in action.plan(context):
        lookup.check_reach(part)
        owner = lookup.first([part.place.key, *part.declared_by])
        if part.destroys:
            protected = partial(_is_protected, owners, owner.stack)
            words = action.replacement_words
            check_rebuild(words, owners, [part.place.key], owner.stack, protected, request.reach)
        plan.summary.next_steps += [*_respect_owner(part, lookup), *part.next_steps]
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
            usual_seconds=list(part.usual_seconds),
            timeouts={"update": duration_seconds(part.timeout)} if part.timeout else {},
        )
        operation.add_losses(part.losses)
        plan.add(operation, part.place.run_locks)
        ahead.add(part.resource, partial(iter, part.checks))
    plan.summary.findings = ahead.findings()
    return plan


def _is_protected(owners: Ownership, stack: str, address: str) -> bool:
    record = Record.parse(owners.record(stack, address))
    return bool(record and record.protect)


def _respect_owner(part: ActionPart, lookup: _OwnerLookup) -> list[str]:
    """Obey the owning stack's `protect`, and say which of its lines would undo the action."""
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
