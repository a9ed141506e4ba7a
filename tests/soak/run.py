"""The soak: real workers and a real Redis under chaos, judged from the cloud's side.

python tests/soak/run.py --operations 1000 --kills 100
python tests/soak/run.py --operations 1000 --failovers 50
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from soak.chaos import Chaos
from soak.failovers import Failovers
from soak.lifecycle import requests, short_requests

from moorage import Unavailable
from moorage.service.runs.run_service import UNREPLICATED
from support.fleet import Fleet
from support.redis_server import wait_for
from support.replicated_redis import SentinelGroup

QUOTAS = {"vpc.vpcs": 1000, "vpc.load_balancers": 1000, "iks.clusters": 1000}


class Team:
    def __init__(self, fleet, name, totals, short):
        self.fleet, self.name, self.totals = fleet, name, totals
        self.stages = (short_requests if short else requests)(fleet.moorage, name)
        self.stage, self.started = 0, {}

    def advance(self):
        """True once its last stage is done. Safe to call again after Redis was away."""
        runs = [
            self._run(request, f"{self.name}/{self.stage}/{number}")
            for number, request in enumerate(self.stages[self.stage])
        ]
        if not all(run.state == "succeeded" for run in runs):
            return False
        if self.stage == 0:
            self._check_usable()
        self.totals.update(runs=len(runs), operations=sum(run.operations_total for run in runs))
        self.stage += 1
        return self.stage == len(self.stages)

    def _run(self, request, key):
        moorage, started = self.fleet.moorage, self.started
        if key not in started:
            if UNREPLICATED in (run := request(idempotency_key=key)).warnings:
                self.totals["requests sent again, as no replica confirmed them"] += 1
                raise Unavailable(UNREPLICATED)
            started[key] = run.id
        summary = moorage.summary(started[key])  # raises if the run was lost
        if summary.stopped and summary.state != "succeeded":
            self._give_a_verdict(moorage.run(summary.id))
        return summary

    def _give_a_verdict(self, run):
        """The one pause allowed: a call that may not be repeated, and that did nothing."""
        operation = next((op for op in run.operations if op.state in ("paused", "failed")), None)
        assert operation and "could take effect twice" in operation.detail, f"{run.id}: {run.error}"
        self.fleet.moorage.resume(run.id, assume="not-done", operation=operation.resource)
        self.totals["pauses for a call that may not be repeated"] += 1

    def _check_usable(self):
        moorage = self.fleet.moorage
        owned = {
            object_id
            for run_id in self.started.values()
            for resource in moorage.stacks(moorage.summary(run_id).stack)[0].resources
            for object_id in resource.objects.values()
        }
        unusable = [i for i in self.fleet.sim.inventory() if i.id in owned and not i.usable]
        assert not unusable, f"succeeded, but not usable: {unusable}"


def soak(folder, operations, kills, failovers, teams, seed, time_scale, gap, minutes, short=False):
    rng, totals = random.Random(seed), Counter()
    with ExitStack() as stack:
        group = stack.enter_context(SentinelGroup(folder)) if failovers else None
        fleet = stack.enter_context(
            Fleet(folder, time_scale, redis=group, seed=seed, quotas=QUOTAS)
        )
        fleet.sim.add_mix(0.2)
        chaos = Failovers(fleet, rng, failovers) if failovers else Chaos(fleet, rng)
        active, made = [], []
        began = next_blow = next_report = time.monotonic()
        while True:
            wanted = totals["operations"] < operations or chaos.kills < (failovers or kills)
            while wanted and len(active) < teams:
                made.append(Team(fleet, f"team{len(made) + 1}", totals, short))
                active.append(made[-1])
            if not active:
                break
            now = time.monotonic()
            assert now < began + minutes * 60, (
                f"still running: {fleet.moorage.runs(state='running')}"
            )
            if now >= next_blow:
                chaos.strike()
                next_blow = time.monotonic() + rng.uniform(0, 2 * gap)
            chaos.tend()
            for team in list(active):
                with suppress(Unavailable):
                    if team.advance():
                        active.remove(team)
            if now >= next_report:
                print(f"{totals['operations']} operations, {chaos.kills} kills", file=sys.stderr)
                next_report = now + 30
            time.sleep(0.2)
        for run_id in (each for team in made for each in team.started.values()):
            assert _state_at_rest(fleet, run_id) == "succeeded", run_id
        return {**totals, **chaos.done, **judge(fleet), "seconds": round(time.monotonic() - began)}


def _state_at_rest(fleet, run_id):
    """A failover can take back a run's last steps, which it then makes again."""

    def stopped():
        with suppress(Unavailable):
            return (summary := fleet.moorage.summary(run_id)).stopped and summary.state

    return wait_for(stopped, f"run {run_id}")


def judge(fleet):
    sim = fleet.sim
    made = Counter((e.type, e.parent, e.name) for e in sim.effects("create"))
    duplicates = [thing for thing, times in made.items() if times > 1]
    duplicates += [worker for worker, times in sim.disruptions().items() if times > 1]
    assert not duplicates, f"took effect twice: {duplicates}"
    assert not sim.inventory(), f"orphans: {sim.inventory()}"
    return {"writes": sim.count(write=True) - sim.count("iam.*"), "effects": len(sim.effects())}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--operations", type=int, default=1000, help="at least this many")
    parser.add_argument("--kills", type=int, default=100, help="at least this many")
    parser.add_argument("--failovers", type=int, default=0, help="of Redis, in place of the kills")
    parser.add_argument("--short", action="store_true", help="only clusters, pools and masters")
    parser.add_argument("--teams", type=int, default=14, help="how many work at once")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time-scale", type=float, default=0.004)
    parser.add_argument("--gap", type=float, default=3, help="mean seconds between blows")
    parser.add_argument("--minutes", type=float, default=40, help="give up after this long")
    folder = Path(tempfile.mkdtemp(prefix="moorage-soak-"))
    print(f"Logs are in {folder}", file=sys.stderr)
    print(json.dumps(soak(folder, **vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
