"""Routes for Ingress ALBs."""

from typing import Any

from ...http.routing import Call
from ...messages import ApiError, Response, reply
from .. import ingress
from ..model import CLASSIC, VPC, Alb, Cluster
from . import views
from .protocol import (
    api,
    argument,
    bad_request,
    body,
    find_cluster,
    in_scope,
    is_v1,
    require_provider,
)


def _provider(call: Call) -> str:
    return CLASSIC if is_v1(call) else VPC


def _cluster_with_albs(call: Call) -> Cluster:
    cluster = find_cluster(call, _provider(call))
    if cluster.version.openshift:
        raise bad_request("This operation is not supported for your cluster's version.")
    return cluster


def _find_alb(call: Call) -> Alb:
    alb = call.world.things.get(argument(call, "albID"))
    region = call.request.headers.get("x-region")
    if not (
        isinstance(alb, Alb)
        and in_scope(call, alb.cluster)
        and call.world.visible(alb)
        and region in (None, alb.cluster.region)
    ):
        raise ApiError(404, "E0404", "The specified ALB could not be found.", type="General")
    require_provider(alb.cluster, _provider(call))
    return alb


def _view(call: Call, alb: Alb) -> dict[str, Any]:
    enabled = alb.usable
    health = "warning" if call.world.faults.take("alb_warning", alb.id) else "healthy"
    shared = {
        "albID": alb.id,
        "albType": alb.alb_type,
        "name": "",
        "zone": alb.zone,
        "enable": enabled,
        "state": alb.state,
        "status": health if enabled else "disabled" if alb.cluster.provider == CLASSIC else "",
        "numOfInstances": "2" if enabled else "",
        "disableDeployment": False,
        "resize": False,
        "albBuild": "",
    }
    if alb.cluster.provider == CLASSIC:
        address = (alb.ip or "192.0.2.200") if enabled else ""
        return shared | {"clusterID": alb.parent, "albip": address, "vlanID": alb.vlan}
    hostname = f"{alb.id}.lb.example" if enabled else ""
    return shared | {"cluster": alb.parent, "loadBalancerHostname": hostname}


@api.route("GET", "/v1/alb/clusters/{cluster}", "list_albs")
@api.route("GET", "/v2/alb/getClusterAlbs", "list_albs")
def list_albs(call: Call) -> Response:
    cluster = _cluster_with_albs(call)
    prefix, names = "ingress" if is_v1(call) else "publicIngress", views.ingress(cluster)
    return reply(
        200,
        {
            "id": cluster.id,
            f"{prefix}Hostname": names["hostname"],
            f"{prefix}SecretName": names["secretName"],
            "alb": [_view(call, alb) for alb in cluster.albs.values() if call.world.visible(alb)]
            or None,
        },
    )


@api.route("GET", "/v1/alb/albs/{albID}", "get_alb")
@api.route("GET", "/v2/alb/getAlb", "get_alb")
def get_alb(call: Call) -> Response:
    return reply(200, _view(call, _find_alb(call)))


def _switch(call: Call, alb: Alb, on: bool) -> None:
    def done() -> None:
        alb.state = "enabled" if on else "disabled"
        call.world.set_usable(alb, on)

    if alb.wanted != on:
        alb.wanted, alb.state = on, "enabling" if on else "disabling"
        alb.then(call.world, "iks.alb_change", done)
        call.effect("enable" if on else "disable", alb)


@api.route("POST", "/v1/alb/albs", "enable_alb")
@api.route("POST", "/v2/alb/vpc/enableAlb", "enable_alb")
def enable_alb(call: Call) -> Response:
    alb, fields = _find_alb(call), body(call)
    if not fields.get("enable", False):
        raise bad_request("The field 'enable' must be true.")
    alb.ip = fields.get("albip", "") or alb.ip
    _switch(call, alb, True)
    return reply(201, _view(call, alb)) if is_v1(call) else Response(201)


@api.route("DELETE", "/v1/alb/albs/{albID}", "disable_alb")
@api.route("POST", "/v2/alb/vpc/disableAlb", "disable_alb")
def disable_alb(call: Call) -> Response:
    _switch(call, _find_alb(call), False)
    return Response(204)


@api.route("POST", "/v1/alb/clusters/{cluster}/zone/{zone}", "create_alb")
@api.route("POST", "/v2/alb/vpc/createAlb", "create_alb")
def create_alb(call: Call) -> Response:
    cluster, fields, zone = _cluster_with_albs(call), body(call), argument(call, "zone")
    alb_type, vlan = fields.text("type"), fields.get("vlanID", "")
    if alb_type not in ("public", "private") or not cluster.zone_use[zone]:
        raise bad_request("An ALB is public or private, in one of the cluster's zones.")
    enabled = fields.get("enableByDefault", False)
    alb = ingress.add_alb(call.world, cluster, alb_type, zone, vlan, enabled)
    call.effect("create", alb)
    return reply(201, {"alb": alb.id, "cluster": cluster.id})


@api.route("GET", "/v2/alb/getStatus", "get_ingress_status")
def get_status(call: Call) -> Response:
    cluster = find_cluster(call)
    health = views.ingress(cluster)
    albs = [{"component": a.id, "status": "healthy"} for a in cluster.albs.values() if a.usable]
    return reply(
        200,
        {
            "cluster": cluster.id,
            "status": health["status"],
            "message": health["message"],
            "albStatus": albs or None,
            "secretStatus": None,
        },
    )
