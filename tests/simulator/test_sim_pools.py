import pytest

from moorage.simulator import Fault
from support.sim_user import SimUser, refusal

POOLS = "/v1/clusters/shop/workerpools"
EDGE = {"name": "edge", "machineType": "b3c.4x16", "sizePerZone": 2}
DAL12 = {"id": "dal12", "privateVlan": "3", "publicVlan": "4"}


@pytest.fixture
def user():
    user = SimUser()
    user.sim.seed_cluster("shop", version="1.35")
    user.sim.seed_cluster("cloudy", "vpc-gen2", zones=["us-south-1", "us-south-2"])
    return user


def states(user, pool="edge"):
    return [worker["state"] for worker in user.get("/v1/clusters/shop/workers", pool=pool).json()]


def vpc_workers(user, **query):
    return user.get("/v2/vpc/getWorkers", cluster="cloudy", **query).json()


def replace(user, worker):
    return user.post("/v2/vpc/replaceWorker", cluster="cloudy", workerID=worker, update=True)


def test_a_classic_pool_has_workers_only_some_time_after_it_has_a_zone(user):
    pool = user.post(POOLS, **EDGE).json()
    assert (pool["machineType"], pool["zones"]) == ("b3c.4x16.encrypted", [])
    user.post(f"{POOLS}/edge/zones", **DAL12)

    seen = user.sequence(lambda: states(user))

    assert seen == [[], ["provisioning"] * 2, ["deploying"] * 2, ["normal"] * 2]
    zone = {"id": "dal12", "privateVLAN": "3", "publicVLAN": "4", "workerCount": 2}
    assert user.get(f"{POOLS}/{pool['id']}").json()["zones"] == [zone]
    albs = user.get("/v1/alb/clusters/shop").json()["alb"]
    assert [alb["zone"] for alb in albs] == ["dal10", "dal10", "dal12", "dal12"]


def test_a_second_create_conflicts(user):
    user.post(POOLS, **EDGE, zones=[DAL12])
    assert refusal(user.post(POOLS, **EDGE)) == (409, "E0d39")
    assert refusal(user.post(f"{POOLS}/edge/zones", id="dal12")) == (409, "Ede7d")
    assert [(effect.verb, effect.name) for effect in user.sim.effects()] == [("create", "edge")]


def test_a_vpc_pool_reads_back_its_options_and_ends_as_deleted(user):
    def read():
        return user.get("/v2/vpc/getWorkerPool", cluster="cloudy", workerpool=pool_id)

    encryption = {"kmsInstanceID": "i", "workerVolumeCRKID": "k"}
    pool_id = user.post(
        "/v2/vpc/createWorkerPool",
        cluster="cloudy",
        name="edge",
        flavor="bx2.4x16",
        workerCount=1,
        secondaryStorageOption="300gb.5iops-tier",
        workerVolumeEncryption=encryption,
    ).json()["workerPoolID"]
    zone = {"id": "us-south-3", "subnetID": "s"}
    user.post("/v2/vpc/createWorkerPoolZone", cluster="cloudy", workerPoolID="edge", **zone)
    pool = read().json()
    assert pool["secondaryStorageOption"] == {"name": "300gb.5iops-tier"}
    assert pool["workerVolumeEncryption"] == encryption
    assert pool["zones"][0]["subnets"] == [{"id": "s", "primary": True}]

    user.post("/v2/removeWorkerPool", cluster="cloudy", workerpool="edge")

    seen = user.sequence(lambda: read().json().get("lifecycle", {}).get("actualState"), 600)
    assert seen == ["deleting", "deleted", None]
    assert not [item for item in user.sim.inventory() if pool_id in (item.id, item.parent)]


def test_labels_replace_and_taints_show_only_in_v2(user):
    user.sim.seed_pool("shop", "edge", labels={"old": "1"})
    user.send("PATCH", f"{POOLS}/edge", state="labels", labels={"new": "2"}, sizePerZone=0)
    taints = {"dedicated": "edge:NoSchedule"}
    user.post("/v2/setWorkerPoolTaints", cluster="shop", workerpool="edge", taints=taints)

    pool = user.get("/v2/getWorkerPool", cluster="shop", workerpool="edge").json()
    assert list(pool["labels"]) == ["new", "ibm-cloud.kubernetes.io/worker-pool-id"]
    assert (pool["taints"], pool["workerCount"]) == (taints, 1)
    assert "taints" not in user.get(f"{POOLS}/edge").json()


def test_the_last_worker_and_autoscaled_pools_are_protected(user):
    def resize(size):
        return user.post("/v2/resizeWorkerPool", cluster="shop", workerpool="default", size=size)

    assert refusal(resize(0)) == (400, "E1437")
    assert refusal(user.send("DELETE", f"{POOLS}/default")) == (400, "E1437")
    user.sim.autoscale("shop", "default", size=7)
    assert resize(3).status_code == user.send("DELETE", f"{POOLS}/default").status_code == 403
    assert states(user, "default") == ["normal"] * 7
    assert user.sim.effects() == []


def test_shrinking_lowers_ready_workers_but_makes_none_unavailable(user):
    user.post("/v2/resizeWorkerPool", cluster="cloudy", workerpool="default", size=1)
    user.send("DELETE", "/v1/clusters/cloudy/workerpools/default/zones/us-south-2")
    user.settle()

    capacity = user.sim.capacity("cloudy")
    assert (capacity.ready, capacity.lowest_ready, capacity.highest_unavailable) == (1, 1, 0)
    assert (len(vpc_workers(user)), len(vpc_workers(user, showDeleted="true"))) == (1, 4)


def test_capacity_extremes_are_kept_though_nobody_looked(user):
    for worker in vpc_workers(user)[:2]:
        assert replace(user, worker["id"]).content == b""
    user.settle()

    capacity = user.sim.capacity("cloudy")
    assert (capacity.ready, capacity.lowest_ready, capacity.highest_unavailable) == (4, 2, 2)
    user.sim.mark("cloudy")
    assert user.sim.capacity("cloudy").lowest_ready == 4


def test_a_successor_is_listed_late_and_a_repeated_replace_makes_two(user):
    old = vpc_workers(user)[0]["id"]
    replace(user, old)
    replace(user, old)

    assert user.sequence(lambda: len(vpc_workers(user)), 600) == [4, 6, 5]
    assert user.sim.disruptions() == {old: 2}
    gone = user.get("/v2/vpc/getWorker", cluster="cloudy", worker=old).json()
    assert gone["lifecycle"]["actualState"] == "deleted"


def test_a_classic_worker_is_updated_in_place_to_the_masters_version(user):
    def read():
        found = user.get(path).json()
        return found["state"], found["kubeVersion"][:4], "pending" in found["kubeVersion"]

    user.post("/v2/updateMaster", cluster="shop", version="1.36")
    user.settle()
    path = f"/v1/clusters/shop/workers/{user.sim.inventory('worker')[0].id}"
    user.send("PUT", path, action="update")

    assert user.sequence(read, 700) == [
        ("reload_pending", "1.35", True),
        ("reloading", "1.35", True),
        ("normal", "1.36", False),
    ]


def test_a_failed_worker_keeps_its_pool_unusable_until_repaired(user):
    user.sim.add_faults(Fault("worker_fails", contains="/edge/", times=1))
    user.post(POOLS, **EDGE, zones=[DAL12])
    user.settle()
    assert states(user) == ["provision_failed", "normal"]
    assert not user.sim.inventory("pool")[-1].usable

    assert user.sim.repair_workers() == 1
    user.settle()
    assert user.sim.inventory("pool")[-1].usable


def test_a_broken_worker_counts_as_unavailable(user):
    user.sim.break_worker(user.sim.inventory("worker")[0].id)
    assert states(user, "default") == ["critical", "normal"]
    assert user.sim.capacity("shop").unavailable == 1


def test_a_call_for_one_flavour_refuses_the_other(user):
    assert refusal(user.get("/v2/vpc/getWorkers", cluster="shop")) == (400, "G3917")
    assert refusal(user.post("/v1/clusters/cloudy/workerpools", **EDGE)) == (400, "G3917")
