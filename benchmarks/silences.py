"""Creates silences in a real Alertmanager through lost answers and `kill -9`, and counts them."""

import json
import random
import sys
import time
from collections import Counter
from contextlib import suppress
from functools import partial

import httpx
from rig import HERE, Rig
from stores import start_postgres, start_temporal

from moorage.config.settings import Settings
from moorage.errors import Conflict
from moorage.ledger.store import Store
from moorage.service.moorage import Moorage
from moorage.service.runs.run_service import RunService
from moorage.stacks.loader.loading import load_file
from support.debian_servers import alertmanager
from support.redis_server import RedisServer
from support.relay import Relay

PROGRAMS = HERE / "silencers"
KILLS = 4
LOST_SHARE = 0.1
LATE_SHARE, LATE_SECONDS = 0.02, 5
PATIENCE_SECONDS = 600


class Trial(Rig):
    """Kills the worker as every so many creates have reached the relay, and starts another."""

    def __init__(self, count, late_share):
        super().__init__()
        self.clusters = [f"c{n}" for n in range(count)]
        self.late_share, self.chance = late_share, random.Random(0)
        self.worker, self.creates, self.killed = None, 0, []
        self.server = self.enter_context(alertmanager())
        self.relay = self.enter_context(Relay(self.server, self._fate, LATE_SECONDS))
        self.api = f"{self.relay.url}/api/v2"

    def _fate(self, method, path):
        if method != "POST":
            return None
        self.creates += 1
        is_due = self.creates >= (len(self.killed) + 1) * len(self.clusters) / (KILLS + 1)
        if is_due and len(self.killed) < KILLS and self.worker not in self.killed:
            self.killed.append(self.worker)
            self.worker.kill()
        drawn = self.chance.random()
        return "lost" if drawn < LOST_SHARE else "late" if drawn > 1 - self.late_share else None

    def play(self, command, env, has_ended):
        began = time.monotonic()
        self.worker = self.spawn(sys.executable, *command, env=env)
        while not has_ended() and time.monotonic() < began + PATIENCE_SECONDS:
            time.sleep(0.1)
            if self.worker.poll() == -9:
                self.worker = self.spawn(sys.executable, *command, env=env)
        seconds = time.monotonic() - began
        assert len(self.killed) == KILLS, (self.folder / "log").read_text()[-3000:]
        time.sleep(LATE_SECONDS + 1 if self.late_share else 0)
        listed = httpx.get(f"{self.server}/api/v2/silences", trust_env=False).json()
        made = Counter(each["matchers"][0]["value"] for each in listed)
        return {
            "duplicates": made.total() - len(made),
            "stranded": len(self.clusters) - len(made),
            "seconds": seconds,
        }


def moorage(trial, repeatable):
    redis = trial.enter_context(RedisServer(durable=True))
    env = {"MOORAGE_REDIS_URL": redis.url}
    ours = Moorage._around(RunService.on(Store(redis.client), Settings.from_env(env)))
    given = {"url": trial.api, "clusters": json.dumps(trial.clusters), "repeatable": repeatable}
    run = ours.apply(load_file(PROGRAMS / "stack.yaml", given))
    asked_about = set()

    def has_ended():
        if not (summary := ours.summary(run.id)).stopped or summary.pause_reason != "doubt":
            return summary.stopped
        # As a person would, who has looked and found nothing.
        for each in ours.run(run.id).operations:
            if "--assume" in each.detail:
                asked_about.add(each.resource)
                with suppress(Conflict):
                    ours.resume(run.id, assume="not-done", operation=each.resource)
        return False

    figures = trial.play(("-m", "moorage", "worker", "--threads", 32), env, has_ended)
    unfinished = {op.resource for op in ours.run(run.id).operations if op.state != "succeeded"}
    figures["stranded"] = max(figures["stranded"], len(unfinished | asked_about))
    return figures | {"lines": _lines("stack.yaml")}


def peer(trial, program, start_store, step):
    env = {"STORE_URL": start_store(trial)[1], "ALERTMANAGER": trial.api, "STEP": step}
    command = (PROGRAMS / program, *trial.clusters)
    figures = trial.play(command, env, lambda: trial.worker.poll() not in (None, -9))
    assert not trial.worker.poll(), (trial.folder / "log").read_text()[-3000:]
    return figures | {"lines": _lines(*{program, "plain.py", f"{step}.py"})}


dbos = partial(peer, program="with_dbos.py", start_store=start_postgres)
temporal = partial(peer, program="with_temporal.py", start_store=start_temporal)
CONTENDERS = {
    "Moorage, repeatable": partial(moorage, repeatable="true"),
    "Moorage": partial(moorage, repeatable="false"),
    "DBOS": partial(dbos, step="plain"),
    "DBOS, looking first": partial(dbos, step="look_first"),
    "Temporal": partial(temporal, step="plain"),
    "Temporal, looking first": partial(temporal, step="look_first"),
}


def silences(count=500, late_share=0, names=tuple(CONTENDERS)):
    figures = {}
    for name in names:
        with Trial(count, late_share) as trial:
            figures |= {f"{name}: {what}": n for what, n in CONTENDERS[name](trial).items()}
    return figures


def _lines(*files):
    """Without blank lines, docstrings and imports."""
    lines = (line for file in files for line in (PROGRAMS / file).read_text().splitlines())
    return sum(bool(line) and not line.startswith(('"""', "import ", "from ")) for line in lines)
