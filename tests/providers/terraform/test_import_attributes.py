"""What the provider really stores becomes what a stack declares."""

import pytest

from moorage.stacks.loader.loading import load_text
from moorage.stacks.templates.references import resolve
from support.kube_stacks import config_map, document, secret
from support.terraform_json import (
    attributes,
    cluster,
    imported,
    pool,
    raw,
    resource,
    shown,
    subnet,
    vpc,
)

ATTACHMENT = "ibm_container_worker_pool_zone_attachment"


def manifest(body, **values):
    return resource("kubernetes_manifest.app", manifest=body, **values)


def test_a_cluster_is_declared_in_normal_form_and_its_default_pool_is_not_compared():
    stored = cluster(
        machine_type="b3c.4x16.encrypted",
        kube_version="1.30.4",
        default_pool_size=3,
        labels={"ibm-cloud.kubernetes.io/worker-pool-id": "p", "tier": ""},
        wait_till="ingressready",
        entitlement="",
        kms_config=[],
        taints=None,
        albs=[{"id": "alb1"}],
        workers_info=[{"id": "w1"}],
        timeouts={"create": "2h", "delete": None},
        subnet_id=["1154643"],
        webhook=[{"url": "https://hooks.example/token"}],
    )

    result = imported(shown(stored))

    assert result.document["resources"]["main"] == {
        "kind": "ibm_container_cluster",
        "name": "main",
        "kube_version": "1.30",
        "machine_type": "b3c.4x16",
        "labels": {"tier": ""},
        "datacenter": "fra02",
        "default_pool_size": 3,
        "timeouts": {"create": "2h"},
        "ignore_changes": ["machine_type", "labels", "default_pool_size"],
        "adopt": True,
        "protect": True,
    }
    assert result.notes == [
        "ibm_container_cluster.main: attributes that Moorage does not have are left out: "
        "subnet_id, webhook."
    ]


def test_a_cluster_that_terraform_itself_imported_borrows_a_machine_type_from_its_pool():
    result = imported(shown(cluster(machine_type=None), pool(machine_type="c3c.16x16")))

    assert attributes(result, "main")["machine_type"] == "c3c.16x16"
    assert result.document["resources"]["main"]["ignore_changes"] == ["machine_type"]


@pytest.mark.parametrize("spelling", ["edge", "edge-id", "main/edge-id"])
def test_names_and_ids_of_clusters_and_pools_become_references(spelling):
    result = imported(
        shown(
            cluster(),
            pool("other", id="x/1", cluster="elsewhere", worker_pool_name="edge"),
            pool(zones=[{"zone": "fra02", "private_vlan": "1", "worker_count": 2}]),
            resource(f"{ATTACHMENT}.zone", cluster="main-id", worker_pool=spelling, zone="fra02"),
        )
    )

    assert attributes(result, "other")["cluster"] == "elsewhere"
    assert attributes(result, "edge")["cluster"] == "${main.id}"
    assert "zones" not in attributes(result, "edge")
    assert attributes(result, "zone")["worker_pool"] == "${edge.worker_pool_name}"
    assert result.notes == []


@pytest.mark.parametrize(
    ("stored", "declared"),
    [
        (
            {"protocol": "tcp", "tcp": [{"port_min": 22, "port_max": 23}], "udp": [], "type": 0},
            {"protocol": "tcp", "port_min": 22, "port_max": 23},
        ),
        (
            {"udp": [{"port_min": 53, "port_max": 53}], "port_min": 53, "port_max": 53},
            {"protocol": "udp", "port_min": 53, "port_max": 53},
        ),
        ({"icmp": [{"type": 8, "code": None}], "port_min": 0}, {"protocol": "icmp", "type": 8}),
        ({"protocol": "all", "port_min": 0, "port_max": 0, "code": 0}, {}),
    ],
)
def test_a_rule_is_flat_whichever_forms_the_state_holds(stored, declared):
    rule = resource("ibm_is_security_group_rule.r", group="sg", direction="inbound", **stored)

    result = imported(shown(vpc(default_security_group="sg"), rule))

    group = {"group": "${net.default_security_group}", "direction": "inbound"}
    assert attributes(result, "r") == group | declared


def test_equal_rules_are_imported_once():
    rules = [
        resource(f"ibm_is_security_group_rule.{n}", id=n, group="sg", direction="inbound")
        for n in "ab"
    ]

    result = imported(shown(*rules), region="eu-de")

    assert list(result.document["resources"]) == ["a"]
    assert "cannot tell it from ibm_is_security_group_rule.a" in result.notes[0]


def test_references_never_form_a_circle():
    def listener(name, port, other):
        older = {"https_redirect_listener": other, "https_redirect_status_code": 301}
        values = {"id": f"lb/{name}", "lb": "lb", "port": port, "protocol": "http"}
        return resource(f"ibm_is_lb_listener.{name}", **values, **older)

    result = imported(shown(listener("a", 80, "b"), listener("b", 81, "a")))

    targets = [attributes(result, n)["https_redirect"][0]["listener"][0]["id"] for n in "ab"]
    assert targets == ["${b.id}", "a"]


def test_text_stays_exactly_that_text():
    texts = ["${a.b}", "$${a}", "y", "no", "1e3", "0o17", "007", "~", "a\n#b\n", "\u202e\x1b[1mé"]
    body = document("Widget", "w", "example.com/v1", spec={"${key}": texts, "size": 3})

    result = imported(shown(cluster(), manifest(body)))

    assert result.text.isascii()
    assert resolve(load_text(result.text).resources["app"].attributes["manifest"], None) == body


@pytest.mark.parametrize("form", ["shown", "raw"])
def test_a_sensitive_value_is_never_printed_but_may_become_a_reference(form):
    def marked(stored, name, *within):
        path = [{"type": "get_attr", "value": name}]
        path += [{"type": "index", "value": {"value": key, "type": "string"}} for key in within]
        marks = {name: dict.fromkeys(within, True) or True}
        return stored | {"sensitive_values": marks, "instance": {"sensitive_attributes": [path]}}

    resources = [
        vpc(id="hush-1"),
        marked(subnet(vpc="hush-1"), "vpc"),
        marked(pool(labels={"key": "hush-2"}), "labels", "key"),
        marked(vpc("other", name="Hush-3 is not valid"), "name"),
    ]

    result = imported({"shown": shown, "raw": raw}[form](*resources))

    assert "hush" not in (result.text + str(result.notes)).lower()
    assert attributes(result, "front")["vpc"] == "${net.id}"
    assert sorted(result.notes) == [
        "ibm_container_worker_pool.edge: labels is left out: it is sensitive.",
        "ibm_is_vpc.other: left out: its name is sensitive.",
    ]


def test_a_kubernetes_secret_is_left_out_even_if_nothing_marks_it():
    result = imported(shown(cluster(), manifest(secret(password="hush"))))

    assert "hush" not in result.text + str(result.notes)
    assert "${secret.NAME}" in result.notes[0]


def test_a_manifest_needs_to_know_its_cluster():
    typed = {"value": config_map(mode="a"), "type": ["object", {}]}
    app = manifest(typed, object=typed, field_manager=[{"force_conflicts": True}])

    assert attributes(imported(raw(cluster(), app)), "app") == {
        "cluster": "${main.id}",
        "manifest": config_map(mode="a"),
        "force_conflicts": True,
    }
    two = raw(cluster(), cluster("other"), app)
    assert "--cluster" in imported(two).notes[0]
    assert attributes(imported(two, cluster="other"), "app")["cluster"] == "${other.id}"


def test_a_value_that_no_stack_takes_costs_its_attribute_or_if_required_its_resource():
    delegated = [{"enable_hub": False, "resolver": [{"type": "delegated"}]}]
    system = [{"resolution_binding_count": 0, "resolver": [{"type": "system", "servers": [{}]}]}]

    result = imported(
        shown(vpc(name="Main VPC"), subnet(), vpc("a", dns=delegated), vpc("b", dns=system))
    )

    assert attributes(result, "front")["vpc"] == "net-id"
    assert (attributes(result, "a"), attributes(result, "b")) == ({"name": "a"}, {"name": "b"})
    assert [note.partition(" has a value")[0] for note in result.notes] == [
        "ibm_is_vpc.net: left out: its name",
        "ibm_is_vpc.a: dns is left out: it",
    ]
