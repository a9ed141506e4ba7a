"""The calls that each resource type makes. A resource's arguments are its request's own fields."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from .clients import Failed, Provider

Arguments = Mapping[str, Any]


@dataclass(frozen=True)
class Type:
    # Yields the id as soon as it is known. An error after that taints the resource.
    create: Callable[[Provider, Arguments], Iterator[str]]
    read: Callable[[Provider, list[str]], Any]  # given the parts of the id
    delete: Callable[[Provider, list[str]], object]
    awaits_deletion: bool = True

    def exists(self, provider: Provider, id: str) -> bool:
        try:
            return self.read(provider, id.split("/")) is not None
        except Failed as failure:
            if failure.status == 404:
                return False
            raise

    def destroy(self, provider: Provider, id: str) -> None:
        self.delete(provider, id.split("/"))
        if self.awaits_deletion:
            provider.wait_until("its deletion", lambda: not self.exists(provider, id))


def _without(arguments: Arguments, *names: str) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in names}


def _last(id: str) -> str:
    return id.rpartition("/")[2]


def _pool_path(ids: list[str]) -> str:
    return f"/v1/clusters/{ids[0]}/workerpools/{ids[1]}"


def _cluster(provider: Provider, arguments: Arguments) -> Iterator[str]:
    yield (id := provider.iks("POST", "/v1/clusters", arguments)["id"])
    provider.wait_until(
        "its master", lambda: _read_cluster(provider, [id])["masterStatus"] == "Ready"
    )
    labels = {"sizePerZone": 0, "labels": {}, "state": "labels"}
    provider.iks("PATCH", _pool_path([id, "default"]), labels)


def _read_cluster(provider: Provider, ids: list[str]) -> Any:
    return provider.iks("GET", "/v2/getCluster", cluster=ids[0], **{"v1-compatible": ""})


def _first_alb(provider: Provider, arguments: Arguments) -> Iterator[str]:
    """As `element(cluster.albs, 0)`, from the one list that the cluster's create ends with."""
    if not (albs := provider.iks("GET", f"/v1/alb/clusters/{arguments['cluster']}").get("alb")):
        raise Failed("cannot use element function with an empty list")
    request = {"albID": albs[0]["albID"], "clusterID": arguments["cluster"], "enable": True}
    provider.iks("POST", "/v1/alb/albs", request)
    yield albs[0]["albID"]


def _vpc_cluster(provider: Provider, arguments: Arguments) -> Iterator[str]:
    yield (id := provider.iks("POST", "/v2/vpc/createCluster", arguments)["clusterID"])
    provider.wait_until("Ingress", lambda: _read_vpc_cluster(provider, [id])["ingress"]["hostname"])


def _read_vpc_cluster(provider: Provider, ids: list[str]) -> Any:
    return provider.iks("GET", "/v2/vpc/getCluster", cluster=ids[0])


def _pool(provider: Provider, arguments: Arguments) -> Iterator[str]:
    cluster, request = arguments["cluster"], _without(arguments, "cluster")
    id = provider.iks("POST", f"/v1/clusters/{cluster}/workerpools", request)["id"]
    yield f"{cluster}/{id}"
    provider.iks("GET", _pool_path([cluster, id]))


def _vpc_pool(provider: Provider, arguments: Arguments) -> Iterator[str]:
    cluster = arguments["cluster"]
    id = provider.iks("POST", "/v2/vpc/createWorkerPool", arguments)["workerPoolID"]
    yield f"{cluster}/{id}"

    def deployed() -> bool:
        workers = provider.iks("GET", "/v2/vpc/getWorkers", cluster=cluster, pool=id)
        return all(each["lifecycle"]["actualState"] == "deployed" for each in workers)

    provider.wait_until("its workers", deployed)


def _zone(provider: Provider, arguments: Arguments) -> Iterator[str]:
    cluster, pool = arguments["cluster"], _last(arguments["pool"])
    request = _without(arguments, "cluster", "pool")
    provider.iks("POST", f"{_pool_path([cluster, pool])}/zones", request)
    yield f"{cluster}/{pool}/{arguments['id']}"

    def ready() -> bool:
        workers = provider.iks("GET", f"/v1/clusters/{cluster}/workers", pool=pool)
        return all(each["state"] == "normal" for each in workers)

    provider.wait_until("its workers", ready)


def _read_zone(provider: Provider, ids: list[str]) -> Any:
    zones = provider.iks("GET", _pool_path(ids))["zones"] or ()
    return next((zone for zone in zones if zone["id"] == ids[2]), None)


def _secret(provider: Provider, arguments: Arguments) -> Iterator[str]:
    made = provider.iks("POST", "/ingress/v2/secret/createSecret", arguments)
    yield "/".join(ids := [arguments["cluster"], made["name"], made["namespace"]])
    provider.iks("GET", "/ingress/v2/secret/getSecret", **_secret_fields(ids))


def _secret_fields(ids: list[str]) -> dict[str, str]:
    return dict(zip(("cluster", "name", "namespace"), ids, strict=True))


def _vpc_type(template: str, *parents: str, mutex: str = "", method: str = "POST") -> Type:
    """`parents` are the arguments that fill the path. A `mutex` is one of the provider's own."""
    in_balancer = parents[:1] == ("lb",)

    def settle(provider: Provider, path: str) -> None:
        def is_settled() -> bool:
            item = provider.vpc("GET", path)
            return item.get("provisioning_status", item.get("status")) in ("active", "available")

        if not is_settled():
            provider.wait_until(path, is_settled, minutes=30)

    def write(provider: Provider, ids: list[str], verb: str, path: str, body: Any) -> Iterator[Any]:
        with provider.mutex(f"{mutex} {ids[0]}") if mutex else nullcontext():
            if in_balancer:
                settle(provider, f"/load_balancers/{ids[0]}")
            yield provider.vpc(verb, path, body)
            if in_balancer:
                provider.sleep(10)
                settle(provider, f"/load_balancers/{ids[0]}")

    def create(provider: Provider, arguments: Arguments) -> Iterator[str]:
        ids, body = [_last(arguments[name]) for name in parents], _without(arguments, *parents)
        for made in write(provider, ids, method, template.format(*ids), body or None):
            yield "/".join(ids if method == "PUT" else [*ids, made["id"]])
            if not parents:
                provider.sleep(10)
                settle(provider, f"{template}/{made['id']}")

    def path_of(ids: list[str]) -> str:
        return (template if method == "PUT" else f"{template}/{{}}").format(*ids)

    return Type(
        create,
        lambda provider, ids: provider.vpc("GET", path_of(ids)),
        lambda provider, ids: list(write(provider, ids, "DELETE", path_of(ids), None)),
    )


def _delete_subnet(provider: Provider, ids: list[str]) -> None:
    """A deleted load balancer's interfaces linger, and the provider waits them out."""

    def is_taken() -> bool:
        try:
            provider.vpc("DELETE", f"/subnets/{ids[0]}")
        except Failed as failure:
            if failure.status != 409:
                raise
            return False
        return True

    provider.wait_until("its interfaces to go", is_taken, minutes=10)


def _delete_cluster(provider: Provider, ids: list[str]) -> None:
    provider.iks("DELETE", f"/v1/clusters/{ids[0]}")


def _delete_pool(provider: Provider, ids: list[str]) -> None:
    provider.iks("DELETE", _pool_path(ids))


TYPES = {
    "ibm_container_cluster": Type(_cluster, _read_cluster, _delete_cluster),
    "ibm_container_vpc_cluster": Type(_vpc_cluster, _read_vpc_cluster, _delete_cluster),
    "ibm_container_alb": Type(
        _first_alb,
        lambda provider, ids: provider.iks("GET", f"/v1/alb/albs/{ids[0]}")["enable"] or None,
        lambda provider, ids: provider.iks("DELETE", f"/v1/alb/albs/{ids[0]}"),
    ),
    "ibm_container_worker_pool": Type(
        _pool, lambda provider, ids: provider.iks("GET", _pool_path(ids)), _delete_pool
    ),
    "ibm_container_vpc_worker_pool": Type(
        _vpc_pool,
        lambda provider, ids: provider.iks(
            "GET", "/v2/vpc/getWorkerPool", cluster=ids[0], workerpool=ids[1]
        ),
        _delete_pool,
    ),
    "ibm_container_worker_pool_zone_attachment": Type(
        _zone,
        _read_zone,
        lambda provider, ids: provider.iks("DELETE", f"{_pool_path(ids)}/zones/{ids[2]}"),
    ),
    "ibm_container_ingress_secret_tls": Type(
        _secret,
        lambda provider, ids: provider.iks(
            "GET", "/ingress/v2/secret/getSecret", **_secret_fields(ids)
        ),
        lambda provider, ids: provider.iks(
            "POST", "/ingress/v2/secret/deleteSecret", _secret_fields(ids)
        ),
        awaits_deletion=False,
    ),
    "ibm_is_vpc": _vpc_type("/vpcs"),
    "ibm_is_subnet": replace(_vpc_type("/subnets"), delete=_delete_subnet),
    "ibm_is_public_gateway": _vpc_type("/public_gateways"),
    "ibm_is_lb": _vpc_type("/load_balancers"),
    "ibm_is_lb_pool": _vpc_type("/load_balancers/{}/pools", "lb"),
    "ibm_is_lb_listener": _vpc_type("/load_balancers/{}/listeners", "lb", mutex="balancer"),
    "ibm_is_lb_pool_member": _vpc_type(
        "/load_balancers/{}/pools/{}/members", "lb", "pool", mutex="balancer"
    ),
    "ibm_is_security_group_target": _vpc_type(
        "/security_groups/{}/targets/{}", "group", "target", mutex="group", method="PUT"
    ),
}
