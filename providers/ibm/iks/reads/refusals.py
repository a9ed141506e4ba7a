"""What to do about the refusals that the Kubernetes Service is known to give."""

from .....transport.calls import Answer

_BY_CODE = {
    "E1437": (
        "A cluster must keep at least 1 worker (OpenShift: 2). "
        "Add workers in another pool or zone first, or delete the whole cluster."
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
            "off in the ConfigMap kube-system/iks-ca-configmap first."
        )
    return advise(answer)
