"""The shared endpoint gateway that a VPC's first cluster makes, and that outlives its last."""

from ..http.routing import Call
from ..iks.model import CLUSTER_ARRIVALS
from ..messages import Response
from . import bodies
from .bodies import Object
from .model import find
from .network_model import InVpc, Vpc
from .protocol import api
from .reads import serve_reads


class EndpointGateway(InVpc[bodies.ById]):
    TYPE = "endpoint_gateway"
    COLLECTION = "endpoint_gateways"

    def document(self) -> Object:
        state = "stable" if self.usable else self.state
        return self.common() | {"lifecycle_state": state, "vpc": self.vpc.reference()}


serve_reads(EndpointGateway, "/endpoint_gateways", filters=("vpc.id",))


@api.route("DELETE", "/endpoint_gateways/{endpoint_gateway}", "delete_endpoint_gateway")
def delete_endpoint_gateway(call: Call) -> Response:
    find(call, EndpointGateway).delete(call, "vpc.gateway_delete")
    return Response(202)


def _share_one(call: Call, vpc_id: str) -> None:
    vpc = call.world.things.get(vpc_id)
    if not isinstance(vpc, Vpc) or vpc.children(EndpointGateway):
        return
    if call.world.faults.take("endpoint_gateways_stay", vpc.subject):
        gateway = EndpointGateway(call, bodies.ById(id=vpc_id), vpc)
        gateway.name = f"iks-registry-{vpc_id}"
        gateway.enter_ready(None)


CLUSTER_ARRIVALS.append(_share_one)
