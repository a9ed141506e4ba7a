"""What an OpenShift cluster itself says about being updated."""

from dataclasses import dataclass

from ....kubernetes.api.server import ApiServer, condition

OPERATORS = "/apis/config.openshift.io/v1/clusteroperators"
_VERSION = "/apis/config.openshift.io/v1/clusterversions/version"
_LONGEST = 300


@dataclass(frozen=True)
class ClusterVersion:
    """Each field is the cluster's own reason, or empty if that is not so."""

    progressing: str
    not_upgradeable: str
    cure = "Do as it says first. `oc get clusterversion version -o yaml` has the whole text."

    @property
    def objection(self) -> str:
        return (
            "OpenShift's Upgradeable condition is False, so IBM would cancel an update of the "
            f"master: {self.not_upgradeable}."
        )


def cluster_version(api: ApiServer) -> ClusterVersion | None:
    if (body := api.get(_VERSION)) is None:
        return None

    def reason(name: str, status: str) -> str:
        if (found := condition(body, name)).get("status") != status:
            return ""
        words = str(found.get("message") or found.get("reason") or "it gives no reason").split()
        return " ".join(words)[:_LONGEST].rstrip(".")

    return ClusterVersion(reason("Progressing", "True"), reason("Upgradeable", "False"))
