"""What a cluster says about being upgraded: deprecated APIs in use, and OpenShift's operators."""

from ..http.routing import Call
from ..iks.model import Cluster
from ..messages import Response, reply, text
from .access import admit
from .protocol import Object, api, no_such_path

_CONFIG = "/apis/config.openshift.io/v1"


def _removed_api(call: Call, cluster: Cluster) -> str | None:
    """The release that removes the one deprecated API which a client can be calling."""
    if not (fault := call.world.faults.take("removed_api_in_use", cluster.name)):
        return None
    minor = cluster.version.minor + (13 if cluster.version.openshift else 0)
    return fault.state or f"1.{minor + 1}"


def _openshift(call: Call) -> Cluster:
    if not (cluster := admit(call).cluster).version.openshift:
        raise no_such_path()
    return cluster


def _object(group: str, kind: str, name: str, status: Object) -> Object:
    head = {"apiVersion": f"{group}.openshift.io/v1", "kind": kind}
    return head | {"metadata": {"name": name, "uid": f"{kind}-{name}"}, "status": status}


def _conditions(**holding: tuple[bool, str]) -> Object:
    entries = holding.items()
    return {"conditions": [{"type": t, "status": str(s), "message": m} for t, (s, m) in entries]}


@api.route("GET", "/metrics", "metrics")
def metrics(call: Call) -> Response:
    lines = ['apiserver_request_total{code="200",resource="pods",verb="LIST"} 1']
    if release := _removed_api(call, admit(call).cluster):
        lines.append(
            'apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",'
            f'removed_release="{release}",resource="flowschemas",subresource="",'
            'version="v1beta3"} 1'
        )
    return text(200, "\n".join(lines) + "\n")


@api.route("GET", "/apis/apiserver.openshift.io/v1/apirequestcounts", "request_counts")
def request_counts(call: Call) -> Response:
    counts: dict[str, Object] = {"pods.v1": {"requestCount": 900}}
    if release := _removed_api(call, _openshift(call)):
        status = {"requestCount": 12, "removedInRelease": release}
        counts["flowschemas.v1beta3.flowcontrol.apiserver.k8s.io"] = status
    items = [_object("apiserver", "APIRequestCount", *each) for each in counts.items()]
    return reply(200, {"kind": "APIRequestCountList", "items": items})


@api.route("GET", f"{_CONFIG}/clusterversions/version", "cluster_version")
def cluster_version(call: Call) -> Response:
    cluster = _openshift(call)
    status = _conditions(
        Progressing=(cluster.operators_lag, f"Working towards {cluster.version.master}")
    )
    if call.world.faults.take("not_upgradeable", cluster.name):
        why = "An administrator must acknowledge the removal of some APIs."
        status["conditions"] += _conditions(Upgradeable=(False, why))["conditions"]
    return reply(200, _object("config", "ClusterVersion", "version", status))


@api.route("GET", f"{_CONFIG}/clusteroperators", "cluster_operators")
def cluster_operators(call: Call) -> Response:
    cluster, items = _openshift(call), []
    for name in ("console", "dns", "ingress"):
        degraded = bool(call.world.faults.take("operator_degraded", f"{cluster.name}/{name}"))
        status = _conditions(Available=(True, ""), Degraded=(degraded, ""))
        items.append(_object("config", "ClusterOperator", name, status))
    return reply(200, {"kind": "ClusterOperatorList", "items": items})
