"""One stack whose pools, listeners and members are drawn anew for each apply.

It has its own stream of chance, so the other seeds play as they would without it.
"""

import random

from support.lb_stacks import draw_parts
from support.samples import stack_of

SHARE_OF_SEEDS = 0.03


def is_drawn(seed):
    return random.Random(f"balancers {seed}").random() < SHARE_OF_SEEDS


def draw(rng, ground):
    """The stack, as it is at each apply. Its parts are on the load balancer of the ground."""
    parts = (draw_parts(rng) for _ in range(rng.choice((2, 2, 3))))
    return [stack_of("one", pools | listeners | hosts, ground) for pools, listeners, hosts in parts]
