"""Writes `format-1/` by running a release's own code. From the root of today's checkout:

    git worktree add ../release 5e9c324
    python -m venv ../release/.venv
    ../release/.venv/bin/pip install -c ../release/constraints.txt -e '../release[test]'
    PYTHONPATH=../release/tests:tests ../release/.venv/bin/python -P -m formats.generate

`moorage` and `support` are then the release's, and `formats` is today's. Run it to add a scenario,
never to make a failing test pass: today's code has no say in what it writes.
"""

import json
import lzma
import tempfile
from itertools import cycle
from pathlib import Path

import httpx
from formats import internals, raw_redis
from formats.cloud import without_ids
from formats.freezing import freeze_samples
from formats.reopening import Reopened
from formats.scenarios import scenarios
from formats.stage import FIXTURES, LEDGERS, NAMES, Stage

import moorage
from support.redis_server import RedisServer
from support.world import Death

# These also go through a backup.
BACKED_UP = (
    "ibm_container_worker_pool: create, lost answer to create pool edge",
    "ibm_is_lb: delete, accepted",
    "update vpc-gen2: update-workers, waiting",
    "replace_pool classic: autoscaled, waiting",
    "paused: by a person, in a roll",
    "confirmed: shrink by a stack, running, with nothing sent",
)


class Keeping(Stage):
    """Keeps a ledger where the scenario says, and in each request once it waits after a write."""

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.kept, self.outcomes = {}, {}
        self.after_link = lambda: None
        new_engine = self.world.new_engine
        self.world.new_engine = lambda client: self._watched(new_engine(client))
        self.world.restart()

    def _watched(self, engine):
        """A quick write is sent, seen and verified in one `World.step`, so look between links."""
        run = engine.run

        def run_link(*arguments):
            try:
                return run(*arguments)
            finally:
                self.after_link()

        engine.run = run_link
        return engine

    def keep(self, label, *runs):
        super().keep(label)
        self.kept[label] = self._ledger(runs)

    def _ledger(self, runs):
        backup = self.folder / "kept.backup"
        backup.unlink(missing_ok=True)
        internals.back_up(self.world, backup)
        return {
            "at": self.world.clock(),
            "tape": list(self.cloud.tape),
            "ids": self.cloud.ids(),
            "rules": self.rules,
            "runs": [{"id": run.id, "request": ask, "needs": needs} for run, ask, needs in runs],
            "redis": raw_redis.dump(self.redis),
            "backup": backup.read_text(),
        }

    def carry_out(self, label, request):
        run, effects, kept = self.ask(request), len(self.world.sim.effects()), {}
        self.note_fingerprint(label, run.id)

        def after_link():
            moment = self.moment(written=len(self.world.sim.effects()) > effects)
            if moment and moment not in kept and not self.moorage.summary(run.id).stopped:
                kept[moment] = self._ledger([(run, request, "nothing")]) | {"part": label}

        self.after_link = after_link
        self.until_stopped(run)
        self.after_link = lambda: None
        self.outcomes[label] = self.outcome()
        self.kept |= {f"{label}, {moment}": kept[moment] for moment in self.chosen(label, [*kept])}

    def moment(self, written):
        if written:
            return "accepted" if raw_redis.open_writes(raw_redis.dump(self.redis)) else "waiting"
        return None

    def chosen(self, label, moments):
        """A delete waits with its write open."""
        return moments[:1] if label == "delete" else moments[-1:]


class Unlucky(Keeping):
    """No write is answered, and every other one kills its worker. Keeps a ledger at each step."""

    mishaps, struck = None, None

    def carry_out(self, label, request):
        lost = ("lost answer to", httpx.ReadError("connection reset"))
        self.mishaps, self.sent = cycle([lost, ("death at", Death())]), set()
        super().carry_out(label, request)
        self.mishaps = None

    def handle_request(self, request):
        response = super().handle_request(request)
        steps = request.method != "GET" and raw_redis.open_writes(raw_redis.dump(self.redis))
        write = (str(steps), request.url, request.content)
        signs_in = "/identity/" in request.url.path or "RBAC" in request.url.path
        if not (self.mishaps and steps) or signs_in or write in self.sent:
            return response
        self.sent.add(write)
        what, mishap = next(self.mishaps)
        self.struck = f"{what} {without_ids(steps[0])}"
        raise mishap

    def moment(self, written):
        struck, self.struck = self.struck, None
        return struck

    def chosen(self, label, moments):
        """A stack rolls and replaces by the steps of the actions, whose scenarios keep them all."""
        return moments[::5] if label.startswith("update ") and len(moments) > 3 else moments


def record(server, folder, name, play):
    """A scenario's names, and its ledgers, each with how the release itself ends from there."""
    play(calm := Keeping(server, folder))
    kept = calm.kept
    if calm.outcomes:
        play(unlucky := Unlucky(server, folder))
        kept |= unlucky.kept
    ledgers = {f"{name}: {label}": ledger for label, ledger in kept.items()}
    for label, ledger in ledgers.items():
        reopened = Reopened(server, folder, ledger)
        reopened.finish()
        ledger["outcome"] = reopened.outcome()
        if part := ledger.pop("part", None):
            unlike = ledger["outcome"].items() ^ calm.outcomes[part].items()
            assert not unlike, f"{label} ends unlike an undisturbed run: {unlike}"
        if label not in BACKED_UP:
            del ledger["backup"]
    return calm.names, ledgers


def main(server, folder):
    today = Path(__file__).resolve().parents[2]
    assert Path(moorage.__file__).resolve().parent != today, "Run this with the release's Python."
    FIXTURES.mkdir(exist_ok=True)
    freeze_samples(server, folder)
    sections, ledgers, listed = [], {}, set()
    for name, play in scenarios().items():
        names, kept = record(server, folder, name, play)
        # Most Redis keys are in every scenario. Each is listed under the first.
        sections.append("\n".join([f"# {name}", *sorted(names - listed)]))
        listed |= {line for line in names if line.startswith("redis ")}
        ledgers |= kept
        print(f"{name}: {len(names)} names, {len(kept)} ledgers")
    assert {*BACKED_UP} <= {*ledgers}, {*BACKED_UP} - {*ledgers}
    NAMES.write_text("\n\n".join(sections) + "\n")
    LEDGERS.write_bytes(lzma.compress(json.dumps(ledgers).encode()))


if __name__ == "__main__":
    with RedisServer() as server, tempfile.TemporaryDirectory() as folder:
        main(server, Path(folder))
