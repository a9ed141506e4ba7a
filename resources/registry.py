"""Every resource kind. A module is imported when its kind is first used, to keep start-up quick."""

from functools import cache
from importlib import import_module
from typing import Any

from .kind import Kind

KINDS: dict[str, str] = {
    "ibm_container_cluster": "iks.classic_cluster:ClassicCluster",
    "ibm_container_vpc_cluster": "iks.vpc_cluster:VpcCluster",
    "ibm_container_worker_pool": "iks.classic_pool:ClassicPool",
    "ibm_container_vpc_worker_pool": "iks.vpc_pool:VpcPool",
    "ibm_container_worker_pool_zone_attachment": "iks.zone_attachment:ZoneAttachment",
    "ibm_container_addons": "iks.addons:Addons",
    "ibm_container_alb": "ingress.alb:ClassicAlb",
    "ibm_container_vpc_alb": "ingress.alb:VpcAlb",
    "ibm_container_alb_cert": "ingress.secret:AlbCert",
    "ibm_container_ingress_secret_tls": "ingress.secret:TlsSecret",
    "ibm_is_vpc": "vpc.network:Vpc",
    "ibm_is_vpc_address_prefix": "vpc.address_prefix:AddressPrefix",
    "ibm_is_subnet": "vpc.subnet:Subnet",
    "ibm_is_public_gateway": "vpc.public_gateway:PublicGateway",
    "ibm_is_security_group": "vpc.security_group:SecurityGroup",
    "ibm_is_security_group_rule": "vpc.security_group_rule:SecurityGroupRule",
    "ibm_is_security_group_target": "vpc.security_group_target:SecurityGroupTarget",
    "ibm_is_lb": "vpc.lb:LoadBalancer",
    "ibm_is_lb_pool": "vpc.lb_pool:LbPool",
    "ibm_is_lb_pool_member": "vpc.lb_pool_member:LbPoolMember",
    "ibm_is_lb_listener": "vpc.lb_listener:LbListener",
    "kubernetes_manifest": "kubernetes.manifest:Manifest",
}


@cache
def kind_named(name: str) -> Kind[Any]:
    module, _, class_name = KINDS[name].partition(":")
    return getattr(import_module(f".{module}", __package__), class_name)()
