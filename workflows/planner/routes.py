"""A resource that another connection leads to, and is still the same object, stays as it is."""

from typing import Any

from ...errors import InvalidInput
from ...ledger import ownership
from ...sdk.registry import kind_named
from ...stacks.templates.references import UNKNOWN, Unknown, contains_unknown, resolve
from ..model.record import Record
from ..model.specs import build_spec, values_of
from .plan_builder import PlanBuilder


def follow_route(builder: PlanBuilder, address: str) -> None:
    """Before the resource is read, since its former connection need no longer be declared."""
    record = builder.records[address]
    kind = kind_named(record.kind)
    if not kind.connection_type:
        return
    before = {name: record.spec[name] for name in kind.route_attributes if record.spec.get(name)}
    route = _declared_route(builder, address, record) or before
    if "connection" not in before | route or (route == before and not kind.grouped):
        return
    rest = {name: value for name, value in record.spec.items() if name not in kind.route_attributes}
    spec = build_spec(kind, rest | route)
    place = kind.rerouted(builder.recorded_context(address), builder.locator.place(kind, spec))
    if place is None:
        _refuse_to_move(builder, address, None if route != before else record.connection)
    elif route != before:
        moved = record.model_copy(update={"place": place, "spec": spec.declared()})
        builder.records[address] = moved
        builder.plan.bookkeeping.append(ownership.put_record(address, moved.stored()))
        way = ", ".join(f"{name} {value}" for name, value in sorted(route.items()))
        builder.plan.summary.notes.append(f"{address} stays as it is, and is now reached by {way}.")


def _declared_route(builder: PlanBuilder, address: str, record: Record) -> dict[str, Any] | None:
    def recorded(other: str) -> dict[str, Any] | Unknown:
        return values_of(builder.records[other]) if other in builder.records else UNKNOWN

    resource = builder.stack.resources.get(address)
    if not resource or resource.kind != record.kind:
        return None
    names = kind_named(record.kind).route_attributes & resource.attributes.keys()
    if not (record.connection or "connection" in names):
        return None
    route = resolve({name: resource.attributes[name] for name in names}, recorded)
    return None if contains_unknown(route) else route


def _refuse_to_move(builder: PlanBuilder, address: str, same_name: str | None) -> None:
    if same_name:
        raise InvalidInput(
            f"Connection {same_name} now leads to another place than the one where this was "
            "applied. Point it back, or if that one is gone for good, run "
            f"`moorage forget {builder.stack.name} '{address}'` and apply again."
        )
    replaced = {address, address.partition("[")[0]}.intersection(builder.request.replace)
    if builder.request.action == "apply" and not replaced:
        raise InvalidInput(
            "It is now declared in another place, which means destroying it where it is and "
            f"creating it again. If that is what you want, add --replace '{address}'."
        )
