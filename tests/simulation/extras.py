"""What only a share of the seeds draw, since each makes a seed slower.

They have their own stream of chance, so a test can pick seeds without playing them.
"""

import random
from dataclasses import dataclass

from moorage.simulator import ACCOUNT

OTHER_ACCOUNT, OTHER_KEY = "fedcba9876543210fedcba9876543210", "simulated-other-key"
SHARE_OF_SEEDS = 0.4


@dataclass(frozen=True)
class Rule:
    risk: str  # delete, replace or all
    account: str = ""
    cluster: str = ""  # a pattern; `{classic}` stands for the id of that cluster of the ground
    after: float = 0  # seconds until a worker whose file has it starts


@dataclass(frozen=True)
class Extras:
    second_account: bool = False
    second_region: bool = False
    rules: tuple[Rule, ...] = ()
    confirming: float = 0  # the chance that a person reads the plan first, and confirms it
    reviving: bool = False  # people send a stopped run's request again
    outside_changes: int = 0  # at most
    spoiled_answers: bool = False
    rate_limit: int = 0  # calls to a service in ten seconds


def draw_extras(seed):
    rng = random.Random(f"extras {seed}")
    if rng.random() >= SHARE_OF_SEEDS:
        return Extras()

    def sometimes(chance, *values):
        return rng.choice(values) if rng.random() < chance else 0

    second_account = rng.random() < 0.15
    outside_changes = sometimes(0.35, 1, 2, 3)
    wary = 0.6 if outside_changes else 0.35
    accounts = (ACCOUNT, OTHER_ACCOUNT) if second_account else (ACCOUNT, ACCOUNT, OTHER_ACCOUNT)
    rules = [
        Rule(
            rng.choice(("delete", "replace", "all")),
            sometimes(0.3, *accounts) or "",
            sometimes(0.3, "shop", "SHOP*", "*-vpc", "made*", "{classic}") or "",
            sometimes(0.15, 0.5, 20, 200),
        )
        for _ in range(sometimes(wary, 1, 2, 3))
    ]
    return Extras(
        second_account=second_account,
        second_region=rng.random() < 0.25,
        rules=tuple(rules),
        confirming=sometimes(wary, 0.5, 1),
        reviving=rng.random() < 0.5,
        outside_changes=outside_changes,
        spoiled_answers=rng.random() < 0.25,
        rate_limit=sometimes(0.15, 6, 10, 20),
    )
