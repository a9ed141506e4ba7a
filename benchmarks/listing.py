"""`moorage clusters` on a large fleet, at the real rate limit and in real time."""

import tempfile
import time
from pathlib import Path

from moorage.config.settings import RATE_LIMIT
from moorage.simulator import Fault
from support.fleet import Fleet

WINDOW_SECONDS = 10
ANSWER_SECONDS = 0.1


def clusters(count=200, embedded=False):
    """The whole command, from the start of its process.

    The floor is the time that the limit alone imposes, were every answer instant: the first
    window's calls go out at once, and each further batch one window later.
    """
    with (
        tempfile.TemporaryDirectory() as folder,
        Fleet(Path(folder), time_scale=1, embedded=embedded, rate_limit=True) as fleet,
    ):
        for number in range(count):
            fleet.sim.seed_cluster(f"c{number}", "vpc-gen2" if number % 4 else "classic", size=3)
        fleet.sim.add_faults(Fault("latency", seconds=ANSWER_SECONDS))
        if not embedded:
            fleet.worker()
        began = time.monotonic()
        listed = fleet.run("clusters", "--json")
        seconds = time.monotonic() - began
        assert [row["workers"] for row in listed.json] == [3] * count, listed.err
        assert f" of {count} clusters" in listed.err, "no progress was shown"
        least_calls = count + 3  # each cluster's workers, two lists of clusters, and the versions
        return {
            "seconds": seconds,
            "time over the floor": seconds / ((least_calls - 1) // RATE_LIMIT * WINDOW_SECONDS),
            "calls": fleet.sim.count("iks.*"),
            "answers of 429": fleet.sim.count(status=429),
        }
