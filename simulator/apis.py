"""The services that the simulator offers. A new one takes one line here."""

from . import iam, iks, kube, resource_groups, tagging, vpc

APIS = (
    iam.api,
    iks.api,
    resource_groups.api,
    tagging.api,
    vpc.api,
    kube.api,
)
