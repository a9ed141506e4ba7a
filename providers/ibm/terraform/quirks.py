"""Corrections for the kinds that Terraform's provider stores otherwise than a stack declares."""

from collections.abc import Callable
from typing import Any

from ..iks.reads.pools import is_service_label
from .instances import Instance, Inventory, blocks, is_empty, text_of

CLUSTERS = ("ibm_container_cluster", "ibm_container_vpc_cluster")
POOLS = ("ibm_container_worker_pool", "ibm_container_vpc_worker_pool")
RULE = "ibm_is_security_group_rule"
MANIFEST = "kubernetes_manifest"

# What the provider fills in beyond a kind's own outputs, in a resource or in one of its blocks.
# Anything else that is set and has no place in a stack is reported.
COMPUTED = frozenset(
    """
    id crn href name region state status version deleted related_crn resource_controller_url
    resource_crn resource_group_name resource_name resource_status health_reasons health_state
    health_status worker_pools workers_info worker_num vpe_service_endpoint_url offering
    replicas resize issuer_name cloud_cert_instance_id user_managed last_updated_timestamp
    managed_addons allowed_upgrade_versions deprecated min_kube_version min_ocp_version options
    supported_kube_range target_version vlan_spanning_required default_address_prefixes
    public_address_ranges security_group subnets rules resolution_binding_count servers
    configuration routing_table_crn attached_load_balancer_pool_members availability access_mode
    failsafe_policy_actions private_ip session_persistence_http_cookie_name type object
    advanced_health_checks_supported fqdn_pool_members_supported instance_groups_supported
    mtls_supported security_group_supported source_ip_session_persistence_supported udp_supported
    """.split()  # noqa: SIM905
)
_DEFAULT_POOL = (
    *("flavor", "machine_type", "worker_count", "default_pool_size", "zones", "labels"),
    *("worker_labels", "taints", "operating_system", "hardware", "disk_encryption"),
    *("private_vlan_id", "public_vlan_id", "secondary_storage", "host_pool_id"),
    *("kms_instance_id", "crk", "kms_account_id"),
)


def is_called(cluster: Instance, name_or_id: str) -> bool:
    return bool(name_or_id) and name_or_id in (cluster.text("id"), cluster.text("name"))


def _drop(instance: Instance, *names: str) -> None:
    for name in names:
        instance.values.pop(name, None)


def _own_labels(instance: Instance, _: Inventory) -> None:
    for name in ("labels", "worker_labels"):
        if isinstance(labels := instance.values.get(name), dict):
            instance.values[name] = {k: v for k, v in labels.items() if not is_service_label(k)}


def _cluster(cluster: Instance, inventory: Inventory) -> None:
    """Terraform never updates the default pool's attributes, so that pool may be long gone."""
    _own_labels(cluster, inventory)
    values = cluster.values
    required = ("machine_type",) if cluster.type == CLUSTERS[0] else ("flavor", "zones")
    missing = [name for name in required if is_empty(values.get(name))]
    if cluster.remembered or missing:
        cluster.ignore_changes += _DEFAULT_POOL
    for pool in inventory.of_type(*POOLS) if missing else ():
        if is_called(cluster, pool.text("cluster")):
            values |= {name: pool.values.get(name) for name in missing}
            inventory.note(cluster, f"{' and '.join(missing)}: taken from {pool.address}.")
            break


def _classic_pool(pool: Instance, inventory: Inventory) -> None:
    _own_labels(pool, inventory)
    _drop(pool, "zones")  # computed, from attachments that are resources of their own


def _alb(alb: Instance, inventory: Inventory) -> None:
    values = alb.values
    values["alb_id"] = values.get("alb_id") or values.get("id")
    clusters = inventory.of_type(*CLUSTERS)
    alb.depends_on += [each.address for each in clusters if is_called(each, alb.text("cluster"))]
    if not (values.get("enable") and alb.text("alb_type") == "private"):
        _drop(alb, "user_ip")
    if values.get("enable") is True:
        _drop(alb, "disable_deployment")
    _drop(alb, "cluster", "zone", "type")


def _addons(addons: Instance, inventory: Inventory) -> None:
    if addons.values.pop("manage_all_addons", None):
        inventory.note(addons, "manage_all_addons is left out: only the listed ones are touched.")


def _rule(rule: Instance, inventory: Inventory) -> None:
    """State may hold both forms, with zeros for the numbers of another protocol."""
    values = rule.values
    for protocol in ("tcp", "udp", "icmp"):
        for block in blocks(values.pop(protocol, None)):
            if rule.text("protocol") in ("", protocol):
                values["protocol"] = protocol
                values |= {name: value for name, value in block.items() if value is not None}
    if rule.text("protocol") != "icmp":
        _drop(rule, "type", "code")
    elif 0 in (values.get("type"), values.get("code")):
        why = "Terraform may store 0 for an ICMP type or code that is not set"
        inventory.note(rule, f"{why}. If the plan shows more than an adoption, remove the 0.")
    if rule.text("protocol") not in ("tcp", "udp"):
        _drop(rule, "port_min", "port_max")
    elif values.get("port_min") or values.get("port_max"):
        values["port_min"] = values.get("port_min") or 1
        values["port_max"] = values.get("port_max") or 65535


def _subnet(subnet: Instance, _: Inventory) -> None:
    if subnet.text("ipv4_cidr_block"):
        _drop(subnet, "total_ipv4_address_count")


def _lb(lb: Instance, inventory: Inventory) -> None:
    if lb.text("profile") == "dynamic":  # what the cloud calls an application load balancer
        _drop(lb, "profile")
    # A group that a target resource attaches shows here too, and must have one owner.
    attached = {
        target.text("security_group")
        for target in inventory.of_type("ibm_is_security_group_target")
        if lb.text("id") and target.text("target") == lb.text("id")
    }
    if isinstance(groups := lb.values.get("security_groups"), list):
        lb.values["security_groups"] = [g for g in groups if text_of(g) not in attached]


def _lb_pool(pool: Instance, _: Inventory) -> None:
    actions = [block.get("action") for block in blocks(pool.values.get("failsafe_policy"))]
    if actions == ["fail"]:  # the cloud's default
        _drop(pool, "failsafe_policy")


def _listener(listener: Instance, _: Inventory) -> None:
    values = listener.values
    if values.get("port_min") != values.get("port_max"):
        _drop(listener, "port")
    elif values.get("port"):
        _drop(listener, "port_min", "port_max")
    if values.get("https_redirect_listener"):
        older = {
            "listener": [{"id": values.pop("https_redirect_listener")}],
            "http_status_code": values.pop("https_redirect_status_code", None),
            "uri": values.pop("https_redirect_uri", None),
        }
        values["https_redirect"] = values.get("https_redirect") or [older]


def _member(member: Instance, _: Inventory) -> None:
    if member.values.get("target_id"):
        _drop(member, "target_address")  # the address that the target has now


def _manifest(manifest: Instance, inventory: Inventory) -> None:
    """Which cluster it is in is the provider's setting, and no state or plan holds that."""
    values: dict[str, Any] = manifest.values
    for manager in blocks(values.pop("field_manager", None)):
        values["force_conflicts"] = manager.get("force_conflicts")
    for name in ("wait", "wait_for"):
        if not is_empty(values.pop(name, None)):
            inventory.note(manifest, f"{name} is left out: Moorage's `wait_for` has another form.")
    named = [
        each.values.get("cluster_name_id")
        for each in inventory.instances
        if each.data and each.type == "ibm_container_cluster_config"
    ] or [each.values.get("id") or each.values.get("name") for each in inventory.of_type(*CLUSTERS)]
    if inventory.manifest_cluster:
        values["cluster"] = inventory.manifest_cluster
    elif len(set(map(text_of, named))) == 1 and text_of(named[0]):
        values["cluster"] = named[0]
        inventory.note(manifest, "taken to be in the only cluster that the file names.")


QUIRKS: dict[str, Callable[[Instance, Inventory], None]] = {
    "ibm_container_cluster": _cluster,
    "ibm_container_vpc_cluster": _cluster,
    "ibm_container_worker_pool": _classic_pool,
    "ibm_container_vpc_worker_pool": _own_labels,
    "ibm_container_alb": _alb,
    "ibm_container_vpc_alb": _alb,
    "ibm_container_addons": _addons,
    "ibm_is_subnet": _subnet,
    RULE: _rule,
    "ibm_is_lb": _lb,
    "ibm_is_lb_pool": _lb_pool,
    "ibm_is_lb_pool_member": _member,
    "ibm_is_lb_listener": _listener,
    MANIFEST: _manifest,
}
