"""Security group targets. The path names a group, but the load balancer's lock applies."""

from ..http.routing import Call
from ..messages import ApiError, Response
from .balancer_model import Balancer
from .model import find
from .network_model import Group, Target
from .protocol import api, bad_field
from .reads import answer, serve_reads

TARGETS = "/security_groups/{security_group}/targets"
TARGET = f"{TARGETS}/{{load_balancer}}"

serve_reads(Target, TARGETS, under=Group, by_id=False)


@api.route("GET", TARGET, "get_security_group_target")
def get_target(call: Call) -> Response:
    return answer(call, 200, _binding(call))


@api.route("PUT", TARGET, "create_security_group_target")
def attach(call: Call) -> Response:
    balancer = find(call, Balancer)
    group = group_for(call, balancer, call.params["security_group"])
    _require_idle(balancer)
    bindings = balancer.bindings()
    binding = next((each for each in bindings if each.group is group), None)
    if binding is None:
        check_group_count(call, len(bindings) + 1)
        binding = Target(call, group, balancer)
        balancer.change(call, creates=[binding])
    return answer(call, 201, binding)


@api.route("DELETE", TARGET, "delete_security_group_target")
def detach(call: Call) -> Response:
    """The binding stays listed until the load balancer's cycle ends."""
    binding = _binding(call)
    balancer = find(call, Balancer)
    _require_idle(balancer)
    if len(balancer.bindings()) == 1:
        message = f"{binding.group.id} is the last security group of {balancer.id}."
        raise ApiError(409, "security_group_last_security_group_is_default", message)
    balancer.change(call, deletes=[binding])
    return Response(204)


def group_for(call: Call, balancer: Balancer, id: str) -> Group:
    group = find(call, Group, id)
    if group.vpc is not balancer.vpc:
        raise bad_field("bad_request", "security_groups", f"{id} is in another VPC.")
    return group


def check_group_count(call: Call, count: int) -> None:
    if count > (limit := call.world.quotas["vpc.groups_per_target"]):
        raise ApiError(400, "over_quota", f"A target takes at most {limit} security groups.")


def _binding(call: Call) -> Target:
    return find(call, Target, f"{find(call, Group).id}/{call.params['load_balancer']}")


def _require_idle(balancer: Balancer) -> None:
    try:
        balancer.require_idle()
    except ApiError as error:
        error.message = f"Error from LBaaS: {error.message}"
        raise
