"""One sample of every resource kind, for the tests that every kind must pass.

A sample refers to others as `${address.id}`. One that is not in the same stack stands for the like
object of the `ground`: what someone else made in the account before the test began.
"""

import json
import re
from dataclasses import dataclass, field

from moorage.sdk.registry import KINDS
from moorage.simulator import ACCOUNT, API_KEY

from .sim_vpc import POOL, VpcCloud

CRN = "crn:v1:bluemix:public:secrets-manager:us-south:a/0000:1111:secret:"
REFERENCE = re.compile(r"\$\{(\w+)\.id\}")
TAINTS = [{"key": "dedicated", "value": "edge", "effect": "NoSchedule"}]
VLANS = {"private_vlan_id": "1001", "public_vlan_id": "2001"}
ONE_ZONE = [{"name": "us-south-1", "subnet_id": "${front.id}"}]
VERSION, NEXT_VERSION = "1.34", "1.35"


@dataclass(frozen=True)
class Sample:
    kind: str
    type: str  # in the simulator's inventory
    attributes: dict
    edits: list[dict] = field(default_factory=list)  # each can be made without --replace
    rebuild: dict = field(default_factory=dict)  # needs --replace
    clash: dict = field(default_factory=dict)  # makes it an object of the ground

    @property
    def resource(self):
        return {"kind": self.kind, **self.attributes}


def _config_map(name="settings", **data):
    metadata = {"name": name, "namespace": "default"}
    return {
        "manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
    }


# fmt: off
SAMPLES = {
    "classic": Sample(
        "ibm_container_cluster", "cluster",
        {"name": "made", "datacenter": "dal10", "machine_type": "b3c.4x16",
         "kube_version": VERSION, **VLANS},
        [{"default_pool_size": 2}, {"tags": ["team:a"]}, {"image_security_enforcement": True},
         {"kube_version": NEXT_VERSION, "update_all_workers": True}, {"machine_type": "c3c.16x16"}],
        rebuild={"hardware": "dedicated"},
        clash={"name": "shop", "default_pool_size": 2},
    ),
    "gen2": Sample(
        "ibm_container_vpc_cluster", "cluster",
        {"name": "made-vpc", "vpc_id": "${net.id}", "flavor": "bx2.4x16", "worker_count": 1,
         "kube_version": VERSION, "zones": ONE_ZONE},
        [{"worker_count": 2}, {"disable_outbound_traffic_protection": True},
         {"kube_version": NEXT_VERSION, "update_all_workers": True}, {"flavor": "cx2.16x32"}],
        rebuild={"name": "remade-vpc"},
    ),
    "edge": Sample(
        "ibm_container_worker_pool", "pool",
        {"cluster": "${classic.id}", "worker_pool_name": "edge", "machine_type": "b3c.4x16",
         "size_per_zone": 1, "zones": [{"zone": "dal10", **VLANS}]},
        [{"size_per_zone": 2}, {"labels": {"role": "edge"}}, {"taints": TAINTS},
         {"machine_type": "c3c.16x16"}],
        rebuild={"hardware": "dedicated"},
        clash={"worker_pool_name": "theirs"},
    ),
    "batch": Sample(
        "ibm_container_vpc_worker_pool", "pool",
        {"cluster": "${gen2.id}", "worker_pool_name": "batch", "vpc_id": "${net.id}",
         "flavor": "bx2.4x16", "worker_count": 1, "zones": ONE_ZONE},
        [{"worker_count": 2}, {"labels": {"role": "batch"}}, {"flavor": "cx2.16x32"}],
        rebuild={"worker_pool_name": "batch-2"},
    ),
    "dal12": Sample(
        "ibm_container_worker_pool_zone_attachment", "zone",
        {"cluster": "${classic.id}", "worker_pool": "default", "zone": "dal12",
         "private_vlan_id": "1002", "public_vlan_id": "2002"},
        [{"private_vlan_id": "1012"}],
        rebuild={"zone": "dal13"},
        clash={"zone": "dal10", **VLANS},
    ),
    "extras": Sample(
        "ibm_container_addons", "addon",
        {"cluster": "${classic.id}", "addons": [{"name": "istio", "version": "1.22"}]},
        [{"addons": [{"name": "istio", "version": "1.23"}]}, {"addons": [{"name": "debug-tool"}]}],
    ),
    "alb": Sample(
        "ibm_container_alb", "alb",
        {"cluster": "${classic.id}", "zone": "dal10", "type": "private", "enable": True},
        [{"enable": False}],
    ),
    "vpc_alb": Sample(
        "ibm_container_vpc_alb", "alb",
        {"cluster": "${gen2.id}", "zone": "us-south-1", "type": "private", "enable": True},
        [{"enable": False}],
    ),
    "cert": Sample(
        "ibm_container_alb_cert", "secret",
        {"cluster_id": "${classic.id}", "secret_name": "cert", "cert_crn": f"{CRN}1"},
        [{"cert_crn": f"{CRN}2"}],
        rebuild={"secret_name": "cert-2"},
    ),
    "tls": Sample(
        "ibm_container_ingress_secret_tls", "secret",
        {"cluster": "${classic.id}", "secret_name": "tls", "secret_namespace": "web",
         "cert_crn": f"{CRN}1"},
        [{"cert_crn": f"{CRN}2"}],
        rebuild={"secret_namespace": "shop"},
        clash={"secret_name": "theirs"},
    ),
    "settings": Sample(
        "kubernetes_manifest", "kube_object",
        {"cluster": "${classic.id}", **_config_map(mode="a")},
        [_config_map(mode="b"), _config_map("options", mode="b")],
    ),
    "net": Sample(
        "ibm_is_vpc", "vpc",
        {"name": "made"},
        [{"name": "renamed"}, {"tags": ["team:a"]}],
        rebuild={"classic_access": True},
        clash={"name": "ground"},
    ),
    "prefix": Sample(
        "ibm_is_vpc_address_prefix", "address_prefix",
        {"vpc": "${net.id}", "name": "extra", "zone": "us-south-1", "cidr": "10.8.0.0/16"},
        [{"name": "spare"}],
        rebuild={"cidr": "10.9.0.0/16"},
    ),
    "gateway": Sample(
        "ibm_is_public_gateway", "public_gateway",
        {"vpc": "${net.id}", "name": "out", "zone": "us-south-1"},
        [{"name": "egress"}],
        rebuild={"zone": "us-south-2"},
    ),
    "front": Sample(
        "ibm_is_subnet", "subnet",
        {"vpc": "${net.id}", "name": "front", "zone": "us-south-1",
         "ipv4_cidr_block": "10.240.1.0/24"},
        [{"name": "public"}, {"tags": ["team:a"]}],
        rebuild={"ipv4_cidr_block": "10.240.2.0/24"},
        clash={"name": "ground", "ipv4_cidr_block": "10.240.0.0/24"},
    ),
    "group": Sample(
        "ibm_is_security_group", "security_group",
        {"vpc": "${net.id}", "name": "web"},
        [{"name": "frontend"}],
        clash={"name": "ground"},
    ),
    "rule": Sample(
        "ibm_is_security_group_rule", "security_group_rule",
        {"group": "${group.id}", "direction": "inbound", "protocol": "tcp",
         "port_min": 443, "port_max": 443},
        [{"port_max": 444}],
        rebuild={"protocol": "udp"},
    ),
    "target": Sample(
        "ibm_is_security_group_target", "security_group_target",
        {"security_group": "${group.id}", "target": "${lb.id}"},
    ),
    "lb": Sample(
        "ibm_is_lb", "load_balancer",
        {"name": "made", "subnets": ["${front.id}"]},
        [{"name": "renamed"}, {"tags": ["team:a"]}],
        rebuild={"type": "private"},
        clash={"name": "ground"},
    ),
    "backend": Sample(
        "ibm_is_lb_pool", "lb_pool",
        {"lb": "${lb.id}", "name": "backend", "protocol": "http", "algorithm": "round_robin",
         "health_type": "http", "health_delay": 5, "health_timeout": 2, "health_retries": 2},
        [{"algorithm": "least_connections"}, {"name": "servers"}],
        clash={"name": "web"},
    ),
    "member": Sample(
        "ibm_is_lb_pool_member", "lb_member",
        {"lb": "${lb.id}", "pool": "${backend.id}", "port": 8000, "target_address": "10.240.0.4"},
        [{"weight": 20}, {"port": 8001}],
    ),
    "http": Sample(
        "ibm_is_lb_listener", "lb_listener",
        {"lb": "${lb.id}", "port": 80, "protocol": "http", "default_pool": "${backend.id}"},
        [{"connection_limit": 100}, {"port": 8080}],
    ),
}
# fmt: on
# The simulator stands in for no other API. `tests/providers/http/` does the same for this kind.
CLOUD_KINDS = [name for name in KINDS if name != "http_resource"]


def sample_of(kind):
    found = [address for address, sample in SAMPLES.items() if sample.kind == kind]
    assert found, (
        f"{kind} has no sample. Add a Sample to SAMPLES in tests/support/samples.py, with the "
        "attributes of a small one and an edit for each way in which it can be changed."
    )
    return found[0]


def parents(resource):
    return REFERENCE.findall(json.dumps(resource))


def stack_of(name, resources, ground):
    """A stack document. References to what it does not hold become the ground's ids."""
    text = REFERENCE.sub(
        lambda found: found[0] if found[1] in resources else ground[found[1]], json.dumps(resources)
    )
    return {"stack": name, "region": "us-south", "resources": json.loads(text)}


class _Neighbour(VpcCloud):
    def __init__(self, simulator, sleep, key):
        self.simulator, self.sleep = simulator, sleep
        self.log_in(key)

    def wait(self, seconds=300):
        self.sleep(seconds)


def lay_ground(simulator, sleep, account=ACCOUNT, key=API_KEY):
    """Make someone else's clusters, network and load balancer. Gives their ids by address."""
    classic = simulator.seed_cluster("shop", version=VERSION, account=account)
    gen2 = simulator.seed_cluster("shop-vpc", "vpc-gen2", version=VERSION, account=account)
    simulator.seed_pool(classic, "theirs")
    neighbour = _Neighbour(simulator, sleep, key)
    secret = {"cluster": classic, "name": "theirs", "namespace": "web", "crn": f"{CRN}0"}
    assert neighbour.send("POST", "/global/ingress/v2/secret/createSecret", secret).status < 300
    net = neighbour.make("/vpcs", name="ground")
    vpc = {"name": "ground", "vpc": {"id": net}}
    front = neighbour.make("/subnets", **vpc, ipv4_cidr_block="10.240.0.0/24")
    group = neighbour.start("/security_groups", **vpc)
    pool = POOL | {"algorithm": "weighted_round_robin"}
    lb = neighbour.make(
        "/load_balancers", name="ground", is_public=True, subnets=[{"id": front}], pools=[pool]
    )
    with simulator.world() as world:
        cluster = world.things[gen2]
        cluster.vpc = net
        cluster.pools["default"].zones["us-south-1"].network["subnetID"] = front
    [backend] = (item.id for item in simulator.inventory("lb_pool") if item.account == account)
    names = ("classic", "gen2", "net", "front", "group", "lb", "backend")
    return dict(zip(names, (classic, gen2, net, front, group, lb, backend), strict=True))
