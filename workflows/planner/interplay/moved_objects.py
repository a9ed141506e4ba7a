"""An object that leaves one set of objects for another of the same stack only changes owner."""

from collections import defaultdict
from functools import cache
from typing import Any

from ....errors import InvalidInput
from ....ledger import ownership
from ....sdk.kind import ParentMissing, Place
from ....sdk.registry import kind_named
from ....stacks.templates.references import UNKNOWN, Unknown, contains_unknown, resolve
from ...model.record import Record
from ...model.specs import build_spec, values_of
from ..plan_builder import PlanBuilder


def follow_objects(builder: PlanBuilder) -> None:
    """Before any resource is planned, so that each is planned with what it will own."""
    sets = [address for address in builder.stack.resources if builder.kind_of(address).grouped]
    owners = [a for a, record in builder.records.items() if kind_named(record.kind).grouped]
    if not sets or not owners or len({*sets, *owners}) < 2:
        return
    foreseen = _Foresight(builder)
    declarers: dict[tuple[str, str], dict[str, list[str]]] = {}  # by kind and place, then by key
    for source in owners:
        record = builder.records[source]
        if (where := (record.kind, record.place.key + str(record.place.facts))) not in declarers:
            declarers[where] = defaultdict(list)
            for address in (a for a in sets if builder.stack.resources[a].kind == record.kind):
                attributes = foreseen.attributes(address)
                for key in builder.kind_of(address).declared_objects(record.place, attributes):
                    declarers[where][key].append(address)
        wanted_by: dict[str, list[str]] = defaultdict(list)
        for key in builder.objects[source]:
            for target in (each for each in declarers[where][key] if each != source):
                wanted_by[target].append(key)
        for target, keys in wanted_by.items():
            shared = [key for key in keys if source in declarers[where][key]]
            try:
                _hand_over(builder, source, target, shared or keys, foreseen, bool(shared))
            except InvalidInput as error:
                builder.refuse(target, str(error))
        if wanted_by and not builder.objects[source] and source not in builder.stack.resources:
            del builder.records[source], builder.objects[source]
            builder.plan.bookkeeping.append(ownership.drop(source))


class _Foresight:
    """Resources' attributes, as far as the file and the ledger tell them without a plan."""

    def __init__(self, builder: PlanBuilder) -> None:
        self._builder = builder
        self.attributes, self._values = cache(self._attributes), cache(self._values_of)

    def _attributes(self, address: str) -> dict[str, Any]:
        def filled(value: Any) -> Any:
            try:
                return resolve(value, self._values)
            except InvalidInput:  # the plan proper says so, if it is still wrong then
                if isinstance(value, dict):
                    return {name: filled(item) for name, item in value.items()}
                return [*map(filled, value)] if isinstance(value, list) else UNKNOWN

        return filled(self._builder.stack.resources[address].attributes)

    def _values_of(self, address: str) -> dict[str, Any] | Unknown:
        record = self._builder.records.get(address)
        recorded = values_of(record) if record else {}
        return recorded | self.attributes(address) | (record.outputs if record else {})


def _hand_over(
    builder: PlanBuilder,
    source: str,
    target: str,
    keys: list[str],
    foreseen: _Foresight,
    still_declared: bool,
) -> None:
    theirs, kind = builder.records[source], builder.kind_of(target)
    attributes = foreseen.attributes(target)
    keys = [key for key in keys if key in builder.objects[source]]
    if not keys or (place := place_of(builder, target, theirs, attributes)) is None:
        return
    context = builder.recorded_context(source)
    what = kind.describe_object(keys[0]) + (f" and {len(keys) - 1} more" if keys[1:] else "")
    if keys[0] not in kind.declared_objects(place, attributes):
        if (theirs.connection or attributes.get("connection")) and kind.rerouted(context, place):
            raise InvalidInput(
                f"It takes {what} from {source}, which records them under another route to the "
                f"same place. Give up {source} with `moorage forget`, and use `adopt: true`."
            )
        return  # a namesake in another place
    if still_declared:
        raise InvalidInput(f"It declares {what}, and so does {source}. Keep it in one of the two.")
    if {target, target.partition("[")[0]}.intersection(builder.request.replace):
        raise InvalidInput(f"It takes {what} from {source}. Apply that first, without --replace.")
    if builder.is_protected(source) and not builder.is_protected(target):
        raise InvalidInput(
            f"It takes {what} from {source}, which is protected. Give it `protect: true` too."
        )

    # A new resource gets a record at once, or a run that stops would leave objects without one.
    begun = {"place": place, "complete": False, "pending": [], "outputs": {}, "notes": {}}
    begun |= {"depends_on": builder.stack.resources[target].needs, "delete_sent": False}
    ours = builder.records.get(target) or builder.taking_over.get(target)
    ours = ours or theirs.model_copy(update=begun | {"protect": builder.is_protected(target)})
    notes = ours.notes | {key: theirs.notes[key] for key in keys if key in theirs.notes}
    ours = ours.model_copy(update={"notes": notes})
    (builder.records if target in builder.records else builder.taking_over)[target] = ours
    builder.plan.bookkeeping.append(ownership.put_record(target, ours.stored()))
    unknown = contains_unknown(attributes)
    for key in keys:
        object_id = builder.objects[source].pop(key)
        # With an unknown value it is planned as last applied, when it did not declare the object.
        if not (target in builder.records and unknown):
            builder.objects.setdefault(target, {})[key] = object_id
        builder.handed_over[key] = target
        builder.plan.bookkeeping.append(ownership.hand_over(key, target))
    builder.plan.summary.notes.append(f"{target} takes over {what} from {source}, in place.")


def place_of(
    builder: PlanBuilder, address: str, like: Record, attributes: dict[str, Any]
) -> Place | None:
    """None for a new resource whose place does not exist yet."""
    if record := builder.records.get(address):
        return record.place if record.kind == like.kind else None
    kind = builder.kind_of(address)
    route = {name: attributes[name] for name in kind.route_attributes & attributes.keys()}
    if contains_unknown(route):
        return None
    rest = {name: value for name, value in like.spec.items() if name not in kind.route_attributes}
    try:
        return builder.locator.place(kind, build_spec(kind, rest | route))
    except ParentMissing:
        return None
