"""Security group rules. The cloud accepts duplicates, so only a name makes a create safe."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ....sdk.attributes import Change, Spec, attribute
from ....sdk.bodies import dig
from ....sdk.declaring import KeepsEmptyAttributes, MayLeaveOut
from ....sdk.kind import Place, StepContext, key
from ....sdk.steps import Send
from ....transport.calls import path
from .api import Item, call, require
from .base import VpcKind
from .values import Block, Id, Name, Nested, Port, address, cidr

if TYPE_CHECKING:
    from ....transport.session import Cloud

_ANYWHERE = "0.0.0.0/0"
_ALL_PORTS = {"port_min": 1, "port_max": 65535}
_PROTOCOLS = "tcp|udp|icmp|icmp_tcp_udp|any|ah|esp|gre|ip_in_ip|l2tp|rsvp|sctp|vrrp"
_CONTENT = ("direction", "protocol", "remote", "local", "port_min", "port_max", "type", "code")


def _protocol(text: str) -> str:
    if text == "all":  # the earlier name; `any` is something else
        return "icmp_tcp_udp"
    if not re.fullmatch(rf"{_PROTOCOLS}|number_\d+", text):
        raise ValueError(f"{text!r} is not one of {_PROTOCOLS.replace('|', ', ')} or number_N")
    return text


def _peer(text: str) -> dict[str, str]:
    if "/" in text:
        return {"cidr_block": cidr(text)}
    return {"address": address(text)} if re.fullmatch(r"[\d.]*", text) else {"id": text}


def _remote(text: str) -> str:
    _peer(text)
    return text


def _local(text: str) -> str:
    return cidr(text) if "/" in text else address(text)


class Ports(Nested):
    port_min: Port | None = None
    port_max: Port | None = None


class Icmp(Nested):
    type: int | None = None
    code: int | None = None


class RuleSpec(Spec):
    group: Id = attribute("The security group's id.", Change.RECREATE)
    name: Name | None = attribute(
        "Unique in the group. Default: derived from the stack and resource.", Change.UPDATE, None
    )
    direction: Literal["inbound", "outbound"] = attribute("Which way.", Change.UPDATE)
    protocol: Annotated[str, AfterValidator(_protocol)] = attribute(
        "Such as `tcp`, `udp` or `icmp`.", Change.RECREATE, "icmp_tcp_udp"
    )
    remote: Annotated[str, AfterValidator(_remote)] = attribute(
        "The other side: an address, a range or a security group's id.", Change.UPDATE, _ANYWHERE
    )
    local: Annotated[str, AfterValidator(_local)] = attribute(
        "This side: an address or a range.", Change.UPDATE, _ANYWHERE
    )
    ip_version: Literal["ipv4"] = attribute("Always `ipv4`.", Change.UPDATE, "ipv4")
    port_min: Port = attribute("The first TCP or UDP port.", Change.UPDATE, 1)
    port_max: Port = attribute("The last TCP or UDP port.", Change.UPDATE, 65535)
    type: Annotated[int, Field(ge=0, le=255)] | None = attribute(
        "The ICMP type. Default: all.", Change.UPDATE, None
    )
    code: Annotated[int, Field(ge=0, le=255)] | None = attribute(
        "The ICMP code, with `type`. Default: all.", Change.UPDATE, None
    )
    tcp: Block[Ports] = attribute("Older form of `protocol: tcp` and its ports.", Change.LOCAL, [])
    udp: Block[Ports] = attribute("Older form of `protocol: udp` and its ports.", Change.LOCAL, [])
    icmp: Block[Icmp] = attribute(
        "Older form of `protocol: icmp`, `type` and `code`.", Change.LOCAL, []
    )

    @model_validator(mode="before")
    @classmethod
    def _flatten_blocks(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        flat = {name: value for name, value in data.items() if name not in ("tcp", "udp", "icmp")}
        for protocol, model in (("tcp", Ports), ("udp", Ports), ("icmp", Icmp)):
            given = data.get(protocol, [])
            if given is None:
                # Ignoring a bare `tcp:` would open the rule to every protocol.
                given = {}
            for block in given if isinstance(given, list) else [given]:
                if not isinstance(block, dict) or block.keys() - model.model_fields.keys():
                    raise ValueError(f"{protocol} takes {' and '.join(model.model_fields)}")
                for name, value in {"protocol": protocol, **block}.items():
                    if value is not None and str(flat.setdefault(name, value)) != str(value):
                        raise ValueError(f"{name} is given twice, as {flat[name]} and as {value}")
        return flat

    @model_validator(mode="after")
    def _fits_its_protocol(self) -> Self:
        if len(self.model_fields_set & _ALL_PORTS.keys()) == 1:
            raise ValueError("give both port_min and port_max, or neither for all ports")
        if self.port_min > self.port_max:
            raise ValueError("port_min must not be greater than port_max")
        if self.protocol not in ("tcp", "udp") and (self.port_min, self.port_max) != (1, 65535):
            raise ValueError("ports need protocol: tcp or udp")
        if self.type is not None and self.protocol != "icmp":
            raise ValueError("type needs protocol: icmp")
        if self.code is not None and self.type is None:
            raise ValueError("code needs an ICMP type")
        return self

    @property
    def content(self) -> list[Any]:
        return [getattr(self, name) for name in _CONTENT]


class SecurityGroupRule(VpcKind[RuleSpec], KeepsEmptyAttributes, MayLeaveOut):
    """Traffic that a security group allows.

    With `adopt: true`, a rule without a `name` takes over an equal rule of any name.
    """

    name = "ibm_is_security_group_rule"
    spec = RuleSpec
    noun = "rule"
    known_by = frozenset({"group", "name", "tcp", "udp", "icmp", *_CONTENT})
    removable = frozenset({"type", "code"})
    meaningful_when_empty = frozenset({"tcp", "udp", "icmp"})
    blocks_delete_of = frozenset({"remote"})
    typical_seconds = 2
    fields: ClassVar = {
        name: name
        for name in ("name", "direction", "protocol", "ip_version", "type", "code", *_ALL_PORTS)
    }
    outputs: ClassVar = {
        "id": "`<group id>.<rule id>`.",
        "rule_id": "The rule's own id.",
        "name": "Its name, also when it was derived.",
    }

    def locate(self, cloud: "Cloud", spec: RuleSpec) -> Place:
        group = require(cloud, "/security_groups", spec.group, "security group")
        identity = [spec.name] if spec.name else spec.content
        return Place(
            _key(cloud, spec.group, identity),
            within=(spec.group, group["vpc"]["id"]),
        )

    def collection(self, context: StepContext[RuleSpec]) -> str:
        return path("/security_groups/{}/rules", context.spec.group)

    def label(self, context: StepContext[RuleSpec]) -> str:
        return (
            f"rule {context.spec.name or f'for {context.spec.direction} {context.spec.protocol}'}"
        )

    def is_it(self, context: StepContext[RuleSpec], item: Item) -> bool:
        if context.spec.name:
            return item.get("name") == context.spec.name
        # A rule keeps its derived name through edits, so that alone does not tell.
        return item.get("name") in _names_of(context) and self._is_equal(context, item)

    def _is_equal(self, context: StepContext[RuleSpec], item: Item) -> bool:
        live = self.live(context, item)
        return [live[name] for name in _CONTENT] == context.spec.content

    def find(self, context: StepContext[RuleSpec]) -> Item | None:
        item = super().find(context)
        if item or context.spec.name or not context.adopt:
            return item
        return next((r for r in self.siblings(context) if self._is_equal(context, r)), None)

    def live(self, context: StepContext[RuleSpec], item: Item) -> dict[str, Any]:
        peers = {
            side: next(
                filter(None, (dig(item, f"{side}.{f}") for f in ("id", "address", "cidr_block"))),
                _ANYWHERE,
            )
            for side in ("remote", "local")
        }
        ports = {name: item.get(name) or default for name, default in _ALL_PORTS.items()}
        rest = {"group": context.spec.group, "protocol": item["protocol"]}
        return super().live(context, item) | peers | ports | rest

    def outputs_of(self, context: StepContext[RuleSpec], item: Item) -> dict[str, Any]:
        return {
            "id": f"{context.spec.group}.{item['id']}",
            "rule_id": item["id"],
            "name": item.get("name"),
        }

    def request(self, values: Mapping[str, Any]) -> dict[str, Any]:
        peers = {side: _peer(values[side]) for side in ("remote", "local") if side in values}
        return super().request(values) | peers

    def creation(self, context: StepContext[RuleSpec]) -> Send:
        names, taken = _names_of(context), {rule.get("name") for rule in self.siblings(context)}
        name = next((each for each in names if each not in taken), names[0])
        body = self.prototype(context.spec) | {"name": name}
        if context.spec.protocol not in ("tcp", "udp"):
            del body["port_min"], body["port_max"]
        return Send(call("POST", self.collection(context), body))

    def patch(
        self, context: StepContext[RuleSpec], item: Item, values: Mapping[str, Any]
    ) -> dict[str, Any]:
        body = self.request(values)
        for name in self.removable & context.changes:
            if getattr(context.spec, name) is None and item.get(name) is not None:
                body[name] = None
        if body.keys() & _ALL_PORTS.keys():  # the API takes both or neither
            return {name: self.live(context, item)[name] for name in _ALL_PORTS} | body
        return body


def _key(cloud: "Cloud", group: str, identity: Sequence[Any]) -> str:
    """A rule is known by its name, or without one, by what it allows."""
    return key(cloud.region, "rule", group, *("" if part is None else part for part in identity))


def _names_of(context: StepContext[RuleSpec]) -> list[str]:
    """The first that is free serves."""
    if context.spec.name:
        return [context.spec.name]
    # The digest keeps apart resources whose addresses read the same once they are made a name.
    digest = hashlib.sha256(
        key(context.stack, context.address, context.place.key).encode()
    ).hexdigest()
    words = re.findall(r"[a-z0-9]+", f"{context.stack} {context.address}".lower())
    start = "-".join(["rule", *words])[:52].rstrip("-")
    return [f"{start}-{digest[shift : shift + 10]}" for shift in range(50)]
