"""Routes that hand out a cluster's credentials."""

import io
import json
import zipfile
from typing import Any

from ...http.routing import Call
from ...messages import ApiError, Response, reply, text
from ..model import CLASSIC, VPC
from .protocol import api, bad_request, body, find_cluster, is_v1
from .views import master_url


def _kubeconfig(call: Call) -> dict[str, Any]:
    world, cluster = call.world, find_cluster(call, CLASSIC if is_v1(call) else None)
    if cluster.master_ready and cluster.kubeconfig_from is None:
        # The delay starts at the first request, so that even a client that asks late meets it.
        cluster.kubeconfig_from = world.now + world.scaled("iks.kubeconfig")
    available = cluster.kubeconfig_from
    if available is None or world.now < available - world.scaled("iks.kubeconfig") / 2:
        raise ApiError(404, "E0404", "The cluster has no configuration yet.", type="General")
    if world.now < available:
        raise ApiError(503, "E0004", "The configuration is not ready. Try again.", type="General")
    endpoint = body(call).get("endpointType", "") if call.request.method == "POST" else ""
    has = {"": True, "private": cluster.private_endpoint, "vpe": cluster.provider == VPC}
    if not has.get(endpoint):
        raise bad_request(f"The cluster has no endpoint of the type '{endpoint}'.")
    name = f"{cluster.name}/{cluster.id}"
    return cluster.kubeconfig or {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": {"server": master_url(world, cluster, endpoint)}}],
        "users": [{"name": "admin", "user": {"token": cluster.token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "admin"}}],
    }


def _download(call: Call, layout: str, member: str = "kube-config.yaml") -> Response:
    """JSON is YAML too, so one spelling serves every format."""
    content = json.dumps(_kubeconfig(call))
    if layout in ("json", "yaml"):
        return text(200, content, f"application/{layout}")
    if layout != "zip":
        raise bad_request("The format must be 'json', 'yaml' or 'zip'.")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr(zipfile.ZipInfo(member), content)
    return Response(200, {"Content-Type": "application/zip"}, archive.getvalue())


@api.route("GET", "/v2/getKubeconfig", "get_kubeconfig")
def get_kubeconfig(call: Call) -> Response:
    return _download(call, call.query.get("format", "json"))


@api.route("POST", "/v2/applyRBACAndGetKubeconfig", "get_kubeconfig", write=False)
def apply_rbac_and_get_kubeconfig(call: Call) -> Response:
    return _download(call, body(call).get("format", "json"))


@api.route("GET", "/v1/clusters/{cluster}/config", "get_kubeconfig")
@api.route("GET", "/v1/clusters/{cluster}/config/admin", "get_kubeconfig")
def get_classic_kubeconfig(call: Call) -> Response:
    return _download(call, "zip", "kubeConfig/kube-config.yml")


@api.route("GET", "/v2/getCACert", "get_ca_certificate")
def get_ca_certificate(call: Call) -> Response:
    """Its API servers speak plain HTTP, so only a kubeconfig that a test has set has one."""
    entries = (find_cluster(call).kubeconfig or {}).get("clusters") or [{"cluster": {}}]
    return reply(200, {"caCert": entries[0]["cluster"].get("certificate-authority-data", "")})


@api.route("GET", "/v2/getRBACStatus", "get_rbac_status")
def get_rbac_status(call: Call) -> Response:
    return reply(200, {"synchronized": find_cluster(call).master_ready, "error": False})
