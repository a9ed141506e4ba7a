"""Every resource kind. A module is imported when its kind is first used, to keep start-up quick."""

from functools import cache
from importlib import import_module
from typing import Any

from .kind import Kind

KINDS: dict[str, str] = {
    "ibm_container_cluster": "ibm.iks.kinds.classic_cluster:ClassicCluster",
    "ibm_container_vpc_cluster": "ibm.iks.kinds.vpc_cluster:VpcCluster",
    "ibm_container_worker_pool": "ibm.iks.kinds.classic_pool:ClassicPool",
    "ibm_container_vpc_worker_pool": "ibm.iks.kinds.vpc_pool:VpcPool",
    "ibm_container_worker_pool_zone_attachment": "ibm.iks.kinds.zone_attachment:ZoneAttachment",
    "ibm_container_addons": "ibm.iks.kinds.addons:Addons",
    "ibm_container_alb": "ibm.ingress.alb:ClassicAlb",
    "ibm_container_vpc_alb": "ibm.ingress.alb:VpcAlb",
    "ibm_container_alb_cert": "ibm.ingress.secret:AlbCert",
    "ibm_container_ingress_secret_tls": "ibm.ingress.secret:TlsSecret",
    "ibm_is_vpc": "ibm.vpc.network:Vpc",
    "ibm_is_vpc_address_prefix": "ibm.vpc.address_prefix:AddressPrefix",
    "ibm_is_subnet": "ibm.vpc.subnet:Subnet",
    "ibm_is_public_gateway": "ibm.vpc.public_gateway:PublicGateway",
    "ibm_is_security_group": "ibm.vpc.security_group:SecurityGroup",
    "ibm_is_security_group_rule": "ibm.vpc.security_group_rule:SecurityGroupRule",
    "ibm_is_security_group_target": "ibm.vpc.security_group_target:SecurityGroupTarget",
    "ibm_is_lb": "ibm.vpc.load_balancers.balancer:LoadBalancer",
    "ibm_is_lb_pool": "ibm.vpc.load_balancers.pool:LbPool",
    "ibm_is_lb_pool_member": "ibm.vpc.load_balancers.pool_member:LbPoolMember",
    "ibm_is_lb_listener": "ibm.vpc.load_balancers.listener:LbListener",
    "kubernetes_manifest": "kubernetes.manifest:Manifest",
}


@cache
def kind_named(name: str) -> Kind[Any]:
    module, _, class_name = KINDS[name].partition(":")
    return getattr(import_module(f".{module}", "moorage.providers"), class_name)()
