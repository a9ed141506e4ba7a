"""Small Kubernetes objects, and stacks that apply them to the cluster `shop`."""

import json

from moorage.providers.kubernetes.api.protocol import KUBERNETES
from moorage.transport.calls import Call


def stack_of(*documents, name="apps", **attributes):
    packed = document("List", "all", items=list(documents))
    manifest = packed if documents[1:] else documents[0]
    resource = {"kind": "kubernetes_manifest", "cluster": "shop", "manifest": manifest}
    return {"stack": name, "region": "us-south", "resources": {"app": resource | attributes}}


def document(kind, name, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def config_map(name="settings", **data):
    return document("ConfigMap", name, data=data)


def secret(**values):
    return document("Secret", "database", stringData=values)


def deployment(**container):
    labels = {"app": "web"}
    pod = {"containers": [{"name": "web", "image": "web:1", **container}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    return document("Deployment", "web", "apps/v1", spec=spec)


def job(name="migrate", image="migrate:1", **spec):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}
    return document("Job", name, "batch/v1", spec={"template": {"spec": pod}, **spec})


def annotated(body, **annotations):
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}


def hook(body, events, weight=0):
    return annotated(body, **{"helm.sh/hook": events, "helm.sh/hook-weight": str(weight)})


def crd(group, **properties):
    schema = {
        "type": "object",
        "properties": properties,
        "x-kubernetes-preserve-unknown-fields": True,
    }
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Widget", "plural": "widgets"}
    spec = {"group": group, "scope": "Cluster", "names": names, "versions": [version]}
    return document(
        "CustomResourceDefinition", f"widgets.{group}", "apiextensions.k8s.io/v1", spec=spec
    )


def apply_as_another(world, config_map):
    """As Terraform would, in the namespace `default`."""
    _send_as_another(
        world,
        "PATCH",
        f"/api/v1/namespaces/default/configmaps/{config_map['metadata']['name']}",
        {"fieldManager": "Terraform", "force": "true"},
        config_map,
        {"Content-Type": "application/apply-patch+yaml"},
    )


def delete_as_another(world, path):
    _send_as_another(world, "DELETE", path)


def _send_as_another(world, *call):
    [cluster] = world.sim.inventory("cluster")
    call = Call(KUBERNETES, *call, cluster_id=cluster.id)
    answer = world.client.session("us-south", world.clock()).prepare(call).send(lambda: True)
    assert answer.status in (200, 201), answer


def all_in_redis(redis):
    readers = {
        "string": redis.get,
        "hash": redis.hgetall,
        "set": redis.smembers,
        "list": lambda key: redis.lrange(key, 0, -1),
        "zset": lambda key: redis.zrange(key, 0, -1),
        "stream": redis.xrange,
    }
    return json.dumps(
        {key: readers[redis.type(key)](key) for key in redis.scan_iter()}, default=str
    )
