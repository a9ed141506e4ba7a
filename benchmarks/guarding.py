"""What `moorage guard` costs when nothing goes wrong."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from moorage.simulator.terraform import configurations
from moorage.simulator.terraform.folder import prepare
from support.fleet import MOORAGE, Fleet

READER = """
import os, statistics, time, httpx
from moorage.simulator.terraform.clients import Provider
provider, times = Provider(os.environ, httpx.HTTPTransport(), time.sleep), []
for _ in range(500):
    began = time.perf_counter()
    provider.iks("GET", "/v1/clusters/shop/workers")
    times.append(time.perf_counter() - began)
print(statistics.median(times))
"""
GUARD = [*MOORAGE, "guard", "--"]


def _run(command, time_scale=0.1):
    """Its seconds, its start on the wall clock and its output. The guard starts its own Redis."""
    with (
        tempfile.TemporaryDirectory() as name,
        Fleet(Path(name), time_scale=time_scale, embedded=True) as fleet,
    ):
        fleet.sim.seed_cluster("shop")
        prepare(fleet.folder, configurations.pools())
        began = time.time()
        options = {"cwd": name, "env": os.environ | fleet.env, "capture_output": True}
        printed = subprocess.run(command, check=True, **options).stdout
        return time.time() - began, began, printed


def overhead(time_scale=0.25):
    """Five pools in three zones. The guard's start and end count towards its time."""
    bare, guarded = (_run([*how, "./terraform", "apply"], time_scale)[0] for how in ([], GUARD))
    reads = [json.loads(_run([*how, sys.executable, "-Pc", READER])[2]) for how in ([], GUARD)]
    _, began, printed = _run([*GUARD, sys.executable, "-Sc", "import time; print(time.time())"])
    return {
        "seconds for a bare apply": bare,
        "percent more when guarded": (guarded / bare - 1) * 100,
        "ms added to a read": (reads[1] - reads[0]) * 1000,
        "seconds to start": float(printed) - began,
    }
