"""The tree of VPC resources in an account, and how one is made, found and removed."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any, ClassVar, Generic, TypeVar

from ..http.routing import Call
from ..messages import ApiError
from ..observation import Thing
from ..world import World
from .bodies import BodyT, Object

# A call's address names no region, so default prefixes and CRNs always use this one.
REGION = "us-south"
DEFAULT_RESOURCE_GROUP = "fee82deba12e4c0fb69c3b09d1f12345"

R = TypeVar("R", bound="Resource[Any]")


class Region:
    def __init__(self, world: World) -> None:
        self.top_level: dict[tuple[str, type], dict[str, Any]] = {}
        self.serials = itertools.count(1)
        self.issued_ids: set[str] = set()
        self.cycles: Counter[str] = Counter()
        self.conflicts: Counter[str] = Counter()


class Resource(Thing, Generic[BodyT]):
    """A VPC object. `spec` is the request that would create it as it is now, patches included."""

    TYPE: ClassVar[str]
    COLLECTION: ClassVar[str]
    NESTED: ClassVar[bool] = False  # its path lies under its owner's
    QUOTA: ClassVar[str | None] = None
    OVER_QUOTA: ClassVar[str] = "over_quota"
    NOT_FOUND: ClassVar[str] = "not_found"
    DUPLICATE: ClassVar[tuple[int, str]] = (400, "validation_unique_failed")
    ID_PREFIX: ClassVar[str] = "r006"

    def __init__(
        self, call: Call, spec: BodyT, owner: Resource[Any] | None, name: str | None = None
    ) -> None:
        """Not yet part of the cloud: a handler checks everything, then calls `enter`."""
        world = self.world = call.world
        super().__init__(
            type=self.TYPE,
            id=f"{self.ID_PREFIX}-{world.uuid()}",
            name=name or getattr(spec, "name", None) or f"unnamed-{world.hex(8)}",
            parent=owner.id if owner else "",
            account=call.identity.account,
        )
        self.spec = spec
        self.owner = owner
        self.state = "pending"
        self.revision = 1
        self.created_at = world.timestamp()
        self.serial = next(world.service(Region).serials)
        self.listed_at = world.now
        self._children: dict[type, dict[str, Any]] = {}

    def document(self) -> Object:
        raise NotImplementedError

    @property
    def subject(self) -> str:
        """What a fault's `contains` is looked for in."""
        return f"{self.type} {self.name} {self.id}"

    @property
    def href(self) -> str:
        base = self.owner.href if self.NESTED and self.owner else f"{self.world.base_url}/v1"
        return f"{base}/{self.COLLECTION}/{self.id}"

    @property
    def crn(self) -> str:
        return crn(self.account, self.type.replace("_", "-"), self.id)

    def reference(self) -> Object:
        return {
            "crn": self.crn,
            "href": self.href,
            "id": self.id,
            "name": self.name,
            "resource_type": self.type,
        }

    def common(self) -> Object:
        """The fields that every top-level resource has."""
        given = getattr(self.spec, "resource_group", None)
        group = given.id if given else DEFAULT_RESOURCE_GROUP
        href = f"{self.world.base_url}/v2/resource_groups/{group}"
        return self.reference() | {
            "created_at": self.created_at,
            "resource_group": {"href": href, "id": group, "name": "default"},
        }

    def zone_reference(self, zone: str) -> Object:
        return {"href": f"{self.world.base_url}/v1/regions/{zone[:-2]}/zones/{zone}", "name": zone}

    def children(self, kind: type[R]) -> list[R]:
        return list(self._children.get(kind, {}).values())

    def shown(self, kind: type[R]) -> list[R]:
        return [child for child in self.children(kind) if child.is_listed()]

    def is_listed(self) -> bool:
        return self.listed_at <= self.world.now and self.world.visible(self)

    def descendants(self) -> list[Resource[Any]]:
        children = [child for group in self._children.values() for child in group.values()]
        return [each for child in children for each in (child, *child.descendants())]

    def siblings(self: R) -> list[R]:
        kind = type(self)
        peers = self.owner.children(kind) if self.owner else in_account(self, kind)
        return [peer for peer in peers if peer is not self]

    def check_name(self, name: str) -> None:
        """A resource that is being deleted, or is not visible yet, holds its name too."""
        if any(peer.name == name for peer in self.siblings()):
            target = {"name": "name", "type": "field", "value": name}
            raise ApiError(*self.DUPLICATE, f"Provided name ({name}) is not unique.", target=target)

    def check_room(self) -> None:
        self.check_name(self.name)
        if self.QUOTA and len(self.siblings()) >= (limit := self.world.quotas[self.QUOTA]):
            raise ApiError(400, self.OVER_QUOTA, f"The quota is {limit} {self.COLLECTION}.")

    def join_owner(self) -> None:
        """Inline children join before `enter`, so that their names are checked together."""
        if self.owner:
            self.owner._children.setdefault(type(self), {})[self.id] = self

    def enter(self, call: Call | None) -> None:
        """Add it to the cloud. `call` is None for a default object, which records no effect."""
        world = self.world
        self.join_owner()
        region = world.service(Region)
        region.issued_ids.add(self.id)
        if not self.NESTED:
            region.top_level.setdefault((self.account, type(self)), {})[self.id] = self
        world.add(self)
        if call:
            call.effect("create", self)
            if lag := world.faults.take("vpc_list_lags", self.subject):
                self.listed_at = world.now + world.scaled(lag.seconds_or(30))

    def enter_ready(self, call: Call | None) -> None:
        self.enter(call)
        self.become("available")

    def enter_pending(self, call: Call, duration: str) -> None:
        self.enter(call)
        outcome = self.outcome("available")
        self.world.after(duration, lambda: self.state == "pending" and self.become(outcome))

    def outcome(self, success: str) -> str:
        return "failed" if self.world.faults.take("vpc_resource_fails", self.subject) else success

    def become(self, state: str) -> None:
        self.state = state
        self.revision += 1
        self.world.set_usable(self, state in ("available", "active"))

    def update(self, call: Call, spec: BodyT, name: str = "") -> None:
        name = name or str(getattr(spec, "name", None) or self.name)
        self.check_name(name)
        if spec != self.spec:
            self.spec, self.name = spec, name
            self.revision += 1
            call.effect("update", self)

    def delete(self, call: Call, duration: str | None = None) -> None:
        if self.state == "deleting":
            return
        call.effect("delete", self)
        self.become("deleting")
        if duration:
            self.world.after(duration, self.vanish)
        else:
            self.vanish()

    def vanish(self) -> None:
        top_level = self.world.service(Region).top_level
        for each in (self, *self.descendants()):
            top_level.get((self.account, type(each)), {}).pop(each.id, None)
            self.world.remove(each)
        if self.owner:
            self.owner._children[type(self)].pop(self.id, None)

    def require_available(self) -> None:
        if self.state != "available":
            raise ApiError(409, "invalid_state", f"The {self.type} {self.id} is {self.state}.")


def crn(account: str, kind: str, id: str, location: str = REGION) -> str:
    return f"crn:v1:bluemix:public:is:{location}:a/{account}::{kind}:{id}"


def in_account(asker: Call | Resource[Any], kind: type[R]) -> list[R]:
    account = asker.identity.account if isinstance(asker, Call) else asker.account
    return list(asker.world.service(Region).top_level.get((account, kind), {}).values())


def find(call: Call, kind: type[R], id: str | None = None) -> R:
    """By `id`, or else by the path, in which each placeholder is named for its type."""
    wanted = call.params[kind.TYPE] if id is None else id
    thing = call.world.things.get(wanted)
    if isinstance(thing, kind) and thing.account == call.identity.account:
        owner = thing.owner if kind.NESTED and id is None else None
        on_path = owner is None or find(call, type(owner)) is owner
        if on_path and (call.route.write or call.world.visible(thing)):
            return thing
    raise ApiError(404, kind.NOT_FOUND, f"The {kind.TYPE} with ID '{wanted}' cannot be found.")


def in_use(code: str, resource: Resource[Any], users: list[Any]) -> None:
    """Refuse a delete while any of `users` remain."""
    if users:
        names = ", ".join(f"{user.type} {user.name} ({user.id})" for user in users)
        raise ApiError(409, code, f"The {resource.type} {resource.id} is in use by {names}.")
