"""What tells one cluster from another, by whichever address and as whichever user it is reached."""

from ....digests import digest
from ....sdk.bodies import at
from ....transport.calls import Answer, unproven

# Kubernetes has no id for a cluster. This namespace cannot be deleted, so its uid serves as one.
KUBE_SYSTEM = "/api/v1/namespaces/kube-system"
_BY_ADDRESS = "server-"


def identity_in(answer: Answer) -> str:
    if not isinstance(uid := at(answer.body, "metadata", "uid"), str) or not uid:
        raise unproven(answer, "this is not how a Kubernetes API server answers")
    return uid


def by_address(server: str) -> str:
    """In place of an identity, for a user who may not read kube-system."""
    return _BY_ADDRESS + digest(server.lower())[:16]


def is_by_address(cluster_id: str) -> bool:
    return cluster_id.startswith(_BY_ADDRESS)
