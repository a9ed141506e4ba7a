"""Routes for managed add-ons."""

from typing import Any

from ...http.routing import Call
from ...messages import ApiError, Response, reply
from ...world import World
from ..model import Addon, Cluster
from .protocol import Fields, api, bad_request, body, find_cluster

# Oldest first; the last is the default.
CATALOGUE = {
    "alb-oauth-proxy": ["2.0.0"],
    "cluster-autoscaler": ["1.2.3", "1.2.4", "2.0.0"],
    "debug-tool": ["2.0.0"],
    "ibm-storage-operator": ["1.0"],
    "istio": ["1.22", "1.23", "1.24"],
    "openshift-data-foundation": ["4.18.0", "4.19.0"],
    "static-route": ["1.0.0"],
    "vpc-block-csi-driver": ["5.1", "5.2"],
    "vpc-file-csi-driver": ["1.2", "2.0"],
}
HEALTH_STATUS = {"normal": "Addon Ready", "critical": "Addon Not Ready"}


def _upgrades(name: str, version: str) -> list[str]:
    return CATALOGUE[name][CATALOGUE[name].index(version) + 1 :]


def _offer(name: str, version: str) -> dict[str, Any]:
    offer = {"name": name, "version": version, "targetVersion": CATALOGUE[name][-1]}
    upgrades = _upgrades(name, version)
    return {
        **offer,
        **({"allowed_upgrade_versions": upgrades} if upgrades else {}),
        "deprecated": False,
        "vlan_spanning_required": False,
    }


def _view(addon: Addon) -> dict[str, Any]:
    state = {
        "healthState": addon.health,
        "healthStatus": HEALTH_STATUS.get(addon.health),
        "options": addon.options,
    }
    return _offer(addon.name, addon.version) | {key: v for key, v in state.items() if v}


@api.route("GET", "/v1/addons", "list_addon_offers")
def list_offers(_: Call) -> Response:
    return reply(200, [_offer(name, v) for name, offered in CATALOGUE.items() for v in offered])


@api.route("GET", "/v1/clusters/{cluster}/addons", "list_addons")
def list_addons(call: Call) -> Response:
    addons = filter(call.world.visible, find_cluster(call).addons.values())
    return reply(200, list(map(_view, addons)))


@api.route("PATCH", "/v1/clusters/{cluster}/addons", "configure_addons")
def configure_addons(call: Call) -> Response:
    cluster, fields = find_cluster(call), body(call)
    update, enable = fields.get("update", False), fields.get("enable", False)
    # Vet them all first, so that a refusal changes nothing.
    wanted = {name: rest for name, *rest in map(_read, fields.objects("addons"))}
    for name, (version, _) in wanted.items():
        present = cluster.addons.get(name)
        if update and not (
            present and version in (present.version, *_upgrades(name, present.version))
        ):
            raise bad_request(f"The add-on '{name}' cannot be updated to {version}.")
        if enable and not update and present and (present.leaving or present.version != version):
            raise ApiError(409, "", f"The add-on '{name}' is already installed.")
    for name, (version, options) in wanted.items():
        present = cluster.addons.get(name)
        if present is None:
            if enable:
                _install(call, cluster, name, version, options)
        elif present.leaving:
            continue
        elif update and present.version != version:
            present.version, present.health, present.usable = version, "updating", False
            _settle(call.world, present)
            call.effect("update", present)
        elif not (update or enable):
            _remove(call, cluster, present)
    return reply(200, {})


def _read(fields: Fields) -> tuple[str, str, str]:
    name, version = fields.text("name"), fields.get("version", "")
    if name not in CATALOGUE or (version and version not in CATALOGUE[name]):
        raise bad_request(f"The add-on '{name}' is not offered at version '{version}'.")
    return name, version or CATALOGUE[name][-1], fields.get("options", "")


def _install(call: Call, cluster: Cluster, name: str, version: str, options: str) -> None:
    cluster.addons[name] = addon = Addon(
        id=f"{cluster.id}/{name}",
        name=name,
        parent=cluster.id,
        account=cluster.account,
        version=version,
        options=options,
    )
    _settle(call.world, call.world.add(addon))
    call.effect("create", addon)


def _settle(world: World, addon: Addon) -> None:
    def done() -> None:
        addon.health = "critical" if fails else "normal"
        world.set_usable(addon, not fails)

    fails = world.faults.take("addon_fails", addon.name)
    addon.then(world, "iks.addon_change", done)


def _remove(call: Call, cluster: Cluster, addon: Addon) -> None:
    addon.leaving, addon.health, addon.usable = True, "pending", False
    addon.then(
        call.world, "iks.addon_change", lambda: call.world.remove(cluster.addons.pop(addon.name))
    )
    call.effect("delete", addon)
