"""The configurations of the reported failures."""

from collections.abc import Sequence
from typing import Any

Resources = dict[str, dict[str, Any]]
_CERTIFICATE = "crn:v1:bluemix:public:secrets-manager:us-south:a/example:example:secret:example"


def pools(count: int = 5, zones: Sequence[str] = ("dal10", "dal12", "dal13")) -> Resources:
    """On the existing cluster `shop`."""
    resources: Resources = {}
    for number in range(count):
        address = f"ibm_container_worker_pool.pool{number}"
        resources[address] = {
            "cluster": "shop",
            "name": f"pool{number}",
            "sizePerZone": 2,
            "machineType": "b3c.4x16",
            "isolation": "public",
            "labels": {"tier": "edge"},
        }
        for zone in zones:
            resources[f"ibm_container_worker_pool_zone_attachment.pool{number}_{zone}"] = {
                "cluster": "shop",
                "pool": f"${{{address}}}",
                "id": zone,
                "privateVlan": "1000001",
                "publicVlan": "1000002",
            }
    return resources


def private_cluster() -> Resources:
    cluster = {
        "name": "store",
        "dataCenter": "dal10",
        "isolation": "public",
        "machineType": "b3c.4x16",
        "privateVlan": "1000001",
        "publicVlan": "",
        "workerNum": 1,
        "privateSeviceEndpoint": True,  # the service's own spelling
    }
    alb = {"cluster": "${ibm_container_cluster.store}"}
    return {"ibm_container_cluster.store": cluster, "ibm_container_alb.private": alb}


def certificate(cluster: str = "shop") -> Resources:
    secret = {"name": "shop-tls", "namespace": "default", "crn": _CERTIFICATE, "type": "TLS"}
    return {"ibm_container_ingress_secret_tls.shop": {"cluster": cluster, **secret}}


def network(region: str = "us-south") -> Resources:
    vpc, zone = {"id": "${ibm_is_vpc.main}"}, {"name": f"{region}-1"}
    subnet = {"name": "front", "vpc": vpc, "zone": zone, "total_ipv4_address_count": 256}
    return {"ibm_is_vpc.main": {"name": "main"}, "ibm_is_subnet.front": subnet}


def load_balancer(members: int = 4) -> Resources:
    lb = "${ibm_is_lb.front}"
    subnets = [{"id": "${ibm_is_subnet.front}"}]
    resources = network() | {
        "ibm_is_lb.front": {"name": "front", "is_public": True, "subnets": subnets}
    }
    for number in range(2):
        resources[f"ibm_is_lb_pool.pool{number}"] = {
            "lb": lb,
            "name": f"pool{number}",
            "algorithm": "round_robin",
            "protocol": "http",
            "health_monitor": {"delay": 5, "max_retries": 2, "timeout": 2, "type": "http"},
        }
        listener = {"lb": lb, "port": 8000 + number, "protocol": "http"}
        resources[f"ibm_is_lb_listener.listener{number}"] = listener
    for number in range(members):
        resources[f"ibm_is_lb_pool_member.member{number}"] = {
            "lb": lb,
            "pool": f"${{ibm_is_lb_pool.pool{number % 2}}}",
            "port": 8080,
            "target": {"address": f"10.240.0.{10 + number}"},
        }
    return resources
