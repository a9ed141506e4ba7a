"""What a seed draws before the clock starts: the cloud's faults, the hazards, and the requests."""

import json
from dataclasses import dataclass, field

from moorage.sdk.registry import ACTIONS
from moorage.simulator import Fault, presets
from moorage.simulator.tables import DURATIONS
from simulation import balancers, day_two, manifests, routes
from simulation.workers import Hazards
from support.samples import CRN, NEXT_VERSION, SAMPLES, parents, stack_of

# What the promise assumes of the cloud. Together they stay within the settle window.
STALEST_READ = 30
LONGEST_INVISIBLE = 120  # and a write lands at most 120 s after its answer, in the simulator

FAMILIES = [
    ["classic", "edge", "dal12", "extras", "alb", "cert", "tls", "settings"],
    ["gen2", "batch", "vpc_alb"],
    ["net", "prefix", "gateway", "front", "group", "rule"],
    ["lb", "backend", "member", "http", "group", "target"],
]
FAMILIES += [[address] for address in SAMPLES if not any(address in each for each in FAMILIES)]
# Parents that only fit together if the second is the stack's own whenever the first is.
GO_TOGETHER = [
    ("net", "front"),
    ("net", "group"),
    ("net", "lb"),
    ("net", "gen2"),
    ("lb", "backend"),
]
OBJECT_FAULTS = (
    *("cluster_fails", "odd_cluster_state", "odd_worker_state", "worker_fails", "secret_fails"),
    *("master_update_fails", "addon_fails", "vpc_list_lags", "vpc_resource_fails"),
    *("lb_reads_active", "lb_maintenance", "kube_forbidden", "kube_webhook_down"),
    "token_expires_early",
)


@dataclass
class Request:
    action: str  # apply, destroy, or the name of an action
    body: dict  # a stack, or the action's parameters
    options: dict = field(default_factory=dict)
    patience: float | None = None  # how long its user waits for it before making the next
    account: object = None
    made_at: float = 0

    @property
    def region(self):
        """The one that it states, if any."""
        return self.body.get("region") or self.options.get("region")


def draw_durations(rng):
    scale = rng.choices((0.01, 0.05, 0.3), (70, 27, 3))[0]
    return {name: seconds * scale * rng.uniform(0.7, 1.3) for name, seconds in DURATIONS.items()}


def draw_hazards(rng):
    """Each seed leaves some hazards out, so that the others get far enough to matter."""

    def sometimes(chance):
        return chance * rng.choice((0, 0, 0.5, 1, 2))

    return Hazards(
        crash=sometimes(0.002),
        freeze=sometimes(0.002),
        stall=sometimes(0.002),
        lost_connection=sometimes(0.002),
        steer=sometimes(0.002),
        bad_message=sometimes(0.05),
    )


def draw_faults(rng, extras):
    faults = []
    for kind in rng.sample(presets.AMBIGUOUS_WRITES + presets.HANGS, rng.choice((0, 1, 1, 2, 3))):
        faults.append(Fault(kind, write=True, probability=0.3, times=rng.choice((1, 1, 3))))
    if rng.random() < 0.2:
        kind = rng.choice(("rate_limited", "revoke_token", "forbidden"))
        faults.append(Fault(kind, write=True, probability=0.3, times=2))
    reads = ("error", "stray_404", "stray_522", "rate_limited", "not_json", "drop", "forbidden")
    for kind in rng.sample((*reads, "revoke_token"), rng.choice((0, 0, 1, 2))):
        faults.append(Fault(kind, write=False, probability=rng.choice((0.02, 0.1)), times=6))
    if rng.random() < 0.3:
        age = rng.choice((2, 10, STALEST_READ))
        faults.append(Fault("stale_read", seconds=age, probability=rng.choice((0.05, 0.3))))
    if rng.random() < 0.2:
        seconds = rng.choice((5, 30, LONGEST_INVISIBLE))
        faults.append(Fault("invisible", seconds=seconds, probability=0.4, times=2))
    if rng.random() < 0.2:
        faults.append(Fault("latency", seconds=rng.choice((1, 15)), probability=0.1, times=4))
    if extras.spoiled_answers:
        faults.append(Fault("spoiled", probability=rng.choice((0.03, 0.1, 0.3)), times=8))
    faults += [Fault(kind, probability=0.5, times=1) for kind in rng.sample(OBJECT_FAULTS, 2)]
    return faults


def draw_scripts(rng, ground, extras):
    """A list of requests for each of the users, who all work at the same time."""
    if extras.outside_changes and rng.random() < 0.8:
        return [_losing_script(rng, ground)]
    if rng.random() < (0.4 if extras.second_region else 0.18):
        cluster = rng.choice(("shop", "shop-vpc"))
        scripts = [[_action(rng, cluster, "default")] for _ in range(rng.choice((1, 1, 2)))]
        if rng.random() < 0.3:
            scripts[0].append(_action(rng, cluster, "default"))
        if rng.random() < 0.25:
            address = "edge" if cluster == "shop" else "batch"
            scripts.append(_Author(rng, "one", ground, [address]).script())
            scripts[-1].insert(1, _action(rng, cluster, address))
        return scripts
    large = rng.random() < 0.02
    family = list(SAMPLES) if large else rng.choices(FAMILIES, [len(f) for f in FAMILIES])[0]
    count = rng.randint(6, 12) if large else rng.choice((1, 1, 1, 2, 2, 3, 4))
    chosen = rng.sample(family, min(count, len(family)))
    scripts = [_Author(rng, "one", ground, chosen, family).script()]
    if rng.random() < 0.25:
        # A rival wants the same objects, or neighbours of them, perhaps in the first's cluster.
        if "classic" in chosen and rng.random() < 0.7:
            ground = ground | {"classic": SAMPLES["classic"].attributes["name"]}
        wanted = [rng.choice(rng.choice((chosen, family)))]
        scripts.append(_Author(rng, "two", ground, wanted).script())
    return scripts


def draw_day_two(rng, simulation, account):
    return [
        [Request(action, dict(body), patience=_patience(rng)) for action, body in script]
        for script in day_two.draw(rng, simulation, account)
    ]


def draw_balancer_edits(rng, ground):
    stacks = balancers.draw(rng, ground)
    return [[Request("apply", stack, {"prune": True}, _patience(rng)) for stack in stacks]]


def draw_manifest_edits(rng, ground):
    stacks = manifests.draw(rng, ground)
    applies = [Request("apply", stack, {"prune": True}, _patience(rng)) for stack in stacks]
    return [[*applies, Request("destroy", stacks[-1])]]


def draw_rerouted(rng, ground):
    """One stack or two that want the same object, and may gain resources that need a key."""
    names = ("one", "two")[: rng.choice((1, 2))]
    scripts = [_Author(rng, n, ground, ["settings"], ["cert", "settings"]).script() for n in names]
    share = 1 if names[1:] else rng.choice((0.5, 0.5, 1))
    return [routes.reroute(rng, script, ground["classic"], share) for script in scripts]


def _patience(rng):
    return rng.choice((1, 10, 100)) * rng.random() if rng.random() < 0.25 else None


def _losing_script(rng, ground):
    """Requests that take workers away, which is where an outside change matters."""
    if rng.random() < 0.5:
        names = (*2 * ("resize-pool", "update-workers"), "replace-pool")
        return [_action(rng, rng.choice(("shop", "shop-vpc")), "default", names)]
    address = rng.choice(("edge", "edge", "batch", "batch", "dal12", "classic", "gen2"))
    return _Author(rng, "one", ground, [address]).losing_script()


def _action(rng, cluster, pool, names=()):
    name = rng.choice(names or [each for each in ACTIONS if each not in day_two.ACTIONS])
    flavor = "c3c.16x16" if cluster == "shop" else "cx2.16x32"
    drain = {"drain": rng.random() < 0.5}
    roll = {"max_unavailable": rng.choice((1, 1, 2)), **drain}
    parameters = {
        "resize-pool": {"pool": pool, "size": rng.choice((1, 3))},
        "replace-pool": {"pool": pool, "flavor": flavor, **drain}
        | ({"new_name": "fresh"} if rng.random() < 0.4 else {}),
        "update-master": {"version": rng.choice((NEXT_VERSION, "1.36"))},
        "update-workers": roll | ({"pool": pool} if rng.random() < 0.5 else {}),
        "upgrade-cluster": {"version": NEXT_VERSION, **roll},
        "rotate-certificate": {
            "cluster": "shop",
            "secret": "theirs",
            "namespace": "web",
            "crn": f"{CRN}{rng.randint(3, 4)}",
        },
    }
    assert name in parameters, f"Add parameters for {name} to _action in {__file__}."
    return Request(name, {"cluster": cluster} | parameters[name], patience=_patience(rng))


class _Author:
    """Someone who writes a stack, and goes on editing it."""

    def __init__(self, rng, name, ground, addresses, family=()):
        self.rng, self.name, self.ground, self.family = rng, name, ground, family
        self.resources = {}
        self.moved = set()
        for address in addresses:
            self._add(address)

    def _add(self, address):
        if address in self.resources:
            return
        rng, sample = self.rng, SAMPLES[address]
        self.resources[address] = resource = sample.resource
        if sample.clash and rng.random() < 0.1:
            resource |= sample.clash | ({"adopt": True} if rng.random() < 0.5 else {})
        if rng.random() < 0.07:
            resource["protect"] = True
        if rng.random() < 0.03:
            resource["timeout"] = "20s"
        for first, second in GO_TOGETHER:
            if first in self.resources and second in parents(self.resources):
                self._add(second)

    def script(self):
        requests = [self._request()]
        for _ in range(self.rng.choice((0, 1, 1, 2, 3))):
            edits = (self._update, self._replace, self._remove, self._move, self._grow)
            others = (self._request, self._destroy, self._revert)
            requests.append(self.rng.choices(edits + others, (8, 3, 2, 1, 1, 1, 3, 1))[0]())
        return requests

    def losing_script(self):
        [resource] = self.resources.values()
        sizes = resource.keys() & {"size_per_zone", "worker_count"}
        resource |= dict.fromkeys(sizes, 2)
        requests = [self._request()]
        resource |= dict.fromkeys(sizes, self.rng.choice((1, 1, 3)))
        edits = (self._request, self._update, self._replace, self._destroy)
        return [*requests, self.rng.choices(edits, (3 * len(sizes), 1, 1, 3))[0]()]

    def _request(self, action="apply", **options):
        document = stack_of(self.name, self.resources, self.ground)
        text = json.dumps(document["resources"])
        for address in self.moved:
            text = text.replace(f"${{{address}.", f"${{{address}_moved.")
        document["resources"] = {
            self._address(address): resource
            | ({"moved_from": address} if address in self.moved else {})
            for address, resource in json.loads(text).items()
        }
        return Request(action, document, options, _patience(self.rng))

    def _address(self, address):
        return f"{address}_moved" if address in self.moved else address

    def _pick(self):
        return self.rng.choice(list(self.resources))

    def _update(self):
        address = self._pick()
        self.resources[address] |= self.rng.choice(SAMPLES[address].edits or [{}])
        return self._request()

    def _revert(self):
        address = self._pick()
        self.resources[address] |= SAMPLES[address].attributes
        return self._request()

    def _replace(self):
        address = self._pick()
        self.resources[address] |= self.rng.choice((SAMPLES[address].rebuild, {}))
        return self._request(replace=[self._address(address)] if self.rng.random() < 0.9 else [])

    def _remove(self):
        leaves = [address for address in self.resources if address not in parents(self.resources)]
        if len(self.resources) == 1:
            return self._destroy()
        del self.resources[self.rng.choice(leaves)]
        return self._request(prune=self.rng.random() < 0.8)

    def _move(self):
        self.moved.add(self._pick())
        return self._request()

    def _grow(self):
        self._add(self.rng.choice(self.family or list(self.resources)))
        return self._request()

    def _destroy(self):
        return self._request("destroy")
