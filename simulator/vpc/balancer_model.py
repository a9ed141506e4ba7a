"""Load balancers and their children as the API shows them, and the lock that they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..http.merge_patch import merged
from ..http.routing import Call
from ..messages import ApiError, Response
from . import bodies
from .bodies import Object
from .model import REGION, Region, Resource
from .network_model import Group, InVpc, Subnet, Target

DELETES_ANSWER_202 = "2022-09-13"
HTTP_CHECK = {"url_path": "/", "request": {"method": "get"}, "response": {"codes": ["200"]}}


class Balancer(InVpc[bodies.Balancer]):
    """One change at a time. `state` is the truth; a read may lag behind it."""

    TYPE = "load_balancer"
    COLLECTION = "load_balancers"
    NOT_FOUND = "load_balancer_not_found"
    DUPLICATE = (409, "load_balancer_duplicate_name")

    subnets: list[Subnet]
    reads_active_until = float("-inf")

    @property
    def family(self) -> str:
        profile = self.spec.profile
        return "network" if profile and profile.name.startswith("network") else "application"

    def bindings(self) -> list[Target]:
        targets = (each for group in self.vpc.children(Group) for each in group.children(Target))
        return [binding for binding in targets if binding.target is self]

    def require_idle(self, deleting: bool = False) -> None:
        world = self.world
        if self.state == "active" and (fault := world.faults.take("lb_maintenance", self.subject)):
            self.maintain(fault.seconds_or(120))
        if self.state == "active" or (deleting and self.state == "failed"):
            return
        world.service(Region).conflicts[self.id] += 1
        verb = "deleted" if deleting else "updated"
        message = (
            f"The load balancer with ID '{self.id}' cannot be {verb} "
            f"because its status is '{self.state.upper()}'."
        )
        if deleting:
            raise ApiError(409, "load_balancer_delete_conflict", message)
        target = {"name": "id", "type": "parameter", "value": self.id}
        raise ApiError(409, "load_balancer_update_conflict", message, target=target)

    def maintain(self, seconds: float) -> None:
        self._hold("maintenance_pending", seconds, lambda: None)

    def cycle(self, state: str, duration: str, finish: Callable[[], object]) -> None:
        """Stay in `state` for `duration`, refusing other changes, and then call `finish`."""
        world = self.world
        world.service(Region).cycles[self.id] += 1
        if self.state == "active" and (lag := world.faults.take("lb_reads_active", self.subject)):
            self.reads_active_until = world.now + world.scaled(lag.seconds_or(5))
        self._hold(state, duration, finish)

    def change(
        self,
        call: Call,
        *,
        creates: Sequence[Resource[Any]] = (),
        updates: Sequence[Resource[Any]] = (),
        deletes: Sequence[Resource[Any]] = (),
    ) -> None:
        """One cycle of `update_pending`, at whose end every part of the change is done."""
        outcomes = self.begin(call, creates) | dict.fromkeys(updates, "active")

        def finish() -> None:
            for resource, state in outcomes.items():
                resource.become(state)
            for resource in deletes:
                resource.vanish()

        self.cycle("update_pending", "vpc.lb_update", finish)
        for resource in updates:
            resource.become("update_pending")
        for resource in deletes:
            call.effect("delete", resource)
            resource.become("delete_pending")

    def begin(self, call: Call, creates: Sequence[Resource[Any]]) -> dict[Resource[Any], str]:
        """Enter new resources as pending, and say how each will end."""
        outcomes = {}
        for resource in creates:
            resource.enter(call)
            resource.become("create_pending")
            has_status = not isinstance(resource, Target)
            outcomes[resource] = resource.outcome("active") if has_status else "active"
        return outcomes

    def _hold(self, state: str, duration: str | float, finish: Callable[[], object]) -> None:
        # Not `become`: a load balancer goes on serving while a child of it changes.
        self.state = state
        self.revision += 1

        def release() -> None:
            self.state = "active"
            self.revision += 1
            finish()

        self.world.after(duration, release)

    def document(self) -> Object:
        spec, application = self.spec, self.family == "application"
        profile = spec.profile.name if spec.profile else "dynamic"
        up = self.state not in ("create_pending", "failed")
        lagging = self.world.now < self.reads_active_until
        private = "private_path" if spec.is_private_path else "private"
        public_ips = [{"address": f"198.51.100.{self.serial % 254 + 1}"}]
        return self.common() | {
            "provisioning_status": "active" if lagging else self.state,
            "operating_status": "online" if up else "offline",
            "hostname": f"{self.id[5:13]}-{REGION}.lb.simulator.invalid",
            "is_public": spec.is_public,
            "is_private_path": spec.is_private_path,
            "route_mode": spec.route_mode,
            "access_mode": "public" if spec.is_public else private,
            "availability": "region" if spec.is_private_path else "subnet",
            "profile": {
                "family": self.family,
                "href": f"{self.world.base_url}/v1/load_balancer/profiles/{profile}",
                "name": profile,
            },
            "logging": spec.logging.given(),
            **({"dns": spec.dns} if spec.dns else {}),
            "subnets": [subnet.reference() for subnet in self.subnets],
            "security_groups": [b.group.reference() for b in self.bindings() if b.is_listed()],
            "pools": [pool.reference() for pool in self.shown(Pool)],
            "listeners": [listener.reference() for listener in self.shown(Listener)],
            "public_ips": public_ips if up and spec.is_public else [],
            "private_ips": [self._private_ip(subnet) for subnet in self.subnets if up],
            "attached_load_balancer_pool_members": [],
            "failsafe_policy_actions": ["fail", "forward"] if application else ["drop", "forward"],
            "advanced_health_checks_supported": application,
            "asymmetric_routing_supported": False,
            "fqdn_pool_members_supported": application,
            "instance_groups_supported": application,
            "mtls_supported": application,
            "security_groups_supported": not spec.is_private_path,
            "source_ip_session_persistence_supported": True,
            "udp_supported": not application,
        }

    def _private_ip(self, subnet: Subnet) -> Object:
        id = f"{subnet.id[:-8]}{self.id[-8:]}"
        return {
            "address": str(subnet.network[4 + self.serial % (subnet.network.num_addresses - 5)]),
            "href": f"{subnet.href}/reserved_ips/{id}",
            "id": id,
            "name": f"lb-{id[-8:]}",
            "resource_type": "subnet_reserved_ip",
        }


class Child(Resource[bodies.BodyT]):
    NESTED = True

    def reference(self) -> Object:
        return {"href": self.href, "id": self.id}

    def common(self) -> Object:
        return self.reference() | {"created_at": self.created_at, "provisioning_status": self.state}


class Pool(Child[bodies.Pool]):
    TYPE = "lb_pool"
    COLLECTION = "pools"
    QUOTA = "vpc.pools_per_lb"
    OVER_QUOTA = "pool_over_quota"
    NOT_FOUND = "pool_not_found"
    DUPLICATE = (409, "pool_duplicate_name")

    def reference(self) -> Object:
        return super().reference() | {"name": self.name}

    def listeners(self) -> list[Listener]:
        listeners = self.owner.children(Listener) if self.owner else []
        return [listener for listener in listeners if listener.pool is self]

    def document(self) -> Object:
        document = self.spec.given("members") | self.common()
        if self.spec.health_monitor.type != "tcp":
            document["health_monitor"] = merged(HTTP_CHECK, document["health_monitor"])
        failsafe = {"action": "fail", "healthy_member_threshold_count": 0}
        return document | {
            "failsafe_policy": failsafe | (self.spec.failsafe_policy or {}),
            "members": [member.reference() for member in self.shown(Member)],
        }


class Member(Child[bodies.Member]):
    TYPE = "lb_member"
    COLLECTION = "members"
    QUOTA = "vpc.members_per_pool"
    OVER_QUOTA = "member_over_quota"
    NOT_FOUND = "member_not_found"
    DUPLICATE = (409, "member_duplicate_address_and_port")

    pool: Pool
    faulted = False

    def enter(self, call: Call | None) -> None:
        super().enter(call)
        self.faulted = bool(self.world.faults.take("lb_member_faulted", self.subject))

    def health(self) -> str:
        """Nothing checks the members of a pool that no listener uses."""
        served = any(listener.state != "create_pending" for listener in self.pool.listeners())
        if not served or not self.usable or self.usable_at is None:
            return "unknown"
        if self.world.now < self.usable_at + self.world.scaled("vpc.member_health"):
            return "unknown"
        return "faulted" if self.faulted else "ok"

    def document(self) -> Object:
        weighted = self.pool.spec.algorithm == "weighted_round_robin"
        document = self.spec.given() if weighted else self.spec.given("weight")
        if id := self.spec.target.id:
            href = f"{self.world.base_url}/v1/instances/{id}"
            document["target"] = {"crn": id, "href": href, "id": id, "name": "instance"}
        return document | self.common() | {"health": self.health()}


class Listener(Child[bodies.Listener]):
    TYPE = "lb_listener"
    COLLECTION = "listeners"
    QUOTA = "vpc.listeners_per_lb"
    OVER_QUOTA = "listener_over_quota"
    NOT_FOUND = "listener_not_found"
    DUPLICATE = (409, "listener_duplicate_port")

    pool: Pool | None
    ports: range

    def document(self) -> Object:
        document = self.spec.given() | self.common()
        document |= {"port": self.ports[0], "port_min": self.ports[0], "port_max": self.ports[-1]}
        if self.pool:
            document["default_pool"] = self.pool.reference()
        if redirect := document.get("https_redirect"):
            id = redirect["listener"]["id"]
            redirect["listener"]["href"] = self.href.replace(self.id, id)
        return document


def delete_accepted(call: Call) -> Response:
    return Response(202 if call.query["version"] >= DELETES_ANSWER_202 else 204)
