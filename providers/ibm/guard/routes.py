"""Which of the provider's calls are guarded, and which object a read is about."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ....sdk.api import Api, Call
from ..api.services import IKS, VPC
from . import iks, vpc
from .subjects import Locate

APIS: Mapping[str, Api] = {"iks": IKS, "vpc": VPC}
# A read that needs a valid token. IKS lists its versions for anyone.
TOKEN_PROBES = {
    "iks": Call(IKS, "GET", "/v1/clusters"),
    "vpc": Call(VPC, "GET", "/vpcs", {"limit": "1"}),
}

# An endpoints file has no wildcard, so the guard's must name each region.
REGIONS = (
    *("au-syd", "br-sao", "ca-mon", "ca-tor", "eu-de", "eu-es", "eu-fr2", "eu-gb"),
    *("in-che", "in-mum", "jp-osa", "jp-tok", "us-east", "us-south"),
)

_POOLS = "/v1/clusters/{}/workerpools"
_BALANCER = "/load_balancers/{}"
_COLLECTIONS = {
    "ibm_is_vpc": "/vpcs",
    "ibm_is_subnet": "/subnets",
    "ibm_is_public_gateway": "/public_gateways",
    "ibm_is_lb": "/load_balancers",
    "ibm_is_lb_pool": f"{_BALANCER}/pools",
    "ibm_is_lb_listener": f"{_BALANCER}/listeners",
    "ibm_is_lb_pool_member": f"{_BALANCER}/pools/{{}}/members",
}
_TARGET, _TARGETS = "ibm_is_security_group_target", "/security_groups/{}/targets"

_WRITES: Mapping[str, Sequence[tuple[str, str, Locate]]] = {
    "iks": (
        ("POST", "/v1/clusters", iks.new_cluster),
        ("POST", "/v2/vpc/createCluster", iks.new_cluster),
        ("POST", _POOLS, iks.new_pool),
        ("POST", "/v2/vpc/createWorkerPool", iks.new_pool),
        ("POST", f"{_POOLS}/{{}}/zones", iks.new_zone),
        ("POST", "/v2/vpc/createWorkerPoolZone", iks.new_zone),
        ("POST", "/ingress/v2/secret/createSecret", iks.new_secret),
        ("DELETE", "/v1/clusters/{}", iks.cluster_deletion),
        ("DELETE", f"{_POOLS}/{{}}", iks.pool_deletion),
        ("POST", "/v2/removeWorkerPool", iks.pool_deletion),
        ("DELETE", f"{_POOLS}/{{}}/zones/{{}}", iks.zone_deletion),
        ("POST", "/v2/removeWorkerPoolZone", iks.zone_deletion),
        ("POST", "/ingress/v2/secret/deleteSecret", iks.secret_deletion),
        ("PATCH", "/v1/clusters/{}/addons", iks.addon_removal),
    ),
    "vpc": (
        *(("POST", at, partial(vpc.new_item, kind)) for kind, at in _COLLECTIONS.items()),
        ("PUT", f"{_TARGETS}/{{}}", partial(vpc.new_item, _TARGET)),
        *(
            ("DELETE", f"{at}/{{}}", partial(vpc.item_deletion, kind, at))
            for kind, at in {**_COLLECTIONS, _TARGET: _TARGETS}.items()
        ),
        ("DELETE", "/security_groups/{}", partial(vpc.other_deletion, "security group")),
        ("DELETE", "/security_groups/{}/rules/{}", partial(vpc.other_deletion, "rule")),
        ("DELETE", "/vpcs/{}/address_prefixes/{}", partial(vpc.other_deletion, "prefix")),
        ("PUT", f"{_BALANCER}/pools/{{}}/members", vpc.members_replacement),
    ),
}
_READS_BY_QUERY = re.compile("get(Cluster|WorkerPools?|Workers|Secret)")


class Route(NamedTuple):
    locate: Locate
    parts: Sequence[str]  # the variable segments of the path
    deletes: bool = False


def route_of(service: str, method: str, segments: Sequence[str]) -> Route | None:
    """For a write, given its path below the service's address. None if it passes through."""
    for its_method, template, locate in _WRITES[service]:
        wanted = template.split("/")[1:]
        if its_method == method and len(wanted) == len(segments):
            pairs = list(zip(wanted, segments, strict=True))
            if all(each in ("{}", given) for each, given in pairs):
                deletes = method == "DELETE" or wanted[-1].startswith(("remove", "delete"))
                return Route(locate, [given for each, given in pairs if each == "{}"], deletes)
    if service == "vpc" and len(segments) > 1 and segments[0] == "load_balancers":
        return Route(vpc.balancer_change, segments[1:])
    return None


def read_subject(service: str, segments: Sequence[str], query: Mapping[str, str]) -> frozenset[str]:
    """The words that name what a read is about, to compare with a spelling's. Often none."""
    if service == "vpc":
        # A path alternates collections and ids. A 404 for a subnet's one gateway means "none".
        singular = len(segments) % 2 and not segments[-1].endswith("s")
        return frozenset(() if singular else segments[1::2])
    if tuple(segments[:2]) == ("v1", "clusters"):
        return frozenset(segments[2:]) - {"workerpools", "workers"}
    if segments and _READS_BY_QUERY.fullmatch(segments[-1]):
        names = ("cluster", "workerpool", "name", "namespace")
        return frozenset(filter(None, map(query.get, names)))
    return frozenset()
