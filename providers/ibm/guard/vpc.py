"""The VPC API's guarded writes. A request is read into a kind's spec, and the kind looks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ....sdk.bodies import at, dig
from ....sdk.kind import Place, StepContext, key
from ....sdk.registry import kind_named
from ....sdk.steps import Look, Send, Waiting
from ....transport.calls import path
from ..vpc.api import call, fetch, is_deleting, status_of
from ..vpc.base import VpcKind
from ..vpc.load_balancers.base import lock_name
from .subjects import NEW_ID, Create, Subject

if TYPE_CHECKING:
    from ....transport.session import Cloud

_TARGET = "ibm_is_security_group_target"
# By kind: the attributes that the path holds, and those without which it cannot be looked for.
_IN_PATH = {
    "ibm_is_lb_pool": ("lb",),
    "ibm_is_lb_listener": ("lb",),
    "ibm_is_lb_pool_member": ("lb", "pool"),
    _TARGET: ("security_group", "target"),
}
_NEEDS = {
    "ibm_is_vpc": ("name",),
    "ibm_is_subnet": ("name", "vpc"),
    "ibm_is_public_gateway": ("name", "vpc", "zone"),
    "ibm_is_lb": ("name", "subnets"),
    "ibm_is_lb_pool": ("name",),
    "ibm_is_lb_listener": ("protocol",),
    "ibm_is_lb_pool_member": ("port",),
}


def new_item(name: str, cloud: "Cloud", body: Any, *ids: str) -> Subject | None:
    kind = _kind(name)
    if (located := _locate(kind, cloud, body, ids)) is None:
        return balancer_change(cloud, body, ids[0]) if ids else None
    label, place, context_in = located

    def look(cloud: "Cloud") -> Look:
        context = context_in(cloud)
        item = kind.find(context)
        if item and not is_deleting(item):
            return kind.created(context, item, None)
        leaving = (each for each in kind.siblings(context) if is_deleting(each))
        if item or any(kind.clashes(context, each) for each in leaving):
            return Waiting(f"an earlier {kind.noun} is still being deleted")
        return Send(call("POST", ""))

    return Create(
        label=label,
        place=place,
        busy=_busy(place.facts.get("lb")),
        resource_type=name,
        # Older providers joined a target's two ids with a dot.
        spellings=["/".join(ids), ".".join(ids)] if name == _TARGET else ["/".join([*ids, NEW_ID])],
        look=look,
        id_from=lambda answer: "/".join(ids) if name == _TARGET else dig(answer, "id") or "",
        answer=lambda cloud, _: kind.find(context_in(cloud)),
    )


def item_deletion(name: str, collection: str, cloud: "Cloud", _: Any, *ids: str) -> Subject:
    kind = _kind(name)
    own_id = "/".join(ids) if name == _TARGET else ids[-1]
    item = fetch(cloud, path(collection, *ids[:-1]), ids[-1])
    if item and (located := _locate(kind, cloud, item, ids)):
        label, place, _ = located
    else:  # the cloud will say that it is gone, unless it only lags
        label, place = f"{kind.noun} {ids[-1]}", Place(key(cloud.region, "id", own_id))
    lb_id = ids[0] if name == "ibm_is_lb" else place.facts.get("lb")
    return Subject(
        verb="delete",
        label=label,
        place=replace(place, write_lock=lock_name(cloud, lb_id) if lb_id else ""),
        busy=_busy(lb_id),
        deletes=[place.key, own_id],
    )


def other_deletion(noun: str, cloud: "Cloud", _: Any, *ids: str) -> Subject:
    """Of what is otherwise not guarded, but a stack may protect."""
    place = Place(key(cloud.region, "id", ids[-1]))
    return Subject(verb="delete", label=f"{noun} {ids[-1]}", place=place, deletes=[ids[-1]])


def balancer_change(cloud: "Cloud", _: Any, lb_id: str, *parts: str) -> Subject:
    place = Place(key(cloud.region, "id", lb_id, *parts), write_lock=lock_name(cloud, lb_id))
    return Subject(label=f"load balancer {lb_id}", place=place, busy=_busy(lb_id))


def members_replacement(cloud: "Cloud", body: Any, lb_id: str, pool_id: str) -> Subject:
    return replace(balancer_change(cloud, body, lb_id, pool_id), empties=[pool_id])


def _kind(name: str) -> VpcKind[Any]:
    kind = kind_named(name)
    assert isinstance(kind, VpcKind)
    return kind


def _locate(
    kind: VpcKind[Any], cloud: "Cloud", body: Any, ids: tuple[str, ...]
) -> tuple[str, Place, Callable[["Cloud"], StepContext[Any]]] | None:
    """From a request's body, or from an object as it is read."""
    values = _values(kind, body) | dict(zip(_IN_PATH.get(kind.name, ()), ids, strict=False))
    if not all(values.get(name) for name in _NEEDS.get(kind.name, ())):
        return None
    # Not validated: the cloud judges the request, and may know values that the kind does not.
    spec = kind.spec.model_construct(**values)
    place = kind.locate(cloud, spec)
    context_in = partial(StepContext, spec=spec, place=place)
    return kind.label(context_in(cloud)), place, context_in


def _values(kind: VpcKind[Any], body: Any) -> dict[str, Any]:
    ports = {name: name for name in ("port", "port_min", "port_max")}
    paths = {**ports, **kind.fields}
    values = {name: at(body, *dotted.split(".")) for name, dotted in paths.items()}
    values["subnets"] = sorted(filter(None, (dig(s, "id") for s in dig(body, "subnets") or ())))
    if values.get("target_id"):  # a reserved IP shows its address as well
        del values["target_address"]
    return {n: v for n, v in values.items() if n in kind.spec.model_fields and v not in (None, "")}


def _busy(lb_id: str | None) -> Callable[["Cloud"], Waiting | None] | None:
    def busy(cloud: "Cloud") -> Waiting | None:
        balancer = fetch(cloud, "/load_balancers", lb_id or "")
        if balancer and status_of(balancer).endswith("_pending") and not is_deleting(balancer):
            return Waiting(f"load balancer {balancer['name']} is {status_of(balancer)}")
        return None

    return busy if lb_id else None
