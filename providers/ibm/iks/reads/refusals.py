"""What to do about the refusals that the Kubernetes Service is known to give."""

from .....transport.calls import Answer
from ...api.roles import give
from .clusters import Cluster
from .pools import Pool

_BY_CODE = {
    "E1437": (
        "A cluster must keep at least 1 worker (OpenShift: 2). "
        "Add workers in another pool or zone first, or delete the whole cluster."
    ),
    "E501e": (
        "IBM creates a classic cluster only in a region where the account has one already. "
        "Declare an ibm_container_vpc_cluster, or ask IBM Cloud support for an exception."
    ),
    "A0656": (
        "The service could not store an API key of its own for this region and resource group. "
        "Have someone who may create API keys run `ibmcloud ks api-key reset --region REGION` "
        "with that group targeted, then resume."
    ),
    "E7278": "An OpenShift cluster on VPC needs `cos_instance_crn`. Add it and apply again.",
    "P4102": "Check that each zone's `subnet_id` is a subnet of this VPC in that zone.",
}


def advise(answer: Answer) -> str:
    return _BY_CODE.get(answer.code, "")


def advise_on_capacity(answer: Answer) -> str:
    """For a write that removes nodes or changes their number."""
    if answer.status == 403:
        return (
            "An autoscaled pool refuses this whatever the key's access: if it is one, turn it "
            "off in the ConfigMap kube-system/iks-ca-configmap first. If it is not: "
            + give("Operator")
        )
    return advise(answer)


def no_successor(pool: Pool, zones: list[str]) -> str:
    return (
        f"Automatic rebalancing of pool {pool.name} is off in {', '.join(zones)}, as it is after a "
        "worker was removed. The cloud would delete a replaced worker there, and make no new one."
    )


def rebalancing(cluster: Cluster, pool: Pool) -> str:
    command = f"`moorage run rebalance-pool --cluster {cluster.id} --pool {pool.name}`"
    if pool.autoscaled:
        return f"Turn its autoscaling off in kube-system/iks-ca-configmap, then run {command}."
    return f"Run {command} first."
