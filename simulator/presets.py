"""Ready-made sets of faults."""

from ..errors import InvalidInput
from .faults import Fault, unknown

AMBIGUOUS_WRITES = (
    "error_after_commit",
    "error",
    "error_lands_later",
    "drop_after_commit",
    "drop",
    "html_504",
    "not_json",
)
HANGS = ("hang_after_commit", "hang")

# Late ALBs, a secret's first 404 and a busy load balancer are how the cloud always behaves.
# Each case's preset adds lost answers and misleading reads on the same path.
PRESETS: dict[str, tuple[Fault, ...]] = {
    "worker-pools": (
        Fault("error_after_commit", route="iks.create_pool"),
        Fault("error_after_commit", route="iks.add_zone"),
    ),
    "private-alb": (
        Fault("odd_cluster_state", state="critical"),
        Fault("stray_404", route="iks.get_cluster", skip=2, times=1),
        Fault("error_after_commit", route="iks.enable_alb", times=1),
    ),
    "ingress-certificate": (Fault("invisible", route="iks.create_secret", seconds=60),),
    "load-balancer": (
        Fault("error_after_commit", route="vpc.create_load_balancer", times=1),
        Fault("lb_reads_active"),
    ),
    "cluster-and-crds": (
        Fault("error_after_commit", route="iks.create_cluster", times=1),
        Fault("error", route="iks.get_kubeconfig", status=503, times=1),
    ),
}


def preset(name: str) -> tuple[Fault, ...]:
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return PRESETS[name]


def mix(rate: float = 0.2, *, hangs: bool = False) -> list[Fault]:
    """Answers that share of writes ambiguously, and a quarter of that share of reads badly.

    The simulator's seed decides which. Hangs are optional because they cost real time over HTTP.
    """
    if not 0 <= rate <= 1:
        raise InvalidInput(f"The fault rate {rate} is not a share. Give a number from 0 to 1.")
    kinds = AMBIGUOUS_WRITES + (HANGS if hangs else ())
    share = rate / len(kinds)
    # A rule sees only the calls that earlier rules let through, so later ones need higher odds.
    faults = [
        Fault(kind, write=True, probability=min(1, share / (1 - share * position)))
        for position, kind in enumerate(kinds)
    ]
    reads = ("error", "stray_404", "stray_522", "rate_limited", "stale_read")
    faults += [Fault(kind, write=False, probability=rate / 4 / len(reads)) for kind in reads]
    return [*faults, Fault("invisible", probability=rate / 2)]
