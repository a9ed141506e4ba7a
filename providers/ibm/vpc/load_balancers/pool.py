"""A load balancer's pools. A new one takes its members along."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import model_validator

from .....sdk.attributes import Change, Spec, attribute
from .....sdk.bodies import dig
from .....sdk.hooks import Sibling
from .....sdk.kind import Child, Place, StepContext, key
from .....sdk.steps import Look, Seen, Send, Sent, Step
from .....transport.calls import path
from ..api import Item, call, listing, named
from ..values import Id, Name
from . import all_members
from .base import LbPart, place_in
from .pool_member import LbPoolMember, MemberSpec, is_weighted, member_key

if TYPE_CHECKING:
    from .....transport.session import Cloud


class LbPoolSpec(Spec):
    lb: Id = attribute("The load balancer's id.", Change.RECREATE)
    name: Name = attribute("Unique in the load balancer.", Change.UPDATE)
    algorithm: Literal[
        "round_robin", "weighted_round_robin", "least_connections", "weighted_forwarding"
    ] = attribute("How a member is chosen.", Change.UPDATE)
    protocol: Literal["http", "https", "tcp", "udp"] = attribute(
        "What the members speak.", Change.UPDATE
    )
    proxy_protocol: Literal["disabled", "v1", "v2"] = attribute(
        "The PROXY protocol sent to members.", Change.UPDATE, "disabled"
    )
    health_type: Literal["http", "https", "tcp"] = attribute(
        "The health check's protocol.", Change.UPDATE
    )
    health_delay: int = attribute("Seconds between checks.", Change.UPDATE, ge=2, le=60)
    health_timeout: int = attribute("Seconds that a check may take.", Change.UPDATE, ge=1, le=59)
    health_retries: int = attribute("Failed checks before a fault.", Change.UPDATE, ge=1, le=10)
    health_monitor_url: str = attribute("The path of an HTTP(S) check.", Change.UPDATE, "/")
    health_monitor_port: int = attribute(
        "The port to check; 0 means each member's own.", Change.UPDATE, 0, ge=0, le=65535
    )
    session_persistence_type: Literal["", "source_ip", "app_cookie", "http_cookie"] = attribute(
        "What keeps a client on one member.", Change.UPDATE, ""
    )
    session_persistence_app_cookie_name: str = attribute(
        "The cookie, for `app_cookie`.", Change.UPDATE, ""
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.health_timeout >= self.health_delay:
            raise ValueError("health_timeout must be less than health_delay")
        cookie = self.session_persistence_app_cookie_name
        if bool(cookie) != (self.session_persistence_type == "app_cookie"):
            raise ValueError(
                "give session_persistence_app_cookie_name together with "
                "session_persistence_type: app_cookie"
            )
        return self


def pool_key(cloud: "Cloud", lb_id: str, name: str) -> str:
    return key(cloud.region, "lb-pool", lb_id, name)


def members_of(address: str, children: Iterable[Child]) -> dict[str, MemberSpec]:
    """The members that can go inline with the pool at this address."""
    return {
        child.address: child.spec
        for child in children
        if isinstance(child.spec, MemberSpec)
        and child.spec.pool == f"@{address}"
        and not (child.spec.target_id + child.spec.target_fqdn).startswith("@")
    }


class LbPool(LbPart[LbPoolSpec]):
    """A group of back ends with its health check. Deleting it takes its members."""

    name = "ibm_is_lb_pool"
    spec = LbPoolSpec
    noun = "pool"
    renamed_by = "name"
    joint_children = frozenset({LbPoolMember.name})
    inline_parents = ("lb",)
    inline_children = frozenset({LbPoolMember.name})
    fields: ClassVar = {
        "name": "name",
        "algorithm": "algorithm",
        "protocol": "protocol",
        "proxy_protocol": "proxy_protocol",
        "health_type": "health_monitor.type",
        "health_delay": "health_monitor.delay",
        "health_timeout": "health_monitor.timeout",
        "health_retries": "health_monitor.max_retries",
        "health_monitor_url": "health_monitor.url_path",
        "health_monitor_port": "health_monitor.port",
        "session_persistence_type": "session_persistence.type",
        "session_persistence_app_cookie_name": "session_persistence.cookie_name",
    }
    outputs: ClassVar = {
        "id": "`<lb>/<pool>`.",
        "pool_id": "The pool's own id.",
        "provisioning_status": "Such as `active`.",
    }

    def locate(self, cloud: "Cloud", spec: LbPoolSpec) -> Place:
        return place_in(cloud, spec.lb, pool_key(cloud, spec.lb, spec.name))

    def collection(self, context: StepContext[LbPoolSpec]) -> str:
        return path("/load_balancers/{}/pools", context.spec.lb)

    def live(self, context: StepContext[LbPoolSpec], item: Item) -> dict[str, Any]:
        live = super().live(context, item) | {"lb": context.spec.lb}
        if context.spec.health_type == "tcp":  # real configurations give a path that it never uses
            del live["health_monitor_url"]
        return live

    def outputs_of(self, context: StepContext[LbPoolSpec], item: Item) -> dict[str, Any]:
        return {
            "id": f"{context.spec.lb}/{item['id']}",
            "pool_id": item["id"],
            "provisioning_status": item["provisioning_status"],
        }

    def prototype_with(self, spec: LbPoolSpec, members: Iterable[MemberSpec]) -> dict[str, Any]:
        body, weighted = self.prototype(spec), is_weighted(spec.algorithm)
        if spec.health_type == "tcp":
            body["health_monitor"].pop("url_path", None)
        inline = [LbPoolMember().prototype_under(member, weighted) for member in members]
        return body | {"members": inline} if inline else body

    def creation(self, context: StepContext[LbPoolSpec]) -> Send:
        members = members_of(context.address, context.children)
        return Send(
            call(
                "POST",
                self.collection(context),
                self.prototype_with(context.spec, members.values()),
            ),
            note={"members": {address: spec.endpoint for address, spec in members.items()}},
        )

    def created(self, context: StepContext[LbPoolSpec], item: Item, sent: Sent | None) -> Look:
        seen = super().created(context, item, sent)
        if not (sent and isinstance(seen, Seen)):
            return seen
        children = {
            address: member_key(context.cloud, context.spec.lb, item["id"], endpoint)
            for address, endpoint in sent.note.get("members", {}).items()
        }
        return replace(seen, children=children)

    def joint_change(
        self, context: StepContext[LbPoolSpec], children: Sequence[Sibling]
    ) -> dict[str, Any]:
        members = all_members.plan(context, children)
        return {"members": members} if members else {}

    def updates(self, context: StepContext[LbPoolSpec]) -> Iterator[Step]:
        yield from super().updates(context)
        if members := context.memo.get("members"):
            yield from all_members.steps(self, context, members)

    def patch(
        self, context: StepContext[LbPoolSpec], item: Item, values: Mapping[str, Any]
    ) -> dict[str, Any]:
        body, current = self.request(values), item["health_monitor"]
        if monitor := body.get("health_monitor"):
            # A patch of the monitor must repeat these.
            for name in ("type", "delay", "timeout", "max_retries"):
                monitor.setdefault(name, current[name])
            if monitor.get("port") == 0:
                monitor["port"] = None
            if monitor["type"] == "tcp" and current.get("url_path"):
                monitor["url_path"] = None
            if monitor["type"] != "tcp" and current["type"] == "tcp":
                monitor["url_path"] = context.spec.health_monitor_url
        if persistence := body.get("session_persistence"):
            persistence.setdefault("type", dig(item, "session_persistence.type"))
            body["session_persistence"] = persistence if persistence["type"] else None
        return body

    def blockers(self, context: StepContext[LbPoolSpec], item: Item) -> list[str]:
        listeners = listing(context.cloud, path("/load_balancers/{}/listeners", context.spec.lb))
        pools = self.siblings(context)
        return [
            f"the listener on port {listener['port']}"
            for listener in listeners
            if dig(listener, "default_pool.id") == item["id"]
        ] + named("pool", [p for p in pools if dig(p, "failsafe_policy.target.id") == item["id"]])
