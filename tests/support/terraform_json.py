"""Terraform's three JSON formats, built from short descriptions of resources."""

import json

from moorage.providers.ibm.terraform.importing import import_terraform

CRN = "crn:v1:bluemix:public:is:{}:a/0000::vpc:1"


def resource(address, /, **values):
    """`address` is `type.name`. Terraform's other keys, such as `index`, go beside it with `|`."""
    kind, name = address.split(".")
    return {"mode": "managed", "type": kind, "name": name, "values": values}


def vpc(label="net", /, region="eu-de", **values):
    usual = {"id": f"{label}-id", "name": label, "crn": CRN.format(region)}
    return resource(f"ibm_is_vpc.{label}", **usual | values)


def subnet(label="front", /, **values):
    usual = {"id": f"{label}-id", "name": label, "vpc": "net-id", "zone": "eu-de-1"}
    return resource(f"ibm_is_subnet.{label}", **usual | {"ipv4_cidr_block": "10.0.0.0/24"} | values)


def cluster(label="main", /, **values):
    usual = {"id": f"{label}-id", "name": label, "datacenter": "fra02", "machine_type": "b3c.4x16"}
    return resource(f"ibm_container_cluster.{label}", **usual | values)


def pool(label="edge", /, **values):
    usual = {"id": f"main/{label}-id", "cluster": "main", "worker_pool_name": label}
    usual |= {"machine_type": "b3c.4x16", "size_per_zone": 2}
    return resource(f"ibm_container_worker_pool.{label}", **usual | values)


def shown(*resources, modules=(), version="1.0"):
    root = {"resources": list(resources), "child_modules": list(modules)}
    return {"format_version": version, "values": {"root_module": root}}


def raw(*resources):
    """A resource's `instance` holds what the state keeps beside its attributes."""
    entries = [
        each | {"instances": [{"attributes": each["values"], **each.get("instance", {})}]}
        for each in resources
    ]
    return {"version": 4, "resources": entries}


def imported(document, **options):
    return import_terraform(json.dumps(document).encode(), **options)


def attributes(result, name):
    left_out = ("kind", "adopt", "protect", "ignore_changes")
    return {k: v for k, v in result.document["resources"][name].items() if k not in left_out}
