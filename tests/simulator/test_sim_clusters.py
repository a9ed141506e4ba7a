import io
import zipfile

import pytest

from moorage.simulator import Fault
from support.sim_user import SimUser, refusal

CLASSIC = {
    "name": "shop",
    "dataCenter": "dal10",
    "machineType": "b3c.4x16",
    "workerNum": 2,
    "privateVlan": "1",
    "publicVlan": "2",
}
VPC_POOL = {
    "flavor": "bx2.4x16",
    "vpcID": "r006-any",
    "workerCount": 2,
    "zones": [{"id": "us-south-1", "subnetID": "0717-any"}],
}
VPC = {"name": "shop", "provider": "vpc-gen2", "workerPool": VPC_POOL}


@pytest.fixture
def user():
    return SimUser()


def cluster(user):
    return user.get("/v2/getCluster", cluster="shop").json()


def test_a_new_cluster_goes_through_the_real_states_and_is_normal_before_ingress(user):
    assert user.post("/v2/vpc/createCluster", **VPC).status_code == 201

    seen = user.sequence(
        lambda: (cluster(user)["state"], bool(cluster(user)["ingress"]["hostname"]))
    )

    states = ["deploying", "deployed", "pending", "normal"]
    assert seen == [*((state, False) for state in states), ("normal", True)]


def test_when_a_thing_became_usable_does_not_depend_on_anybody_looking():
    watched, unwatched = SimUser(), SimUser()
    for user in (watched, unwatched):
        user.post("/v1/clusters", **CLASSIC)
    watched.sequence(lambda: cluster(watched))
    unwatched.settle()

    assert watched.sim.inventory() == unwatched.sim.inventory()
    assert unwatched.sim.inventory("cluster")[0].usable_at == 900 + 360 + 720


def test_durations_are_overridden_then_scaled():
    user = SimUser(time_scale=0.1, durations={"iks.master_deploy": 100})
    user.post("/v1/clusters", **CLASSIC)
    user.wait(9.9)
    assert user.get("/v1/clusters/shop").json()["masterState"] == "deploying"
    user.wait(0.2)
    assert user.get("/v1/clusters/shop").json()["masterState"] == "deployed"


def test_a_deleting_cluster_holds_its_name_and_then_leaves_nothing(user):
    user.sim.seed_cluster("shop")
    user.post("/ingress/v2/secret/createSecret", cluster="shop", name="tls", crn="crn:1")
    user.send("DELETE", "/v1/clusters/shop")

    assert cluster(user)["state"] == "deleting"
    assert refusal(user.post("/v1/clusters", **CLASSIC)) == (409, "E0007")
    user.settle()
    assert refusal(user.get("/v1/clusters/shop")) == (404, "G0004")
    assert user.sim.inventory() == []


def test_only_the_misspelt_key_asks_for_a_private_endpoint(user):
    user.post("/v1/clusters", **CLASSIC, privateServiceEndpoint=True)
    user.post("/v1/clusters", **CLASSIC | {"name": "b"}, privateSeviceEndpoint=True)

    listed = user.get("/v1/clusters").json()
    assert [item["privateServiceEndpointEnabled"] for item in listed] == [False, True]


@pytest.mark.parametrize(
    "change",
    [{"name": "1st"}, {"workerNum": "2"}, {"dataCenter": "moon1"}, {"masterVersion": "1.3"}],
)
def test_a_bad_create_is_refused_and_makes_nothing(user, change):
    assert user.post("/v1/clusters", **CLASSIC | change).status_code == 400
    assert user.sim.inventory() == []


def test_the_cluster_quota_can_be_lowered():
    user = SimUser(quotas={"iks.clusters": 1})
    user.sim.seed_cluster("first")
    assert "quota" in user.post("/v1/clusters", **CLASSIC).json()["description"]


def test_other_accounts_and_resource_groups_do_not_see_a_cluster(user):
    user.sim.seed_cluster("shop")
    wrong_group = {"X-Auth-Resource-Group": "other"}
    assert user.http.get("/global/v1/clusters/shop", headers=wrong_group).status_code == 404
    user.sim.add_key("second", account="b")
    user.log_in("second")
    assert user.get("/v1/clusters").json() == []
    assert user.post("/v1/clusters", **CLASSIC).status_code == 201


def test_openshift_on_vpc_needs_object_storage_and_has_no_albs(user):
    openshift = VPC | {"kubeVersion": "4.21_openshift"}
    assert refusal(user.post("/v2/vpc/createCluster", **openshift)) == (400, "E7278")
    user.post("/v2/vpc/createCluster", **openshift, cosInstanceCRN="crn:cos")
    user.settle()

    assert cluster(user)["masterKubeVersion"] == "4.21.35_1537_openshift"
    assert user.get("/v2/alb/getClusterAlbs", cluster="shop").status_code == 400
    assert user.sim.inventory("cluster")[0].usable


@pytest.mark.parametrize(
    ("faults", "end"), [([], "1.37"), ([Fault("master_update_fails")], "1.36")]
)
def test_a_master_update_shows_late_and_ends_deployed_even_if_it_fails(user, faults, end):
    user.sim.seed_cluster("shop", version="1.36")
    user.sim.add_faults(*faults)
    user.send("PUT", "/v1/clusters/shop", action="update", version="1.37")

    before, during, after = user.sequence(lambda: cluster(user)["masterKubeVersion"])

    assert (before[:4], during[-9:], after[:4]) == ("1.36", "(pending)", end)
    assert cluster(user)["lifecycle"]["masterState"] == "deployed"


def test_a_master_moves_one_minor_version_at_a_time(user):
    def update(version):
        return user.post("/v2/updateMaster", cluster="shop", version=version)

    user.sim.seed_cluster("shop", version="1.34")
    assert refusal(update("1.34")) == (409, "E0120")
    assert update("1.36").status_code == 403
    assert update("1.35").status_code == 204
    assert refusal(update("1.36")) == (400, "Ef9cc")


@pytest.mark.parametrize(
    ("fault", "states"),
    [
        (Fault("odd_cluster_state", state="musing"), ["musing", "normal"]),
        (Fault("cluster_fails"), ["deploying", "deploy_failed"]),
    ],
)
def test_faults_change_the_states_of_a_create(user, fault, states):
    user.sim.add_faults(fault)
    user.post("/v1/clusters", **CLASSIC)
    assert user.sequence(lambda: cluster(user)["state"]) == states


def test_a_private_only_cluster_gets_one_late_private_alb_and_no_hostname(user):
    def albs():
        listed = user.get("/v1/alb/clusters/shop").json()["alb"] or []
        return [(alb["albType"], alb["enable"]) for alb in listed]

    created = user.post("/v1/clusters", **CLASSIC | {"publicVlan": ""}).json()["id"]
    assert user.sequence(albs) == [[], [("private", False)]]
    assert cluster(user)["ingress"]["hostname"] == ""

    user.post("/v1/alb/albs", albID=f"private-cr{created}-alb1", enable=True)
    assert user.sequence(albs, 100) == [[("private", False)], [("private", True)]]


def test_a_secret_is_missing_at_first_and_holds_its_name_while_deleting(user):
    def call(verb, **more):
        return user.post(f"/ingress/v2/secret/{verb}Secret", cluster="shop", name="tls", **more)

    def read():
        secret = user.get("/ingress/v2/secret/getSecret", cluster="shop", name="tls").json()
        return secret.get("code") or f"{secret['status']} {secret['crn']}"

    user.sim.seed_cluster("shop")
    call("create", crn="a")
    assert user.sequence(read, 200) == ["E0024", "creating a", "created a"]
    call("update", crn="b")
    assert user.sequence(read, 100) == ["created a", "updated b"]
    call("delete")
    assert call("create", crn="c").status_code == 409
    assert user.sequence(read, 100) == ["deleting b", "E0024"]
    assert call("create", crn="c").status_code == 201


def test_a_new_clusters_kubeconfig_is_late(user):
    created = user.post("/v2/vpc/createCluster", **VPC).json()["clusterID"]
    user.settle()

    statuses = user.sequence(lambda: user.get("/v2/getKubeconfig", cluster="shop").status_code, 200)

    assert statuses == [404, 503, 200]
    config = user.get("/v2/getKubeconfig", cluster="shop").json()
    assert config["clusters"][0]["cluster"]["server"].endswith(f"/kube/{created}")
    assert refusal(user.get("/v1/clusters/shop/config")) == (400, "G3917")


def test_a_cluster_can_be_given_another_kubeconfig(user):
    user.sim.seed_cluster("shop")
    user.sim.set_kubeconfig("shop", {"kind": "Mine"})

    archive = user.post("/v2/applyRBACAndGetKubeconfig", cluster="shop", format="zip").content

    assert zipfile.ZipFile(io.BytesIO(archive)).read("kube-config.yaml") == b'{"kind": "Mine"}'


def test_addons_install_update_and_leave_one_by_one(user):
    def configure(*addons, **flags):
        return user.send("PATCH", "/v1/clusters/shop/addons", addons=addons, **flags)

    def read():
        listed = user.get("/v1/clusters/shop/addons").json()
        return [(addon["version"], addon.get("healthState")) for addon in listed]

    user.sim.seed_cluster("shop")
    assert configure({"name": "istio"}, {"name": "nonsense"}, enable=True).status_code == 400
    configure({"name": "istio", "version": "1.23"}, enable=True)
    assert user.sequence(read, 200) == [[("1.23", None)], [("1.23", "normal")]]
    assert configure({"name": "istio", "version": "1.22"}, update=True).status_code == 400
    configure({"name": "istio", "version": "1.24"}, update=True)
    assert user.sequence(read, 200) == [[("1.24", "updating")], [("1.24", "normal")]]
    configure({"name": "istio"}, enable=False)
    assert user.sequence(read, 200)[-1] == []


def test_cluster_settings_take_effect_once(user):
    user.sim.seed_cluster("shop", "vpc-gen2")
    for _ in range(2):
        user.post("/v2/enableImageSecurity", cluster="shop")
        user.post(
            "/network/v2/outbound-traffic-protection",
            cluster="shop",
            operation="disable-outbound-protection",
        )
        user.post("/v2/enableKMS", cluster="shop", instance_id="i", crk_id="k")
        user.settle()

    assert cluster(user)["imageSecurityEnabled"]
    assert cluster(user)["features"]["keyProtectEnabled"]
    verbs = [effect.verb for effect in user.sim.effects()]
    assert verbs == ["set_image_security", "set_outbound_protection", "enable_kms"]


def test_tags_are_lower_cased_and_an_unknown_crn_fails_inside_a_200(user):
    def change(verb, crn, *names):
        document = {"resources": [{"resource_id": crn}], "tag_names": names}
        return user.http.post(f"/v3/tags/{verb}", json=document).json()["results"][0]["is_error"]

    user.sim.seed_cluster("shop")
    crn = cluster(user)["crn"]
    assert not change("attach", crn, "Env:Prod", "old")
    assert not change("detach", crn, "old")
    assert change("attach", "crn:v1:nothing", "a")
    listed = user.http.get("/v3/tags", params={"attached_to": crn}).json()
    assert listed["items"] == [{"name": "env:prod"}]


def test_access_tags_are_pairs_and_a_resource_has_up_to_250(user):
    def attach(*names):
        document = {"resources": [{"resource_id": cluster(user)["crn"]}], "tag_names": names}
        return user.http.post("/v3/tags/attach?tag_type=access", json=document)

    user.sim.seed_cluster("shop")
    assert attach("prod").status_code == 400
    assert not attach(*(f"n:{n}" for n in range(250))).json()["results"][0]["is_error"]
    assert attach("one:more").json()["results"][0]["is_error"]


def test_a_resource_group_is_found_by_name(user):
    group = user.sim.add_resource_group("prod")
    found = user.http.get("/v2/resource_groups", params={"name": "prod"}).json()["resources"]
    assert [item["id"] for item in found] == [group]
