"""Writes to subnets and public gateways."""

from ipaddress import IPv4Network

from ..http.routing import Call
from ..iks.model import SUBNET_CHECKS, SUBNET_SIZES, Clusters
from ..messages import ApiError, Response
from ..world import World
from . import bodies
from .balancer_model import Balancer
from .model import Region, find, in_account, in_use
from .network_model import Gateway, Prefix, Subnet, Vpc
from .networks import check_size
from .protocol import api, bad_field
from .reads import answer, serve_reads

GATEWAY = "/public_gateways/{public_gateway}"
SUBNET = "/subnets/{subnet}"
SUBNET_GATEWAY = f"{SUBNET}/public_gateway"

serve_reads(Gateway, "/public_gateways", filters=("resource_group.id",))
serve_reads(
    Subnet,
    "/subnets",
    filters=(
        "resource_group.id",
        "zone.name",
        "vpc.id",
        "vpc.crn",
        "vpc.name",
        "routing_table.id",
        "routing_table.name",
    ),
)


def _can_hold_workers(world: World, vpc_id: str, subnet_id: str, zone: str) -> bool:
    """Ids that the simulator never issued are accepted, as those of a network made elsewhere."""
    if world.service(Region).issued_ids.isdisjoint((vpc_id, subnet_id)):
        return True
    subnet = world.things.get(subnet_id)
    return (
        isinstance(subnet, Subnet)
        and subnet.usable
        and (subnet.parent, subnet.zone) == (vpc_id, zone)
    )


def _sizes(call: Call, vpc_id: str, zone: str) -> dict[str, int]:
    subnets = in_account(call, Subnet)
    return {each.id: each.room for each in subnets if (each.parent, each.zone) == (vpc_id, zone)}


SUBNET_CHECKS.append(_can_hold_workers)
SUBNET_SIZES.append(_sizes)


@api.route("POST", "/public_gateways", "create_public_gateway")
def create_gateway(call: Call) -> Response:
    spec = bodies.parse(bodies.Gateway, call.json())
    gateway = Gateway(call, spec, find(call, Vpc, spec.vpc.id))
    gateway.vpc.require_available()
    if any(other.spec.zone == spec.zone for other in gateway.siblings()):
        raise ApiError(400, "gateway_too_many", f"Zone {spec.zone.name} already has a gateway.")
    gateway.check_room()
    gateway.enter_pending(call, "vpc.gateway_create")
    return answer(call, 201, gateway)


@api.route("PATCH", GATEWAY, "update_public_gateway")
def update_gateway(call: Call) -> Response:
    gateway = find(call, Gateway)
    gateway.update(call, bodies.patched(call, gateway.spec, ("name",)))
    return answer(call, 200, gateway)


@api.route("DELETE", GATEWAY, "delete_public_gateway")
def delete_gateway(call: Call) -> Response:
    gateway = find(call, Gateway)
    attached = [subnet for subnet in gateway.vpc.children(Subnet) if subnet.gateway is gateway]
    in_use("public_gateway_in_use", gateway, attached)
    gateway.delete(call, "vpc.gateway_delete")
    return Response(204)


@api.route("POST", "/subnets", "create_subnet")
def create_subnet(call: Call) -> Response:
    spec = bodies.parse(bodies.Subnet, call.json())
    subnet = Subnet(call, spec, find(call, Vpc, spec.vpc.id))
    subnet.vpc.require_available()
    subnet.check_room()
    block, count = spec.ipv4_cidr_block, spec.total_ipv4_address_count
    if block and not count:
        subnet.network, subnet.zone = _place_block(subnet, IPv4Network(block))
    elif count and spec.zone and not block:
        subnet.network, subnet.zone = _allocate(subnet, count, spec.zone), spec.zone.name
    else:
        message = "Give ipv4_cidr_block, or total_ipv4_address_count with a zone."
        raise bad_field("validation_required_field", "ipv4_cidr_block", message)
    _check_gateway(call, subnet, spec.public_gateway)
    subnet.enter_pending(call, "vpc.subnet_create")
    return answer(call, 201, subnet)


def _place_block(subnet: Subnet, block: IPv4Network) -> tuple[IPv4Network, str]:
    check_size(block, "ipv4_cidr_block")
    for other in subnet.siblings():
        if other.network.overlaps(block):
            raise ApiError(409, "subnet_conflict", f"{block} overlaps subnet {other.name}.")
    for prefix in subnet.vpc.children(Prefix):
        if block.subnet_of(prefix.network) and subnet.spec.zone in (None, prefix.spec.zone):
            return block, prefix.spec.zone.name
    message = f"{block} is not inside an address prefix of the zone."
    raise bad_field("not_in_address_prefix", "ipv4_cidr_block", message)


def _allocate(subnet: Subnet, count: int, zone: bodies.Zone) -> IPv4Network:
    field = "total_ipv4_address_count"
    if count.bit_count() != 1:
        raise bad_field("bad_request", field, f"{count} is not a power of two.")
    for prefix in subnet.vpc.children(Prefix):
        fits = count <= prefix.network.num_addresses
        if prefix.spec.is_default and prefix.spec.zone == zone and fits:
            taken = [other.network for other in prefix.subnets()]
            for block in prefix.network.subnets(new_prefix=33 - count.bit_length()):
                if not any(map(block.overlaps, taken)):
                    return block
    message = f"No default address prefix of {zone.name} has room for {count} addresses."
    raise bad_field("not_in_address_prefix", field, message)


def _check_gateway(call: Call, subnet: Subnet, wanted: bodies.ById | None) -> None:
    if wanted is None:
        return
    gateway = find(call, Gateway, wanted.id)
    if gateway.vpc is not subnet.vpc or gateway.spec.zone.name != subnet.zone:
        message = "The gateway must be in the subnet's VPC and zone."
        raise bad_field("bad_request", "public_gateway", message)
    gateway.require_available()


@api.route("PATCH", SUBNET, "update_subnet")
def update_subnet(call: Call) -> Response:
    subnet = find(call, Subnet)
    changeable = ("name", "public_gateway", "network_acl", "routing_table")
    spec = bodies.patched(call, subnet.spec, changeable)
    _check_gateway(call, subnet, spec.public_gateway)
    subnet.update(call, spec)
    return answer(call, 200, subnet)


def _attached_gateway(call: Call) -> Gateway:
    if gateway := find(call, Subnet).gateway:
        return gateway
    raise ApiError(404, "not_found", "The subnet has no public gateway.")


@api.route("GET", SUBNET_GATEWAY, "get_subnet_gateway")
def get_subnet_gateway(call: Call) -> Response:
    return answer(call, 200, _attached_gateway(call))


@api.route("PUT", SUBNET_GATEWAY, "attach_subnet_gateway")
def attach_gateway(call: Call) -> Response:
    subnet = find(call, Subnet)
    wanted = bodies.parse(bodies.ById, call.json())
    _check_gateway(call, subnet, wanted)
    subnet.update(call, subnet.spec.model_copy(update={"public_gateway": wanted}))
    return answer(call, 201, _attached_gateway(call))


@api.route("DELETE", SUBNET_GATEWAY, "detach_subnet_gateway")
def detach_gateway(call: Call) -> Response:
    _attached_gateway(call)
    subnet = find(call, Subnet)
    subnet.update(call, subnet.spec.model_copy(update={"public_gateway": None}))
    return Response(204)


@api.route("DELETE", SUBNET, "delete_subnet")
def delete_subnet(call: Call) -> Response:
    subnet = find(call, Subnet)
    clusters = list(call.world.service(Clusters).using(subnet.id))
    in_use("subnet_in_use_iks_worker_node_exists", subnet, clusters)
    balancers = [each for each in subnet.vpc.children(Balancer) if subnet in each.subnets]
    in_use("subnet_not_empty_loadbalancer_exists", subnet, balancers)
    if call.world.now < subnet.draining_until:
        message = f"The subnet {subnet.id} still has network interfaces."
        raise ApiError(409, "subnet_in_use_network_interface_exists", message)
    subnet.delete(call, "vpc.subnet_delete")
    return Response(204)
