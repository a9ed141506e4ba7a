"""IBM Cloud: the Kubernetes Service, its Ingress, and VPC."""

from ...sdk.registry import Provider

PROVIDER = Provider(
    __name__,
    needs_account=True,
    kinds={
        "ibm_container_cluster": ".iks.kinds.classic_cluster:ClassicCluster",
        "ibm_container_vpc_cluster": ".iks.kinds.vpc_cluster:VpcCluster",
        "ibm_container_worker_pool": ".iks.kinds.classic_pool:ClassicPool",
        "ibm_container_vpc_worker_pool": ".iks.kinds.vpc_pool:VpcPool",
        "ibm_container_worker_pool_zone_attachment": ".iks.kinds.zone_attachment:ZoneAttachment",
        "ibm_container_addons": ".iks.kinds.addons:Addons",
        "ibm_container_alb": ".ingress.alb:ClassicAlb",
        "ibm_container_vpc_alb": ".ingress.alb:VpcAlb",
        "ibm_container_alb_cert": ".ingress.secret:AlbCert",
        "ibm_container_ingress_secret_tls": ".ingress.secret:TlsSecret",
        "ibm_is_vpc": ".vpc.network:Vpc",
        "ibm_is_vpc_address_prefix": ".vpc.address_prefix:AddressPrefix",
        "ibm_is_subnet": ".vpc.subnet:Subnet",
        "ibm_is_public_gateway": ".vpc.public_gateway:PublicGateway",
        "ibm_is_security_group": ".vpc.security_group:SecurityGroup",
        "ibm_is_security_group_rule": ".vpc.security_group_rule:SecurityGroupRule",
        "ibm_is_security_group_target": ".vpc.security_group_target:SecurityGroupTarget",
        "ibm_is_lb": ".vpc.load_balancers.balancer:LoadBalancer",
        "ibm_is_lb_pool": ".vpc.load_balancers.pool:LbPool",
        "ibm_is_lb_pool_member": ".vpc.load_balancers.pool_member:LbPoolMember",
        "ibm_is_lb_listener": ".vpc.load_balancers.listener:LbListener",
    },
    apis={
        "iam": ".api.services:IAM",
        "iks": ".api.services:IKS",
        "vpc": ".api.services:VPC",
        "tagging": ".api.services:TAGGING",
        "resource_manager": ".api.services:RESOURCE_MANAGER",
    },
    inventories={
        "ibm_classic": ".iks.inventory:classic_clusters",
        "ibm_vpc": ".iks.inventory:vpc_clusters",
    },
    actions={
        "resize-pool": ".actions.resize_pool:ResizePool",
        "replace-pool": ".actions.replace_pool:ReplacePool",
        "update-master": ".actions.update_master:UpdateMaster",
        "update-workers": ".actions.update_workers:UpdateWorkers",
        "upgrade-cluster": ".actions.upgrade_cluster:UpgradeCluster",
        "rotate-certificate": ".actions.rotate_certificate:RotateCertificate",
    },
)
