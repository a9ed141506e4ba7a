"""Turns an action's parts into a plan, minding whichever stack owns what they touch."""

import json
from collections.abc import Sequence
from functools import partial

from ..cloud.session import Cloud
from ..errors import InvalidInput
from ..ledger.ownership import Estate, Owner
from ..resources.registry import kind_named
from ..stacks.options import duration_seconds
from .actions.action import Held, Part, Survey
from .actions.registry import action_named
from .deletions import check_rebuild
from .freshness import Freshness
from .holders import ACTIONS_HOLDER
from .plan import Operation, Plan, Record, Request
from .specs import build_spec


def plan_action(request: Request, cloud: Cloud, estate: Estate) -> Plan:
    def owner_of(keys: Sequence[str]) -> Owner:
        return next(filter(None, map(estate.owner, keys)), Owner(ACTIONS_HOLDER, keys[0]))

    def held(keys: Sequence[str]) -> Held:
        owner = owner_of(keys)
        holding = estate.holding(owner)
        record = Record.parse(holding.record)
        stack = None if owner.stack == ACTIONS_HOLDER else owner.stack
        key, spec = (record.place.key, record.spec) if record else (keys[0], {})
        return Held(stack, key, spec, holding.objects)

    action = action_named(request.action).model_validate(request.params)
    plan = Plan()
    for part in action.plan(Survey(cloud, held, Freshness(estate, estate.now()))):
        owner = owner_of([part.place.key, *part.declared_by])
        if part.destroys:
            protected = partial(_is_protected, estate, owner.stack)
            check_rebuild(estate, [part.place.key], owner.stack, protected)
        plan.summary.afterword += [*_mind_the_owner(part, estate), *part.afterword]
        operation = Operation(
            resource=part.resource,
            action=request.action,
            summary=part.summary,
            differences=list(part.differences),
            needs=[len(plan.operations) - 1] if plan.operations else [],
            stack=owner.stack,
            address=owner.address,
            region=request.region,
            attributes=request.params,
            place=part.place,
            destroys=list(part.destroys),
            memo=dict(part.memo),
            timeouts={"update": duration_seconds(part.timeout)} if part.timeout else {},
        )
        operation.add_losses(part.losses)
        plan.add(operation, part.place.run_locks)
    return plan


def _is_protected(estate: Estate, stack: str, address: str) -> bool:
    record = Record.parse(estate.record(stack, address))
    return bool(record and record.protect)


def _mind_the_owner(part: Part, estate: Estate) -> list[str]:
    """Obey its `protect`, and say which of its lines would undo the action."""
    for object_key, edits in {part.place.key: part.edits, **part.declared_by}.items():
        owner = estate.owner(object_key)
        record = owner and Record.parse(estate.record(owner.stack, owner.address))
        if not owner or not record or not record.kind:
            continue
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
