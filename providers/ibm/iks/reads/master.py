"""A cluster as it is now, in one shape for both flavours, and the state of its master."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .....sdk.bodies import dig
from .....sdk.steps import Broken, Readiness, Ready, Waiting
from ..kinds.values import minor_version
from .calls import text
from .clusters import Cluster, cluster_body

if TYPE_CHECKING:
    from .....transport.session import Cloud

# After a failed or cancelled update, the master still serves its old version.
_SERVING = ("deployed", "update_failed", "update_cancelled")


@dataclass(frozen=True)
class LiveCluster:
    cluster: Cluster
    body: Any
    state: str
    master_state: str
    master_status: str
    master_version: str
    crn: str
    ingress_hostname: str
    kms_enabled: bool

    @property
    def minor(self) -> str:
        return minor_version(self.master_version)

    @property
    def deleting(self) -> bool:
        return self.state in ("deleting", "aborted", "deleted") or self.master_state == "deleting"

    @property
    def ca_rotation(self) -> str:
        """The status of a rotation of its certificate authority that is not complete, or ""."""
        status = text(self.body, "caCertRotationStatus.status").rstrip(".")
        return "" if "rotation complete" in status.lower() else status

    @property
    def outbound_protection(self) -> bool | None:
        """None if it does not say, or is from before secure-by-default networking."""
        if text(self.body, "secureByDefault").lower() == "disabled":
            return None
        said = text(self.body, "outboundTrafficProtection").lower()
        return {"enabled": True, "disabled": False}.get(said)

    def endpoint(self, name: str) -> Any:
        """One of the four service endpoint fields, which only the v2 shape nests."""
        return dig(self.body, f"serviceEndpoints.{name}", name)

    def master_progress(self) -> Readiness:
        name = self.cluster.name
        if self.deleting:
            return Broken(f"cluster {name} is being deleted. Cancel this run and plan again")
        for state in (self.state, self.master_state):
            if state in ("deploy_failed", "create_failed", "delete_failed"):
                return Broken(
                    f"cluster {name} ({self.cluster.id}) is {state}: "
                    f"{self.master_status.rstrip('.') or 'the cloud gives no reason'}. Ask IBM "
                    "Cloud support to repair it and resume, or apply with --replace"
                )
        status_ready = not self.master_state and self.master_status.lower() == "ready"
        if self.master_state in _SERVING or status_ready:
            return Ready("master ready")
        return Waiting(f"the master is {self.master_state or self.state or 'not there yet'}")


def read_cluster(cloud: "Cloud", name_or_id: str, vpc: bool) -> LiveCluster | None:
    """None only when it is certainly absent."""
    if (body := cluster_body(cloud, name_or_id, vpc)) is None:
        return None
    vpc = vpc and text(body, "provider").lower() != "classic"
    return LiveCluster(
        cluster=Cluster.from_body(body, cloud.region, vpc),
        body=body,
        state=text(body, "state").lower(),
        master_state=text(body, "lifecycle.masterState", "masterState").lower(),
        master_status=text(body, "lifecycle.masterStatus", "masterStatus"),
        master_version=text(body, "masterKubeVersion"),
        crn=text(body, "crn"),
        ingress_hostname=text(body, "ingress.hostname", "ingressHostname"),
        kms_enabled=bool(dig(body, "features.keyProtectEnabled", "keyProtectEnabled")),
    )


def live_cluster(cloud: "Cloud", cluster: Cluster) -> LiveCluster | Broken:
    return read_cluster(cloud, cluster.id, cluster.vpc) or Broken(
        f"cluster {cluster.name} has been deleted. Cancel this run and plan again"
    )
