"""Routes that change one setting of a cluster."""

from ...http.routing import Call
from ...messages import ApiError, Response
from ..model import VPC
from .protocol import api, bad_request, body, find_cluster

OUTBOUND_OPERATIONS = {"enable-outbound-protection": True, "disable-outbound-protection": False}


@api.route("POST", "/v2/enableKMS", "enable_kms")
def enable_kms(call: Call) -> Response:
    def done() -> None:
        cluster.master_state, cluster.kms_enabled = "deployed", True

    cluster, fields = find_cluster(call), body(call)
    key = fields.text("instance_id"), fields.text("crk_id")
    if cluster.master_state != "deployed" or cluster.pending_version:
        raise ApiError(400, "Ef9cc", "The master cannot be changed until it is deployed.")
    if cluster.kms != key:
        cluster.kms, cluster.master_state = key, "updating"
        cluster.then(call.world, "iks.master_refresh", done)
        call.effect("enable_kms", cluster)
    return Response(204)


@api.route("POST", "/v2/enableImageSecurity", "set_image_security")
@api.route("POST", "/v2/disableImageSecurity", "set_image_security")
def set_image_security(call: Call) -> Response:
    wanted = call.route.path.endswith("/enableImageSecurity")
    call.set(find_cluster(call), "image_security", wanted)
    return Response(204)


@api.route("POST", "/network/v2/outbound-traffic-protection", "set_outbound_protection")
def set_outbound_protection(call: Call) -> Response:
    cluster, wanted = find_cluster(call, VPC), OUTBOUND_OPERATIONS.get(body(call).text("operation"))
    if wanted is None:
        raise bad_request(f"The operation must be one of {', '.join(OUTBOUND_OPERATIONS)}.")
    call.set(cluster, "outbound_protection", wanted)
    return Response(204)
