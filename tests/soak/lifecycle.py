"""One team's work in the soak: every kind and most actions, from first apply to destroy."""

from functools import partial

import yaml

from support.iks_stacks import classic_cluster, classic_pool
from support.samples import CRN, NEXT_VERSION, VERSION
from support.world import EXAMPLES, load


def requests(moorage, name):
    """Stages, one after another. The requests of a stage run together."""
    vpc, classic = f"{name}-vpc", f"{name}-classic"
    platform = yaml.safe_load((EXAMPLES / "platform.yaml").read_text()) | {"stack": vpc}
    resources = platform["resources"]
    resources["main"]["kube_version"] = VERSION
    resources["alb"] = _alb("ibm_container_vpc_alb", "us-south-1")
    documents = yaml.safe_load_all((EXAMPLES / "backups.k8s.yaml").read_text())
    namespace = next(each for each in documents if each["kind"] == "Namespace")
    resources["backups"] = {
        "kind": "kubernetes_manifest",
        "cluster": "${main.id}",
        "manifest": namespace,
    }
    platform = load(platform, {"name": vpc})
    old_style = load({"stack": classic, "resources": _classic_resources(classic)})

    def act(action, cluster, **params):
        return partial(moorage.act, action, {"cluster": cluster, **params})

    return [
        [partial(moorage.apply, platform), partial(moorage.apply, old_style)],
        [
            act("resize-pool", vpc, pool="web", size=2),
            act("update-master", classic, version=NEXT_VERSION),
        ],
        [
            act("replace-pool", vpc, pool="database", flavor="mx2.16x128", new_name="database2"),
            act("update-workers", classic, max_unavailable=2),
        ],
        [
            act("upgrade-cluster", vpc, version=NEXT_VERSION),
            act("rotate-certificate", classic, secret="shop-tls", crn=f"{CRN}2"),
        ],
        [act("sleep-cluster", vpc), act("sleep-cluster", classic, size=0)],
        [act("wake-cluster", vpc), act("wake-cluster", classic)],
        [partial(moorage.destroy, platform), partial(moorage.destroy, old_style)],
    ]


def short_requests(moorage, name):
    """A life of many small operations, without the rolls that take most of the other's time."""
    pools = {
        f"pool{number}": classic_pool(cluster="${main.id}", zones=2, worker_pool_name=f"p{number}")
        for number in range(6)
    }
    cluster = classic_cluster(name=name, kube_version=VERSION)
    stack = load({"stack": name, "resources": {"main": cluster, **pools}})
    return [
        [partial(moorage.apply, stack)],
        [partial(moorage.act, "update-master", {"cluster": name, "version": NEXT_VERSION})],
        [partial(moorage.destroy, stack)],
    ]


def _alb(kind, zone):
    return {"kind": kind, "cluster": "${main.id}", "zone": zone, "type": "private", "enable": True}


def _classic_resources(name):
    cluster = "${main.id}"
    return {
        "main": classic_cluster(name=name, kube_version=VERSION),
        "edge": classic_pool(cluster=cluster, zones=2),
        "alb": _alb("ibm_container_alb", "dal10"),
        "addons": {
            "kind": "ibm_container_addons",
            "cluster": cluster,
            "addons": [{"name": "debug-tool"}],
        },
        "certificate": {
            "kind": "ibm_container_alb_cert",
            "cluster_id": cluster,
            "secret_name": "shop-tls",
            "cert_crn": f"{CRN}1",
        },
    }
