"""For `--wait-for-albs`: the fields on which the provider ends its wait for a classic cluster."""

from typing import TYPE_CHECKING, Any

from ..iks.reads.albs import list_albs
from ..iks.reads.clusters import cluster_with_id

if TYPE_CHECKING:
    from ....transport.session import Cloud

LONGEST_WAIT_SECONDS = 45 * 60


def not_ready(body: Any) -> Any | None:
    """A cluster, or a list of workers, that says "not yet". None if it says so already."""
    if isinstance(body, dict) and body.get("masterStatus") == "Ready":
        return body | {"masterStatus": "Waiting for ALBs"}
    if isinstance(body, list) and any(map(_is_normal_worker, body)):
        return [each | {"state": "deploying"} if _is_normal_worker(each) else each for each in body]
    return None


def exist(cloud: "Cloud", cluster_id: str) -> bool:
    cluster = cluster_with_id(cloud, cluster_id)
    return bool(cluster and list_albs(cloud, cluster))


def _is_normal_worker(entry: Any) -> bool:
    return isinstance(entry, dict) and "kubeVersion" in entry and entry.get("state") == "normal"
