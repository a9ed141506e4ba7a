"""`demo --guard`: the provider's calls for a reported failure, played bare and then guarded."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .....config.settings import Settings
from .....errors import InvalidInput
from .....simulator import Fault, Simulator
from .....simulator.server import Server
from .....simulator.terraform import configurations
from .....simulator.terraform.folder import prepare
from ...exits import FAILED
from ...render import output
from ...render.text import count, line

_SEEDED = "shop"


@dataclass(frozen=True)
class _Case:
    story: str
    resources: Callable[[], configurations.Resources]
    faults: tuple[Fault, ...] = ()
    options: tuple[str, ...] = ()
    time_scale: float = 0.01


_CASES = {
    "worker-pools": _Case(
        "Of five pool creates, two take effect and then answer 500. The provider sends them again.",
        configurations.pools,
        tuple(
            Fault("error_after_commit", route="iks.create_pool", contains=f"pool{n}", times=1)
            for n in (1, 2)
        ),
    ),
    "private-alb": _Case(
        "A private cluster reads as ready long before its ALBs exist.",
        configurations.private_cluster,
        options=("--wait-for-albs",),
        time_scale=0.005,
    ),
    "ingress-certificate": _Case(
        "A new Ingress secret reads 404 at first, and the provider reads it only once.",
        configurations.certificate,
        time_scale=0.1,
    ),
    "load-balancer": _Case(
        "A load balancer takes one change at a time, and the provider sends several at once.",
        configurations.load_balancer,
        (Fault("lb_reads_active"),),
    ),
}


def guard_demo(name: str) -> int:
    if name not in _CASES:
        raise InvalidInput(f"The guard cannot help with {name}. Use one of: {', '.join(_CASES)}.")
    case = _CASES[name]
    output.say(
        line((f"Demo: {name}, with and without the guard", "bold")),
        textwrap.fill(case.story, 78),
        "The cloud is simulated. A stand-in for Terraform makes the provider's recorded calls.",
    )
    guard = [sys.executable, "-P", "-m", "moorage", "guard", *case.options, "--"]
    bare = _apply(case, [], "terraform apply")
    guarded = _apply(case, guard, " ".join(["moorage", *guard[4:], "terraform apply"]))
    output.result({"case": name, "bare": bare, "guarded": guarded})
    return FAILED if guarded["exit_code"] else 0


def _apply(case: _Case, before: list[str], typed: str) -> dict[str, Any]:
    simulator = Simulator(time_scale=case.time_scale)
    simulator.seed_cluster(_SEEDED)
    simulator.add_faults(*case.faults)
    output.say(line(), line((f"$ {typed}", "bold")))
    with Server(simulator) as server, tempfile.TemporaryDirectory(prefix="moorage-demo-") as name:
        folder = Path(name)
        settings = replace(Settings.from_env(server.environment()), home=folder / "home")
        finished = subprocess.run(
            [*before, prepare(folder, case.resources()), "apply"],
            cwd=folder,
            env=settings.to_env(os.environ) | server.environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        saved = folder / "terraform.tfstate"
        held = json.loads(saved.read_text())["resources"] if saved.exists() else []
    # From the cloud's own records, and not from the guard's.
    made = len(simulator.effects("create"))
    orphans = made - sum("_alb." not in each["name"] for each in held)
    tainted = sum("tainted" in each["instances"][0]["attributes"] for each in held)
    verdict = (
        f"Exit code {finished.returncode}. The cloud made {count(made, 'object')}: "
        f"{orphans} orphaned, {tainted} tainted."
    )
    output.say(finished.stdout.rstrip(), line((verdict, "red" if finished.returncode else "green")))
    return {"exit_code": finished.returncode, "made": made, "orphaned": orphans, "tainted": tainted}
