"""Another value for each attribute of each kind's sample.

`${name.id}` is one of `NEIGHBOURS`, which join the stack, or something of the ground.
"""

from dataclasses import dataclass, field

from .samples import CRN, NEXT_VERSION, ONE_ZONE, SAMPLES, TAINTS


@dataclass(frozen=True)
class Together:
    """An edit of several attributes, from a sample that has first been given `start`."""

    edit: dict
    start: dict = field(default_factory=dict)


def together(start=None, **edit):
    return Together(edit, start or {})


def _like(address, **changes):
    return SAMPLES[address].resource | changes


# fmt: off
NEIGHBOURS = {
    "net2": _like("net", name="second"),
    "bare": _like("net", name="bare", address_prefix_management="manual"),
    "front2": _like("front", vpc="${net2.id}", name="second"),
    "back": _like("front", name="back", zone="us-south-2", ipv4_cidr_block="10.240.64.0/24"),
    "out": _like("gateway"),
    "group2": _like("group", name="second"),
    "lb2": _like("lb", name="second"),
    "pool2": _like("backend", name="second"),
    "pool_of_lb2": _like("backend", lb="${lb2.id}"),
    "secure": _like("http", port=443, default_pool="", protocol="https",
                    certificate_instance=f"{CRN}1"),
}

# The value for any kind that has the attribute. A boolean needs none: it is turned over.
COMMON = {
    "name": "other", "tags": ["team:a"], "access_tags": ["env:test"],
    "resource_group": "${resource_group.id}", "resource_group_id": "${resource_group.id}",
    "vpc": "${net2.id}", "lb": "${lb2.id}", "cluster": "${classic2.id}", "zone": "us-south-2",
    "ip_version": "ipv4",
    "kube_version": NEXT_VERSION, "patch_version": "5_1540", "wait_till": "Normal",
    "pod_subnet": "172.17.0.0/18", "service_subnet": "172.20.0.0/16",
    "kms_config": {"instance_id": "kms", "crk_id": "key"},
    "taints": TAINTS, "labels": {"role": "edge"}, "operating_system": "UBUNTU_22_64",
    "entitlement": "cloud_pak", "machine_type": "c3c.16x16", "hardware": "dedicated",
    "worker_pool_name": "other", "private_vlan_id": "1011", "public_vlan_id": "2011",
    "flavor": "cx2.16x32", "worker_count": 2, "secondary_storage": "900gb.5iops-tier",
    "host_pool_id": "hosts", "security_groups": ["${group.id}"],
    "zones": [*ONE_ZONE, {"name": "us-south-2", "subnet_id": "${back.id}"}],
    "kms_instance_id": together(kms_instance_id="kms", crk="key"),
    "crk": together(kms_instance_id="kms", crk="other"),
    "kms_account_id": together(kms_instance_id="kms", crk="key", kms_account_id="theirs"),
    "secret_name": "other", "cert_crn": f"{CRN}2",
    "disable_deployment": together(disable_deployment=True, enable=None),
}

_ICMP = {"protocol": "icmp", "port_min": None, "port_max": None}
_NO_PORTS = dict.fromkeys(_ICMP)
_RANGE = together(port=None, port_min=80, port_max=90)
_REDIRECT = {"http_status_code": 301, "listener": {"id": "${secure.id}"}, "uri": "/moved"}

# By the sample's address. None: it has no second value that this stack can give.
OTHER_VALUES = {
    "classic": {"datacenter": "dal12", "public_service_endpoint": False, "default_pool_size": 2},
    "gen2": {
        "vpc_id": together(vpc_id="${net2.id}",
                           zones=[{"name": "us-south-1", "subnet_id": "${front2.id}"}]),
        "worker_labels": {"role": "edge"}, "cos_instance_crn": "crn:v1:cos",
        "network_plugin": "OVNKubernetes",
    },
    "edge": {"size_per_zone": 2},
    "batch": {"cluster": "${gen2_2.id}", "vpc_id": None},  # a pool's VPC is its cluster's
    "dal12": {"worker_pool": "theirs", "zone": "dal13",
              "cluster": together({"zone": "dal13"}, cluster="${classic2.id}")},
    "extras": {"addons": [{"name": "debug-tool"}], "manage_all_addons": False},
    "alb": {"type": "public",
            "user_ip": together({"enable": False}, enable=True, user_ip="10.1.2.3"),
            "zone": together({"cluster": "${classic2.id}"}, zone="dal12"), "alb_id": None},
    "vpc_alb": {"type": "public", "cluster": "${gen2_2.id}", "alb_id": None,
                "zone": together({"cluster": "${gen2_2.id}"}, zone="us-south-2")},
    "cert": {"cluster_id": "${classic2.id}", "namespace": "web"},
    "tls": {"secret_namespace": "shop", "update_secret": 1},
    "settings": {
        "manifest": SAMPLES["settings"].edits[0]["manifest"],
        "namespace": together(
            {"manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "bare"}}},
            namespace="kube-system"),
        "wait_for": [{"condition": "Ready"}], "connection": None, "files": None, "documents": None,
        "ignored_fields": None,
    },
    "net": {
        "address_prefix_management": "manual",
        "dns": {"enable_hub": True,
                "resolver": {"type": "manual", "manual_servers": [{"address": "10.0.0.2"}]}},
        "default_security_group_name": "group", "default_network_acl_name": "acl",
        "default_routing_table_name": "table",
    },
    "prefix": {"cidr": "10.9.0.0/16",
               "is_default": together({"vpc": "${bare.id}"}, is_default=True)},
    "front": {
        "zone": together(zone="us-south-2", ipv4_cidr_block="10.240.65.0/24"),
        "ipv4_cidr_block": "10.240.2.0/24",
        "total_ipv4_address_count": together(total_ipv4_address_count=16, ipv4_cidr_block=None),
        "public_gateway": "${out.id}", "network_acl": "acl-2", "routing_table": "table-2",
    },
    "rule": {
        "group": "${group2.id}", "direction": "outbound", "protocol": "udp",
        "remote": "${group2.id}", "local": "10.240.0.0/24", "port_min": 442, "port_max": 444,
        "type": together(_ICMP, type=8), "code": together(_ICMP | {"type": 8}, code=0),
        "tcp": together(**_NO_PORTS, tcp={"port_min": 443, "port_max": 443}),
        "udp": together(_NO_PORTS | {"protocol": "udp"}, protocol=None, udp={}),
        "icmp": together(_ICMP, protocol=None, icmp={}),
    },
    "target": {"security_group": "${group2.id}", "target": "${lb2.id}"},
    "lb": {
        "subnets": ["${front.id}", "${back.id}"], "type": "private", "profile": "network-fixed",
        "route_mode": together({"profile": "network-fixed", "type": "private"}, route_mode=True),
        "dns": {"instance_crn": "crn:v1:dns", "zone_id": "zone"},
    },
    "backend": {
        "algorithm": "least_connections", "protocol": "tcp", "proxy_protocol": "v2",
        "health_type": "tcp", "health_delay": 9, "health_timeout": 3, "health_retries": 3,
        "health_monitor_url": "/ready", "health_monitor_port": 8001,
        "session_persistence_type": "source_ip",
        "session_persistence_app_cookie_name": together(
            session_persistence_type="app_cookie", session_persistence_app_cookie_name="cart"),
    },
    "member": {
        "lb": together(lb="${lb2.id}", pool="${pool_of_lb2.id}"), "pool": "${pool2.id}",
        "port": 8001, "weight": 20, "target_address": "10.240.0.5",
        "target_id": together(target_id="${lb2.id}", target_address=None),
        "target_fqdn": together(target_fqdn="web.example.com", target_address=None),
    },
    "http": {
        "lb": together(lb="${lb2.id}", default_pool="${pool_of_lb2.id}"),
        "protocol": together(protocol="https", certificate_instance=f"{CRN}1"),
        "certificate_instance": together(
            {"protocol": "https", "certificate_instance": f"{CRN}1"},
            certificate_instance=f"{CRN}2"),
        "port": 81, "port_min": _RANGE, "port_max": together(_RANGE.edit, port_max=91),
        "default_pool": together({"default_pool": None}, default_pool="${pool2.id}"),
        "connection_limit": 100, "idle_connection_timeout": 100, "https_redirect": _REDIRECT,
    },
}
# fmt: on
