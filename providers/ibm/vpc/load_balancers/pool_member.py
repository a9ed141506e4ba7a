"""The back ends of a load balancer's pool."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, model_validator

from .....sdk.attributes import Change, Spec, attribute
from .....sdk.bodies import dig
from .....sdk.kind import Found, Place, StepContext, key
from .....sdk.steps import Broken, Send, Step, Waiting
from .....transport.calls import path
from ..api import Item, call, fetch, is_deleting, listing, require
from ..values import ChildId, Id, Port, address
from .base import LbPart, place_in

if TYPE_CHECKING:
    from .....transport.session import Cloud

# IBM's default. It is left unsent, as IBM's sources disagree on whether a network load balancer
# takes a weight at all.
USUAL_WEIGHT = 50
_TARGETS = ("id", "address", "fqdn")  # id first: a reserved IP shows its address as well


class MemberSpec(Spec):
    lb: Id = attribute("The load balancer's id.", Change.RECREATE)
    pool: ChildId = attribute("The pool's id, bare or as `<lb>/<pool>`.", Change.RECREATE)
    port: Port = attribute("The port on which the back end listens.", Change.UPDATE)
    target_address: Annotated[str, AfterValidator(lambda text: text and address(text))] = attribute(
        "The back end's IP address.", Change.UPDATE, ""
    )
    target_id: str = attribute(
        "Or the id of an instance, reserved IP or load balancer.", Change.UPDATE, ""
    )
    target_fqdn: str = attribute("Or its domain name.", Change.UPDATE, "")
    weight: int = attribute(
        "Its share of the traffic, under `weighted_round_robin`.",
        Change.UPDATE,
        USUAL_WEIGHT,
        ge=0,
        le=100,
    )

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if sum(map(bool, (self.target_address, self.target_id, self.target_fqdn))) != 1:
            raise ValueError("give exactly one of target_address, target_id and target_fqdn")
        return self

    @property
    def endpoint(self) -> str:
        return f"{self.target_id or self.target_address or self.target_fqdn}:{self.port}"


def member_key(cloud: "Cloud", lb_id: str, pool_id: str, endpoint: str) -> str:
    return key(cloud.region, "lb-member", lb_id, pool_id, endpoint)


def is_weighted(algorithm: str) -> bool:
    """`weighted_forwarding` neither takes a member's weight nor shows one."""
    return algorithm == "weighted_round_robin"


class LbPoolMember(LbPart[MemberSpec]):
    """A back end of a pool.

    Adding one does not wait for its health, since its server may come later. One that is moved
    or replaced is removed only when its successors are healthy, unless it is faulted itself.
    """

    name = "ibm_is_lb_pool_member"
    spec = MemberSpec
    noun = "member"
    known_by = frozenset({"lb", "pool", "port", *(f"target_{form}" for form in _TARGETS)})
    inline_parents = ("lb", "pool")
    add_before_remove = True
    fields: ClassVar = {"port": "port", "weight": "weight"} | {
        f"target_{form}": f"target.{form}" for form in _TARGETS
    }
    outputs: ClassVar = {
        "id": "`<lb>/<pool>/<member>`.",
        "health": "`ok`, `faulted` or `unknown`, when it was last read.",
        "provisioning_status": "Such as `active`.",
    }

    def locate(self, cloud: "Cloud", spec: MemberSpec) -> Place:
        own_key = member_key(cloud, spec.lb, spec.pool, spec.endpoint)
        place = place_in(cloud, spec.lb, own_key, spec.pool)
        require(cloud, _pools(spec), spec.pool, f"pool of load balancer {spec.lb}")
        return place

    def changed_with(self, spec: Spec, other: Mapping[str, Any]) -> Collection[str]:
        """A weight is sent only once the pool takes one."""
        return spec.model_fields_set & {"weight"} if is_weighted(other.get("algorithm", "")) else ()

    def collection(self, context: StepContext[MemberSpec]) -> str:
        return _pools(context.spec) + path("/{}/members", context.spec.pool)

    def label(self, context: StepContext[MemberSpec]) -> str:
        return f"member {context.spec.endpoint}"

    def is_it(self, context: StepContext[MemberSpec], item: Item) -> bool:
        return endpoint_of(item) == context.spec.endpoint

    def live(self, context: StepContext[MemberSpec], item: Item) -> dict[str, Any]:
        live = super().live(context, item) | {"lb": context.spec.lb, "pool": context.spec.pool}
        if live["target_id"]:
            live["target_address"] = ""
        if not _takes_weight(context):
            del live["weight"]
        return live

    def found(self, context: StepContext[MemberSpec], item: Item) -> Found:
        found = super().found(context, item)
        if len(context.objects) > 1 and not found.unfinished:
            return replace(found, unfinished="an earlier run left it at two endpoints")
        return found

    def outputs_of(self, context: StepContext[MemberSpec], item: Item) -> dict[str, Any]:
        id = f"{context.spec.lb}/{context.spec.pool}/{item['id']}"
        return {name: item[name] for name in self.outputs} | {"id": id}

    def prototype_under(self, spec: MemberSpec, weighted: bool) -> dict[str, Any]:
        weighted = weighted and spec.weight != USUAL_WEIGHT
        return self.prototype(spec if weighted else spec.model_copy(update={"weight": None}))

    def creation(self, context: StepContext[MemberSpec]) -> Send:
        body = self.prototype_under(context.spec, _takes_weight(context))
        return Send(call("POST", self.collection(context), body))

    def apply(self, context: StepContext[MemberSpec]) -> Iterator[Step]:
        # A PATCH of the port or target would take the old back end out before the new one works.
        earlier = {k: id for k, id in context.objects.items() if k != context.place.key}
        if context.action == "create" or earlier:
            yield self.create_step(context)
        yield from self.updates(context)
        # The member has only moved, which the plan showed as a change: nothing is lost.
        yield from (replace(step, losses=tuple) for step in self._removals(context, earlier))

    def delete(self, context: StepContext[MemberSpec]) -> Iterator[Step]:
        return self._removals(context, dict(context.objects))  # two, if a move was cut short

    def _removals(
        self, context: StepContext[MemberSpec], objects: dict[str, str]
    ) -> Iterator[Step]:
        for its_key, id in objects.items():
            yield self.delete_step(
                context, f"delete member {its_key.rpartition('/')[2]}", its_key, id
            )

    def by_key(self, context: StepContext[MemberSpec], key: str) -> Item | None:
        """While a member moves, the spec describes its successor."""
        place = (context.cloud, context.spec.lb, context.spec.pool)
        members = (m for m in self.siblings(context) if member_key(*place, endpoint_of(m)) == key)
        return min(members, key=is_deleting, default=None)

    def blocked(self, context: StepContext[MemberSpec], item: Item) -> Waiting | Broken | None:
        spec = context.spec
        successors = context.successors if context.action == "delete" else (context.place.key,)
        unhealthy = [
            f"{endpoint_of(other)} is {other['health']}"
            for other in self.siblings(context)
            if member_key(context.cloud, spec.lb, spec.pool, endpoint_of(other)) in successors
            and other["id"] != item["id"]
            and other["health"] != "ok"
            and not is_deleting(other)
        ]
        if unhealthy and may_serve(context.cloud, spec.lb, spec.pool, item):
            return Waiting(
                f"keeping member {endpoint_of(item)} until its successors are healthy: "
                + ", ".join(unhealthy[:3])
            )
        return None


def _pools(spec: MemberSpec) -> str:
    return path("/load_balancers/{}/pools", spec.lb)


def target_of(item: Item) -> dict[str, str]:
    """As a request names it."""
    shown = ({form: value} for form in _TARGETS if (value := dig(item, f"target.{form}")))
    return next(shown, {})


def endpoint_of(item: Item) -> str:
    target = "".join(target_of(item).values())
    return f"{target}:{item['port']}"


def _takes_weight(context: StepContext[MemberSpec]) -> bool:
    return is_weighted(
        dig(fetch(context.cloud, _pools(context.spec), context.spec.pool), "algorithm") or ""
    )


def may_serve(cloud: "Cloud", lb_id: str, pool_id: str, item: Item) -> bool:
    if item["health"] in ("ok", "faulted"):
        return item["health"] == "ok"
    # Nothing checks the members of a pool that no listener uses, so none ever becomes healthy.
    listeners = listing(cloud, path("/load_balancers/{}/listeners", lb_id))
    return any(dig(listener, "default_pool.id") == pool_id for listener in listeners)
