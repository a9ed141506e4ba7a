import pytest

from moorage.simulator import Fault, vpc
from support.sim_vpc import POOL, VpcCloud

BUSY = (409, "load_balancer_update_conflict")
MEMBER = {"port": 80, "target": {"address": "10.240.0.9"}}
INLINE = {
    "pools": [POOL | {"members": [MEMBER]}],
    "listeners": [{"protocol": "http", "port": 80, "default_pool": {"name": "web"}}],
}


@pytest.fixture
def cloud():
    cloud = VpcCloud()
    cloud.vpc, cloud.subnet = cloud.network()
    return cloud


def balancer(cloud, **more):
    id = cloud.make("/load_balancers", is_public=True, subnets=[{"id": cloud.subnet}], **more)
    return id, f"/load_balancers/{id}"


def status(cloud, path):
    return cloud.get(path)["provisioning_status"]


def test_a_change_locks_out_every_other_and_is_counted(cloud):
    id, path = balancer(cloud)
    group = cloud.make("/security_groups", vpc={"id": cloud.vpc})
    pool = cloud.start(f"{path}/pools", **POOL)
    assert status(cloud, path) == "update_pending"
    assert status(cloud, f"{path}/pools/{pool}") == "create_pending"
    assert cloud.refusal("POST", f"{path}/pools", POOL) == BUSY
    assert cloud.refusal("PUT", f"/security_groups/{group}/targets/{id}") == BUSY
    assert cloud.refusal("DELETE", path) == (409, "load_balancer_delete_conflict")
    assert b"UPDATE_PENDING" in cloud.call("PATCH", path, {"name": "front"}).body
    cloud.wait()
    assert status(cloud, path) == status(cloud, f"{path}/pools/{pool}") == "active"
    assert cloud.refusal("POST", f"{path}/pools", POOL)[1] == "pool_duplicate_name"
    assert (vpc.cycles(cloud.simulator), vpc.conflicts(cloud.simulator)) == ({id: 2}, {id: 4})


def test_inline_children_cost_one_cycle(cloud):
    id, path = balancer(cloud, **INLINE)
    (pool,) = cloud.get(f"{path}/pools")["pools"]
    assert cloud.get(f"{path}/listeners")["listeners"][0]["default_pool"]["id"] == pool["id"]
    assert vpc.cycles(cloud.simulator) == {id: 1}
    assert all(item.usable for item in cloud.simulator.inventory())
    created = [effect.type for effect in cloud.simulator.effects("create")]
    assert created[2:] == ["load_balancer", "lb_pool", "lb_member", "lb_listener"]
    assert cloud.refusal("DELETE", f"{path}/pools/{pool['id']}")[1] == "pool_delete_conflict"


def test_one_bad_inline_child_refuses_the_whole_create(cloud):
    before = cloud.simulator.inventory()
    body = {"is_public": True, "subnets": [{"id": cloud.subnet}], **INLINE}
    body["listeners"] = body["listeners"] * 2
    assert cloud.refusal("POST", "/load_balancers", body)[1] == "listener_duplicate_port"
    assert cloud.simulator.inventory() == before


def test_a_detached_target_stays_listed_and_blocks_its_group(cloud):
    id, path = balancer(cloud)
    group = f"/security_groups/{cloud.make('/security_groups', vpc={'id': cloud.vpc})}"
    (default,) = cloud.get(path)["security_groups"]
    assert cloud.refusal("DELETE", f"/security_groups/{default['id']}/targets/{id}")[0] == 409
    for _ in range(2):
        assert cloud.call("PUT", f"{group}/targets/{id}").status == 201
        cloud.wait()
    assert len(cloud.simulator.effects("create", "security_group_target")) == 1

    assert cloud.call("DELETE", f"{group}/targets/{id}").status == 204
    assert [target["id"] for target in cloud.get(f"{group}/targets")["targets"]] == [id]
    assert cloud.refusal("DELETE", f"{group}/targets/{id}") == BUSY
    assert cloud.refusal("DELETE", group)[0] == 409
    cloud.wait()
    assert cloud.refusal("GET", f"{group}/targets/{id}")[0] == 404
    assert cloud.call("DELETE", group).status == 204


def test_it_can_read_active_while_already_busy(cloud):
    _, path = balancer(cloud)
    cloud.simulator.add_faults(Fault("lb_reads_active", seconds=5))
    cloud.call("PATCH", path, {"name": "front"})
    assert status(cloud, path) == "active"
    assert cloud.refusal("POST", f"{path}/pools", POOL) == BUSY
    cloud.wait(5)
    assert status(cloud, path) == "update_pending"


def test_maintenance_makes_it_busy_with_no_caller(cloud):
    id, path = balancer(cloud)
    vpc.start_maintenance(cloud.simulator, id)
    assert status(cloud, path) == "maintenance_pending"
    cloud.wait()
    cloud.simulator.add_faults(Fault("lb_maintenance", times=1))
    assert status(cloud, path) == "active"
    assert cloud.refusal("POST", f"{path}/pools", POOL) == BUSY
    cloud.wait()
    assert cloud.call("POST", f"{path}/pools", POOL).status == 201


def test_members_have_health_only_behind_a_listener(cloud):
    cloud.simulator.add_faults(Fault("lb_member_faulted", contains=":81"))
    _, path = balancer(cloud)
    pool = cloud.make(f"{path}/pools", **POOL, members=[MEMBER, MEMBER | {"port": 81}])

    def health():
        return [m["health"] for m in cloud.get(f"{path}/pools/{pool}/members")["members"]]

    assert health() == ["unknown", "unknown"]
    cloud.make(f"{path}/listeners", protocol="http", port=80, default_pool={"id": pool})
    assert health() == ["ok", "faulted"]


def test_replacing_members_makes_new_ones(cloud):
    _, path = balancer(cloud, **INLINE)
    (pool,) = cloud.get(f"{path}/pools")["pools"]
    members = f"{path}/pools/{pool['id']}/members"
    assert cloud.refusal("POST", members, MEMBER)[1] == "member_duplicate_address_and_port"
    (new,) = cloud.call("PUT", members, {"members": [MEMBER]}).json()["members"]
    assert new["id"] != pool["members"][0]["id"]
    assert [item.id for item in cloud.simulator.inventory("lb_member")] == [new["id"]]


def test_a_listener_patch_moves_its_port_and_clears_its_pool(cloud):
    _, path = balancer(cloud, **INLINE)
    listener = f"{path}/listeners/{cloud.get(path)['listeners'][0]['id']}"
    moved = cloud.call("PATCH", listener, {"port": 8080}).json()
    assert (moved["port_max"], moved["default_pool"]["name"]) == (8080, "web")
    cloud.wait()
    assert "default_pool" not in cloud.call("PATCH", listener, {"default_pool": None}).json()


def test_a_patch_with_an_array_needs_the_current_etag(cloud):
    _, path = balancer(cloud)
    stale = {"if-match": cloud.call("GET", path).headers["ETag"]}
    cloud.make(f"{path}/pools", **POOL)
    patch = {"subnets": [{"id": cloud.subnet}]}
    assert cloud.refusal("PATCH", path, patch)[0] == 400
    assert cloud.refusal("PATCH", path, patch, headers=stale)[0] == 412
    current = {"if-match": cloud.call("GET", path).headers["ETag"]}
    assert cloud.call("PATCH", path, patch, current).status == 200


def test_its_subnet_stays_blocked_for_a_while_after_it_is_gone(cloud):
    before = cloud.simulator.inventory()
    _, path = balancer(cloud, **INLINE)
    subnet = f"/subnets/{cloud.subnet}"
    assert cloud.call("DELETE", path).status == 202
    assert status(cloud, path) == "delete_pending"
    assert cloud.refusal("DELETE", subnet)[1] == "subnet_not_empty_loadbalancer_exists"
    cloud.wait(160)
    assert cloud.simulator.inventory() == before
    assert cloud.refusal("DELETE", subnet)[1] == "subnet_in_use_network_interface_exists"
    cloud.wait()
    assert cloud.call("DELETE", subnet).status == 204


def test_a_failed_one_can_only_be_deleted(cloud):
    cloud.simulator.add_faults(Fault("vpc_resource_fails", contains="load_balancer"))
    _, path = balancer(cloud)
    assert status(cloud, path) == "failed"
    assert cloud.refusal("POST", f"{path}/pools", POOL) == BUSY
    assert cloud.call("DELETE", path).status == 202
