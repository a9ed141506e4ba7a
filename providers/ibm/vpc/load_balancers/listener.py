"""The ports on which a load balancer takes traffic."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypedDict

from pydantic import Field, model_validator

from .....sdk.attributes import Change, Spec, attribute
from .....sdk.bodies import dig
from .....sdk.declaring import MayLeaveOut
from .....sdk.kind import Place, StepContext, key
from .....sdk.steps import Broken, Look, Seen, Send, Step
from .....transport.calls import path
from ..api import Item, fetch
from ..values import Block, ChildId, Id, Nested, Port
from .base import LbPart, place_in

if TYPE_CHECKING:
    from .....transport.session import Cloud

_PORTS = ("port", "port_min", "port_max")
_SPARE_PORTS = range(57000, 65521)  # where a listener waits, with no pool, while ranges swap


class ListenerReference(Nested):
    id: ChildId


class Redirect(Nested):
    http_status_code: int = Field(ge=301, le=308)
    listener: Annotated[Block[ListenerReference], Field(min_length=1)]
    uri: str = ""


class ListenerSpec(Spec):
    lb: Id = attribute("The load balancer's id.", Change.RECREATE)
    protocol: Literal["http", "https", "tcp", "udp"] = attribute(
        "What clients speak.", Change.UPDATE
    )
    port: Port | None = attribute("The port.", Change.UPDATE, None)
    port_min: Port | None = attribute("Or the first port of a range.", Change.UPDATE, None)
    port_max: Port | None = attribute("The last port of that range.", Change.UPDATE, None)
    default_pool: ChildId = attribute(
        "The id of the pool that serves it, bare or as `<lb>/<pool>`.", Change.UPDATE, ""
    )
    certificate_instance: str = attribute("The certificate's CRN, for `https`.", Change.UPDATE, "")
    connection_limit: Annotated[int, Field(ge=1)] | None = attribute(
        "The most connections at once.", Change.UPDATE, None
    )
    idle_connection_timeout: Annotated[int, Field(ge=50, le=7200)] | None = attribute(
        "Seconds until an idle connection is closed.", Change.UPDATE, None
    )
    accept_proxy_protocol: bool = attribute(
        "Whether clients send the PROXY protocol.", Change.UPDATE, False
    )
    https_redirect: Block[Redirect] = attribute(
        "`http_status_code`, `listener: {id}` and an optional `uri`.", Change.UPDATE, []
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.port_min is None) != (self.port_max is None) or not (self.port or self.port_min):
            raise ValueError("give port, or both port_min and port_max")
        if self.port and self.port_min and self.port != self.port_min:
            raise ValueError("port and port_min disagree: give only one of them")
        if self.port_min and self.port_max and self.port_min > self.port_max:
            raise ValueError("port_min must not be greater than port_max")
        if self.protocol == "https" and not self.certificate_instance:
            raise ValueError("protocol: https needs certificate_instance")
        return self

    @property
    def ports(self) -> str:
        return _ports(self.protocol, self.port_min or self.port, self.port_max or self.port)


def _ports(protocol: str, first: int | None, last: int | None) -> str:
    """What tells listeners apart: `http`, `https` and `tcp` share one space of ports."""
    span = str(first) if first == last else f"{first}-{last}"
    return f"udp {span}" if protocol == "udp" else span


def _span(values: Mapping[str, Any]) -> tuple[int, int]:
    return values["port_min"] or values["port"] or 0, values["port_max"] or values["port"] or 0


def _family(protocol: str) -> str:
    """`http` and `https` mix."""
    return protocol.removesuffix("s")


def listener_key(cloud: "Cloud", lb_id: str, ports: str) -> str:
    return key(cloud.region, "lb-listener", lb_id, ports)


class ListenerMemo(TypedDict):
    pool: str | None  # the default pool to set again, once the protocol has changed


class LbListener(LbPart[ListenerSpec], MayLeaveOut):
    """A port of a load balancer.

    The cloud changes a listener's protocol only while it has no pool, so that change interrupts
    its traffic.
    """

    name = "ibm_is_lb_listener"
    spec = ListenerSpec
    noun = "listener"
    known_by = frozenset({"lb", "protocol", *_PORTS})
    removable = frozenset(_PORTS)  # a port for a range, or the other way round
    may_be_in_the_way_of = frozenset({name, "ibm_is_lb_pool"})
    blocks_delete_of = frozenset({"default_pool", "https_redirect"})
    inline_parents = ("lb",)
    fields: ClassVar = {
        "protocol": "protocol",
        "default_pool": "default_pool.id",
        "certificate_instance": "certificate_instance.crn",
        "connection_limit": "connection_limit",
        "idle_connection_timeout": "idle_connection_timeout",
        "accept_proxy_protocol": "accept_proxy_protocol",
    } | {name: name for name in _PORTS}
    outputs: ClassVar = {
        "id": "`<lb>/<listener>`.",
        "listener_id": "The listener's own id.",
        "status": "Such as `active`.",
    }

    def locate(self, cloud: "Cloud", spec: ListenerSpec) -> Place:
        return place_in(cloud, spec.lb, listener_key(cloud, spec.lb, spec.ports))

    def in_the_way(
        self, mine: Mapping[str, Any], other: Mapping[str, Any]
    ) -> Mapping[str, Any] | None:
        """It can share neither a port nor a pool, and its pool must speak its protocol."""
        pool, aside = mine["default_pool"], {"default_pool": ""}
        if mine["lb"] != other["lb"]:
            return None
        if "pool_id" in other:
            fits = _family(other["protocol"] or "") == _family(mine["protocol"])
            return aside if pool and pool == other["pool_id"] and not fits else None
        if (mine["protocol"] == "udp") == (other["protocol"] == "udp"):
            first, last = _span(mine)
            if first <= _span(other)[1] and _span(other)[0] <= last:
                spare = _SPARE_PORTS[first % len(_SPARE_PORTS)]
                return aside | {name: spare for name in _PORTS if mine[name]}
        return aside if pool and pool == other["default_pool"] else None

    def collection(self, context: StepContext[ListenerSpec]) -> str:
        return path("/load_balancers/{}/listeners", context.spec.lb)

    def label(self, context: StepContext[ListenerSpec]) -> str:
        return f"listener {context.spec.ports}"

    def is_it(self, context: StepContext[ListenerSpec], item: Item) -> bool:
        return _ports(item["protocol"], item["port_min"], item["port_max"]) == context.spec.ports

    def live(self, context: StepContext[ListenerSpec], item: Item) -> dict[str, Any]:
        redirects = [
            {
                "http_status_code": redirect["http_status_code"],
                "listener": [{"id": redirect["listener"]["id"]}],
                "uri": redirect.get("uri") or "",
            }
            for redirect in filter(None, [item.get("https_redirect")])
        ]
        live = super().live(context, item) | {"lb": context.spec.lb, "https_redirect": redirects}
        # The cloud shows both a port and a range, of which the stack may give either.
        return live | {name: None for name in _PORTS if getattr(context.spec, name) is None}

    def outputs_of(self, context: StepContext[ListenerSpec], item: Item) -> dict[str, Any]:
        return {
            "id": f"{context.spec.lb}/{item['id']}",
            "listener_id": item["id"],
            "status": item["provisioning_status"],
        }

    def request(self, values: Mapping[str, Any]) -> dict[str, Any]:
        body = super().request(values)
        if "port_min" in body:
            body.pop("port", None)
        if "https_redirect" in values:
            body["https_redirect"] = None
            for redirect in values["https_redirect"]:
                given = {name: value for name, value in redirect.items() if value}
                body["https_redirect"] = given | {"listener": redirect["listener"][0]}
        return body

    def patch(
        self, context: StepContext[ListenerSpec], item: Item, values: Mapping[str, Any]
    ) -> dict[str, Any]:
        body = self.request(values)
        first, last = _span(context.spec.model_dump())
        was = item["port_min"], item["port_max"]
        if context.changes & self.removable and (first, last) != was:
            single = first == last and was[0] == was[1] and context.spec.port
            body = {name: value for name, value in body.items() if name not in _PORTS}
            body |= {"port": first} if single else {"port_min": first, "port_max": last}
        if body.get("https_redirect") and dig(item, "https_redirect.uri"):
            body["https_redirect"].setdefault("uri", None)
        return body

    def updates(self, context: StepContext[ListenerSpec]) -> Iterator[Step]:
        memo: ListenerMemo = context.memo

        def release_pool(item: Item) -> Look:
            held = dig(item, "default_pool.id")
            declared = "default_pool" in context.spec.model_fields_set | context.changes
            pool_id = memo.setdefault("pool", context.spec.default_pool if declared else held)
            if item["protocol"] == context.spec.protocol or not held:
                return Seen()
            pools = path("/load_balancers/{}/pools", context.spec.lb)
            pool = fetch(context.cloud, pools, pool_id) if pool_id else None
            if pool and _family(pool["protocol"]) != _family(context.spec.protocol):
                # Going on would leave the listener with no pool at all.
                return Broken(
                    f"pool {pool['name']} speaks {pool['protocol']}, so it cannot serve a "
                    f"{context.spec.protocol} listener. Name a default_pool that can."
                )
            return Send(self.patch_call(context, item, {"default_pool": None}))

        def restore_pool(item: Item) -> Look:
            if not memo["pool"] or dig(item, "default_pool.id") == memo["pool"]:
                return Seen()
            return Send(self.patch_call(context, item, {"default_pool": {"id": memo["pool"]}}))

        if "protocol" not in context.changes or context.action == "create":
            yield from super().updates(context)
            return
        yield self.change_step(context, "take the pool off the listener", release_pool)
        yield self.patch_step(
            context, f"update {self.label(context)}", context.changes - {"default_pool"}
        )
        yield self.change_step(context, "give the listener its pool", restore_pool)
        yield self.patch_step(context, "set the default pool", context.changes & {"default_pool"})

    def blockers(self, context: StepContext[ListenerSpec], item: Item) -> list[str]:
        return [
            f"the redirect from port {other['port']}"
            for other in self.siblings(context)
            if dig(other, "https_redirect.listener.id") == item["id"]
        ]
