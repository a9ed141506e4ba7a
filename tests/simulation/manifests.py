"""One stack of two manifests, whose objects come, change, move between them and go.

It has its own stream of chance, so the other seeds play as they would without it.
"""

import random

from simulation.violation import Violation, label
from support.kube_stacks import config_map, document, job
from support.samples import stack_of

SHARE_OF_SEEDS = 0.04


def is_drawn(seed):
    return random.Random(f"manifests {seed}").random() < SHARE_OF_SEEDS


def draw(rng, ground):
    """The stack, as it is at each apply."""
    names = [f"map-{number}" for number in range(rng.choice((3, 3, 12)))]

    def stack():
        objects = [config_map(name, mode=rng.choice("aab")) for name in names if rng.random() < 0.8]
        objects.append(job(image=rng.choice(("migrate:1", "migrate:1", "migrate:2"))))
        homes = {}
        for each in objects:
            homes.setdefault(rng.choice(("base", "base", "app")), []).append(each)
        resource = {"kind": "kubernetes_manifest", "cluster": "${classic.id}"}
        packed = {name: document("List", "all", items=items) for name, items in homes.items()}
        return stack_of("one", {n: resource | {"manifest": m} for n, m in packed.items()}, ground)

    return [stack() for _ in range(rng.choice((2, 2, 3)))]


def check_delete(what, request, thing):
    """What the stack still declares is deleted only to be made again in another form."""
    if request.action != "apply" or request.options.get("replace"):
        return
    for resource in request.body["resources"].values():
        for each in resource.get("manifest", {}).get("items", ()):
            same = (each["kind"], each["metadata"]["name"]) == (thing.kind.name, thing.key[1])
            if same and each.get("spec", {}) == thing.spec:
                raise Violation("outside the plan", f"{what}, and {label(thing)} is still declared")
