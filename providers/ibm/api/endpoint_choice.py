"""Fetches a cluster's admin kubeconfig for the endpoint that the worker can reach."""

from dataclasses import replace
from typing import Any

from ....sdk.bodies import dig
from ....transport.calls import Answer, Call, Outcome, refusal
from ....transport.sending import Sender
from .services import IKS

_ADDRESSES = {
    "private": "serviceEndpoints.privateServiceEndpointURL",
    "vpe": "virtualPrivateEndpointURL",
}
# A cluster's private service endpoint cannot be reached from these regions.
_VPE_ONLY = ("ca-mon", "in-che", "in-mum")


def fetch_kubeconfig(sender: Sender, cluster_id: str, region: str) -> Answer:
    """The service's answer, whatever it was."""

    def get(route: str, **query: str) -> Answer:
        return sender.read(Call(IKS, "GET", route, {"cluster": cluster_id, **query}), region)

    def usual() -> Answer:
        return get("/v2/getKubeconfig", admin="true", format="json")

    settings = sender.settings
    endpoint = settings.kubernetes_endpoint
    if endpoint == "default" or not (endpoint or settings.visibility == "private"):
        return usual()
    if (cluster := get("/v2/getCluster")).outcome is not Outcome.ACCEPTED:
        return cluster
    if not (endpoint := endpoint or _nearest(cluster.body)):
        return usual()

    # Only this call takes an endpoint. It also copies IAM's roles into the cluster's RBAC.
    body = {"cluster": cluster_id, "admin": True, "format": "json", "endpointType": endpoint}
    asking = Call(IKS, "POST", "/v2/applyRBACAndGetKubeconfig", body=body)
    asked = None if settings.read_only else sender.read(asking, region)
    if asked and asked.outcome is Outcome.ACCEPTED and asked.is_json:
        return asked
    if (answer := usual()).outcome is not Outcome.ACCEPTED:
        return answer
    if not (server := endpoint in _ADDRESSES and dig(cluster.body, _ADDRESSES[endpoint])):
        why = f": {asked}" if asked else ""
        message = f"the cluster gives no address for its {endpoint} endpoint{why}"
        raise refusal(asking, "no endpoint", message, "Change MOORAGE_KUBERNETES_ENDPOINT.")
    # OpenShift's usual kubeconfig names no authority, and its private host is not publicly trusted.
    entries = [dig(entry, "cluster") or {} for entry in dig(answer.body, "clusters") or ()]
    moved = {"server": server}
    lacks_authority = not all(entry.get("certificate-authority-data") for entry in entries)
    if lacks_authority and (authority := dig(get("/v2/getCACert").body, "caCert")):
        moved["certificate-authority-data"] = authority
    clusters = [
        {**entry, "cluster": {**(dig(entry, "cluster") or {}), **moved}}
        for entry in dig(answer.body, "clusters") or ()
    ]
    return replace(answer, body={**answer.body, "clusters": clusters})


def _nearest(cluster: Any) -> str:
    """For private visibility. Empty if the cluster has only a public endpoint."""
    order = ("vpe", "private") if dig(cluster, "region") in _VPE_ONLY else ("private", "vpe")
    return next((endpoint for endpoint in order if dig(cluster, _ADDRESSES[endpoint])), "")
