"""What a key can and cannot do, as far as reads tell. `moorage doctor` lists it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

from ...sdk.api import Ability, Call, CallFailed
from .api.roles import GIVE_ADMINISTRATOR, give
from .api.services import IKS, RESOURCE_MANAGER, VPC
from .iks.checks.kubernetes_access import cure_for, failure_to_call, is_forbidden_kubeconfig
from .iks.reads.calls import text
from .iks.reads.clusters import Cluster, listed_clusters

if TYPE_CHECKING:
    from ...transport.session import Cloud

_MOST_TRIED = 5
# Each ability's name, and its work.
_READ = ("clusters", "read clusters, pools and workers")
_OPERATE = "change pools, and update masters and workers"
_ADMINISTER = "drain, create or delete clusters, or manage manifests, add-ons and Ingress secrets"


def in_clusters(cloud: "Cloud") -> Iterator[Ability]:
    """Roles are mostly given by resource group, so one cluster stands for each group."""
    try:
        listed = [(body, vpc) for vpc in (True, False) for body in listed_clusters(cloud, vpc)]
    except CallFailed as failure:
        yield _failed(*_READ, failure)
        return
    if not listed:
        yield Ability(*_READ, None, f"It sees none. If the account has some: {give('Viewer')}")
        return
    yield Ability(*_READ, True, f"It sees {len(listed)}.")
    by_group = {
        text(body, "resourceGroup"): Cluster.from_body(body, cloud.region, vpc)
        # The last of a group stays, and one that is well is the likeliest to answer.
        for body, vpc in sorted(listed, key=lambda each: text(each[0], "state") == "normal")
    }
    with ThreadPoolExecutor() as threads:
        for found in threads.map(partial(_in_cluster, cloud), [*by_group.values()][:_MOST_TRIED]):
            yield from found
    if (more := len(by_group) - _MOST_TRIED) > 0:
        work = f"work in {more} more resource groups"
        yield Ability("other clusters", work, None, "A plan checks those that it touches.")


def _in_cluster(cloud: "Cloud", cluster: Cluster) -> list[Ability]:
    operate = (f"operate {cluster.name}", _OPERATE)
    administer = (f"administer {cluster.name}", _ADMINISTER)
    reach = (f"reach {cluster.name}", "call its Kubernetes API from here")
    failure = failure_to_call(cloud.in_region(cluster.region), cluster)
    if is_forbidden_kubeconfig(failure):
        return [
            Ability(*operate, None, "That takes the Operator role, which no read shows."),
            Ability(*administer, False, f"The admin kubeconfig is forbidden. {GIVE_ADMINISTRATOR}"),
        ]
    if failure and failure.answer.call.api is IKS:
        return [_failed(*administer, failure)]
    trouble = f"{failure.answer}. {cure_for(failure)}" if failure else ""
    return [
        *(Ability(*each, True, "It has the Administrator role.") for each in (operate, administer)),
        Ability(*reach, not failure, trouble),
    ]


def in_vpcs(cloud: "Cloud") -> Iterator[Ability]:
    call = Call(VPC, "GET", "/vpcs", {"limit": "1"})
    remark = "Changing them takes the Editor role, which no read shows."
    yield _tried("VPCs", f"read VPCs in {cloud.region}", cloud, call, remark)


def in_resource_groups(cloud: "Cloud") -> Iterator[Ability]:
    call = Call(RESOURCE_MANAGER, "GET", "/v2/resource_groups", {"account_id": cloud.account_id})
    yield _tried("resource groups", "find resource groups by name", cloud, call)


def _tried(name: str, work: str, cloud: "Cloud", call: Call, remark: str = "") -> Ability:
    try:
        if cloud.get(call) is None:
            return Ability(name, work, None, f"{call} answered 404.")
    except CallFailed as failure:
        return _failed(name, work, failure)
    return Ability(name, work, True, remark)


def _failed(name: str, work: str, failure: CallFailed) -> Ability:
    return Ability(name, work, False if failure.answer.status == 403 else None, str(failure))
