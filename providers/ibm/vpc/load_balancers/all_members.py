"""Sets all the members of a pool in one call, which costs one cycle of the load balancer.

The call makes every member anew, so it is sent only while each of them is the stack's own. As with
single members, those that leave go after the others have come and are healthy: in a second call.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from .....sdk.bodies import dig
from .....sdk.hooks import Sibling
from .....sdk.kind import StepContext, key_parts
from .....sdk.steps import Broken, Look, Ready, Seen, Send, Sent, Step, Waiting
from .....transport.calls import path
from ..api import Item, call, is_deleting, listing
from .pool_member import (
    USUAL_WEIGHT,
    LbPoolMember,
    MemberSpec,
    endpoint_of,
    is_weighted,
    may_serve,
    member_key,
    target_of,
)

if TYPE_CHECKING:
    from .pool import LbPool, LbPoolSpec


class Members(TypedDict):
    """Each is by endpoint."""

    owners: dict[str, str]  # the address of the resource, for all that may be in the pool
    wanted: dict[str, dict[str, Any]]  # the prototype of each that is new or changes
    leaving: list[str]


def plan(context: StepContext["LbPoolSpec"], siblings: Sequence[Sibling]) -> Members | None:
    """None if the pool is shared, or if single calls would be as few."""
    members: Members = {"owners": {}, "wanted": {}, "leaving": []}
    for sibling in siblings:
        held = [key_parts(each)[-1] for each in sibling.held]
        members["owners"] |= dict.fromkeys(held, sibling.address)
        if isinstance(spec := sibling.spec, MemberSpec):
            members["owners"][spec.endpoint] = sibling.address
            members["wanted"][spec.endpoint] = LbPoolMember().prototype(spec)
            members["leaving"] += [each for each in held if each != spec.endpoint]
        elif sibling.leaving:
            members["leaving"] += held
    calls = [len(members["wanted"]), len(members["leaving"])]
    is_ours = _live(context).keys() <= members["owners"].keys()
    return members if is_ours and max(calls) > 1 else None


def steps(kind: "LbPool", context: StepContext["LbPoolSpec"], members: Members) -> Iterator[Step]:
    def step(name: str, leaving: list[str], hold: Callable[[], Waiting | None]) -> Step:
        def look(sent: Sent | None) -> Look:
            live = _live(context)
            if _is_done(context, live, members["wanted"], leaving):
                return Seen(context.id or "", renewed=_owners(context, members, sent))
            if foreign := sorted(live.keys() - members["owners"].keys()):
                return _beside_foreign(foreign[0], sent)
            state = kind.usable(context)
            if not isinstance(state, Ready):
                return state
            bodies = {endpoint: _prototype(item) for endpoint, item in live.items()}
            bodies |= members["wanted"]
            staying = sorted(bodies.keys() - leaving)
            body = {"members": [_as_taken(context, bodies[each]) for each in staying]}
            request = call("PUT", _collection(context), body)
            return (None if sent else hold()) or Send(request, {"members": staying})

        return kind.step(name, look=look, progress=lambda: kind.usable(context))

    def successors() -> Waiting | None:
        live, lb, pool = _live(context), context.spec.lb, context.id or ""
        unhealthy = [
            f"{endpoint} is {live[endpoint]['health'] if endpoint in live else 'missing'}"
            for endpoint in members["wanted"]
            if dig(live.get(endpoint), "health") != "ok"
        ]
        old = (live[endpoint] for endpoint in members["leaving"] if endpoint in live)
        if unhealthy and any(may_serve(context.cloud, lb, pool, item) for item in old):
            some = ", ".join(unhealthy[:3])
            return Waiting(f"keeping the old members until their successors are healthy: {some}")
        return None

    if members["wanted"]:
        yield step("add and change members", [], lambda: None)
    if members["leaving"]:
        yield step("remove members", members["leaving"], successors)


def _beside_foreign(endpoint: str, sent: Sent | None) -> Look:
    if not sent:
        return Seen()  # each member's own operation does the work
    if sent.accepted:
        return Waiting("the pool does not list its new members yet")
    return Broken(
        f"someone added member {endpoint} while a change to all members went unanswered, and "
        "sending that again would remove it. Apply again, which changes them one by one.",
        no_effect=True,
    )


def _is_done(
    context: StepContext["LbPoolSpec"],
    live: dict[str, Item],
    wanted: dict[str, dict[str, Any]],
    leaving: list[str],
) -> bool:
    weighted = is_weighted(context.spec.algorithm)
    return live.keys().isdisjoint(leaving) and all(
        endpoint in live and (not weighted or _weight(live[endpoint]) == _weight(body))
        for endpoint, body in wanted.items()
    )


def _owners(
    context: StepContext["LbPoolSpec"], members: Members, sent: Sent | None
) -> dict[str, str]:
    pool = (context.cloud, context.spec.lb, context.id or "")
    made = sent.note["members"] if sent else ()
    return {member_key(*pool, endpoint): members["owners"][endpoint] for endpoint in made}


def _collection(context: StepContext["LbPoolSpec"]) -> str:
    return path("/load_balancers/{}/pools/{}/members", context.spec.lb, context.id or "")


def _live(context: StepContext["LbPoolSpec"]) -> dict[str, Item]:
    items = listing(context.cloud, _collection(context))
    return {endpoint_of(item): item for item in items if not is_deleting(item)}


def _prototype(item: Item) -> dict[str, Any]:
    return {"port": item["port"], "target": target_of(item), "weight": item.get("weight")}


def _weight(member: Item) -> int:
    return USUAL_WEIGHT if member.get("weight") is None else member["weight"]


def _as_taken(context: StepContext["LbPoolSpec"], body: dict[str, Any]) -> dict[str, Any]:
    weighs = is_weighted(context.spec.algorithm) and _weight(body) != USUAL_WEIGHT
    return {name: value for name, value in body.items() if weighs or name != "weight"}
