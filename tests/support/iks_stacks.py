"""Small stacks of clusters, pools and zones."""

CLASSIC_ZONES = ("dal10", "dal12", "dal13")
VPC_ZONES = ("us-south-1", "us-south-2", "us-south-3")


def vlans(zone):
    return {"private_vlan_id": f"10{zone[-2:]}", "public_vlan_id": f"20{zone[-2:]}"}


def subnets(*zones):
    return [{"name": zone, "subnet_id": f"subnet-{zone}"} for zone in zones]


def classic_cluster(**changes):
    usual = {"name": "shop", "datacenter": "dal10", "machine_type": "b3c.4x16", **vlans("dal10")}
    return {"kind": "ibm_container_cluster", **usual, **changes}


def vpc_cluster(**changes):
    usual = {"name": "shop", "vpc_id": "vpc", "flavor": "bx2.4x16", "zones": subnets("us-south-1")}
    return {"kind": "ibm_container_vpc_cluster", **usual, **changes}


def classic_pool(size=1, zones=1, **changes):
    return {
        "kind": "ibm_container_worker_pool",
        "cluster": "shop",
        "worker_pool_name": "edge",
        "machine_type": "b3c.4x16",
        "size_per_zone": size,
        "zones": [{"zone": zone, **vlans(zone)} for zone in CLASSIC_ZONES[:zones]],
        **changes,
    }


def vpc_pool(size=1, zones=1, **changes):
    return {
        "kind": "ibm_container_vpc_worker_pool",
        "cluster": "${main.id}",
        "worker_pool_name": "edge",
        "vpc_id": "vpc",
        "flavor": "bx2.4x16",
        "worker_count": size,
        "zones": subnets(*VPC_ZONES[:zones]),
        **changes,
    }


def attachment(zone="dal12", **changes):
    usual = {"cluster": "shop", "worker_pool": "default", "zone": zone, **vlans(zone)}
    return {"kind": "ibm_container_worker_pool_zone_attachment", **usual, **changes}


def ready_workers(world):
    return sum(worker.usable for worker in world.sim.inventory("worker"))


def names(world, type):
    return sorted(item.name for item in world.sim.inventory(type))
