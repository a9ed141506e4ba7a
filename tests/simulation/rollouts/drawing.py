"""The fleet and the rollout that a seed draws."""

from dataclasses import dataclass
from datetime import UTC, datetime

from support.rollouts import HEALTHY, SHOP

PERIOD = 3600  # every window opens on the hour
DURING = {
    "stack": "quiet",
    "resources": {"net": {"kind": "ibm_is_vpc", "name": "quiet-${cluster.name}"}},
}
# Each with its parameters. The last changes no node, and so is the quickest.
ACTIONS = {
    "upgrade-cluster": {"version": "1.35"},
    "update-workers": {},
    "update-master": {"version": "1.35"},
}


@dataclass(frozen=True)
class Cluster:
    name: str
    account: str
    vpc: bool
    size: int
    stage: int


@dataclass(frozen=True)
class Drawn:
    file: dict
    clusters: list[Cluster]
    open_for: dict[int, float]  # by stage: seconds from each full hour, if it has a window
    freeze: tuple[float, float]
    rule: str  # the risk that needs approval, if any
    rule_account: str


def draw(rng, accounts, now):
    action = rng.choices(list(ACTIONS), (2, 5, 1))[0]
    params = dict(ACTIONS[action])
    if action != "update-master":
        params |= {"drain": rng.random() < 0.5, "max_unavailable": rng.choice((1, 1, 2))}
    count = rng.choice((2, 2, 3, 3, 4))
    stage_count = rng.randint(1, min(count, 3))
    clusters = [
        Cluster(
            f"c{number}",
            rng.choice(accounts),
            vpc=rng.random() < 0.6,
            size=rng.choice((1, 1, 2, 3)),
            stage=min(number, stage_count - 1),
        )
        for number in range(count)
    ]
    # Barely longer than the longest step, so that it closes in mid-roll.
    lasts = (1080 if action == "update-workers" else 1320) + rng.choice((0, 20, 200))
    stages, open_for, windowed = [], {}, rng.random() < 0.6
    for place in range(stage_count):
        stage = {
            "name": f"s{place}",
            "account": accounts,
            "clusters": [each.name for each in clusters if each.stage == place],
            "at_once": rng.choice((1, 2, 3)),
            "tolerate": rng.choice((0, 0, 1)),
            "approve": rng.random() < 0.15,
        }
        if rng.random() < 0.3:
            stage["soak"] = f"{rng.choice((30, 200))}s"
        if windowed and rng.random() < 0.2:
            stage["window"] = "always"
        elif windowed:
            open_for[place] = lasts
        stages.append(stage)
    file = {"rollout": "drawn", "action": action, "params": params, "stages": stages}
    if windowed:
        file["window"] = {"cron": "0 * * * *", "lasts": f"{lasts}s"}
    freeze = (0, 0)
    if rng.random() < 0.2:
        begins = round(now + rng.choice((0, 1000, 4700)))
        freeze = (begins, begins + rng.choice((100, 5000)))
        file["freeze"] = dict(zip(("from", "to"), map(_moment, freeze), strict=True))
    if rng.random() < 0.6:
        file |= {"healthy": HEALTHY, "connections": SHOP}
    if rng.random() < 0.25:
        file["during"] = DURING
    rule = rng.choice(("", "", "replace", "delete", "all"))
    return Drawn(file, clusters, open_for, freeze, rule, rng.choice(("", *accounts)))


def _moment(time):
    return datetime.fromtimestamp(time, UTC).isoformat()
