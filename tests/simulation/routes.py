"""Manifests that reach their cluster through a kubeconfig, in some requests or in all.

They have their own stream of chance, so the other seeds play as they would without them.
"""

import random
import tempfile
from pathlib import Path

from moorage.stacks.model import DeclaredConnection
from moorage.workflows.model.connections import Connections
from support.kubeconfigs import kubeconfig, simulated, write

SHARE_OF_SEEDS = 0.06
CONNECTED = "shop"  # the name of the connection, and of its cluster
_FOLDER = tempfile.TemporaryDirectory()


def is_drawn(seed, extras):
    """Only where a name means one cluster, and rules go by names: a connection has no more."""
    plain = not any(rule.account or rule.cluster == "{classic}" for rule in extras.rules)
    alone = not (extras.second_account or extras.second_region)
    return plain and alone and random.Random(f"routes {seed}").random() < SHARE_OF_SEEDS


def connections(simulation):
    """What each worker's file declares."""
    file = Path(_FOLDER.name, f"{simulation.seed}.yaml")
    write(file, kubeconfig(lab=simulated(simulation.cloud, CONNECTED)))
    lab = DeclaredConnection(type="kubeconfig", fields={"kubeconfig": str(file)})
    return Connections({CONNECTED: lab})


def reroute(rng, script, cluster, share):
    for request in script:
        for resource in request.body["resources"].values():
            is_manifest = resource["kind"] == "kubernetes_manifest"
            if is_manifest and resource["cluster"] == cluster and rng.random() < share:
                del resource["cluster"]
                resource["connection"] = CONNECTED
    return script


def within_the_promise(faults, scripts):
    """Rivals that race are kept apart only if both may read the cluster's identity."""
    return [fault for fault in faults if not (scripts[1:] and "forbidden" in fault.kind)]
