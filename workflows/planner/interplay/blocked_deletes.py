"""Refuses a delete that could never end, because something that the stack keeps uses the object."""

from collections.abc import Iterator

from ....sdk.registry import kind_named
from ....stacks.templates.references import leaves
from ...model.specs import values_of
from ..plan_builder import PlanBuilder


def refuse_blocked_deletes(builder: PlanBuilder) -> None:
    for user, used in _uses(builder):
        if user not in builder.stack.resources:
            cure = "Add --prune, which deletes that too."
        elif used in builder.applying:
            cure = f"Add --replace '{user}' as well."
        else:
            cure = f"Keep {used} in the file, or remove {user} too."
        builder.refuse(used, f"It cannot be deleted while {user} uses it. {cure}")


def _uses(builder: PlanBuilder) -> Iterator[tuple[str, str]]:
    going = sorted(builder.to_delete)
    by_id = {id: address for address in going for id in builder.objects[address].values() if id}
    for user in sorted(builder.records.keys() - builder.to_delete) if going else ():
        record = builder.records[user]
        kind = kind_named(record.kind)
        if not (kind.blocks_delete_of or kind.may_run_after) or not builder.objects[user]:
            continue
        mine = builder.planned_values(user) if user in builder.values else values_of(record)
        named = leaves([mine.get(name) for name in kind.blocks_delete_of])
        used = {by_id[value] for value in named if isinstance(value, str) and value in by_id}
        used.update(
            address
            for address in going
            if builder.records[address].kind in kind.may_run_after
            and kind.lies_in(mine, values_of(builder.records[address]))
        )
        yield from ((user, address) for address in sorted(used))
