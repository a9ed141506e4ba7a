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
import yaml
from formats import internals, raw_redis
from formats.cloud import without_ids
from formats.reopening import Reopened
from formats.scenarios import scenarios
from formats.stage import DURATIONS, FIXTURES, LEDGERS, NAMES, SAMPLES, Stage, apply

import moorage
from moorage.simulator import tables
from support import samples
from support.kube_stacks import deployment, document
from support.redis_server import RedisServer
from support.world import EXAMPLES, Death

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


def quick_durations():
    """Few polls, yet every kind has a moment at which it waits."""
    waits = (
        "vpc.",
        "iks.secret_create",
        "iks.secret_update",
        "iks.secret_delete",
        "iks.alb_change",
    )
    return {
        name: 8 if name.startswith(waits) else seconds / 50
        for name, seconds in tables.DURATIONS.items()
    }


def rarer_lives():
    """Stacks and their edits, for the steps that no sample reaches."""

    def sample(address, **changes):
        return {address: samples.SAMPLES[address].resource | changes}

    documents = [*yaml.safe_load_all((EXAMPLES / "backups.k8s.yaml").read_text()), deployment()]
    documents[0]["spec"]["target"] = "nightly"
    dal12 = {"zone": "dal12", "private_vlan_id": "1002", "public_vlan_id": "2002"}
    tcp = {"name": "plain", "protocol": "tcp", "health_type": "tcp"}
    return {
        "a load balancer with its parts": (
            sample("lb") | sample("backend") | sample("member") | sample("http"),
            [],
        ),
        "a listener's protocol": (
            sample("backend") | {"plain": sample("backend", **tcp)["backend"]} | sample("http"),
            [{"http": {"protocol": "tcp", "default_pool": "${plain.id}"}}],
        ),
        "custom resources": (
            sample("settings", manifest=document("List", "all", items=documents)),
            [],
        ),
        "a VPC's defaults": (
            sample("net", default_security_group_name="usual", tags=["team:a"]),
            [{"net": {"tags": ["team:b"]}}],
        ),
        "a certificate fetched again": (sample("tls"), [{"tls": {"update_secret": 1}}]),
        "a zone's ALBs": (sample("dal12", wait_till_albs=True), []),
        "a pool's zones and system": (
            sample("edge"),
            [{"edge": {"zones": [dal12], "operating_system": "UBUNTU_22_64"}}],
        ),
        "a cluster that is normal": (sample("classic", wait_till="Normal"), []),
        "a cluster with one worker": (sample("gen2", wait_till="OneWorkerNodeReady"), []),
    }


def freeze_samples(server, folder):
    """The release's sample of each kind, and a tape of someone else's objects for it to lie on."""
    stage = Stage(server, folder)
    stage.cloud.control("seed_cluster", "shop", size=1, version=samples.VERSION)
    changes = {
        "net": {"name": "ground"},
        "front": {"name": "ground", "ipv4_cidr_block": "10.240.0.0/24"},
        "group": {"name": "ground"},
        "lb": {"name": "ground"},
        "backend": {"name": "web", "algorithm": "weighted_round_robin"},
        "gen2": {"name": "shop-vpc"},
    }
    resources = {name: samples.SAMPLES[name].resource | each for name, each in changes.items()}
    outputs = {name: f"${{{name}.id}}" for name in resources}
    run = stage.ask(apply(samples.stack_of("ground", resources, {}) | {"outputs": outputs}))
    ids = stage.until_stopped(run).outputs
    [ids["classic"]] = (each.id for each in stage.world.sim.inventory() if each.name == "shop")
    stage.world.clock.sleep(600)
    stage.cloud.control("clear_faults")  # a replay then ends here, with everything ready

    lives = {
        sample.kind: ({address: sample.resource}, [{address: edit} for edit in sample.edits])
        for address, sample in samples.SAMPLES.items()
    }
    stacks = {}
    for name, (resources, edits) in (lives | rarer_lives()).items():
        stacks[name] = {"create": samples.stack_of("sample", resources, ids)}
        for number, edit in enumerate(edits, 1):
            resources = {key: each | edit.get(key, {}) for key, each in resources.items()}
            changed = ", ".join(attribute for each in edit.values() for attribute in each)
            stacks[name][f"update {number} ({changed})"] = samples.stack_of(
                "sample", resources, ids
            )
    write_json(SAMPLES, {"ground": stage.cloud.tape, "stacks": stacks})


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


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1) + "\n")


def main(server, folder):
    today = Path(__file__).resolve().parents[2]
    assert Path(moorage.__file__).resolve().parent != today, "Run this with the release's Python."
    FIXTURES.mkdir(exist_ok=True)
    write_json(DURATIONS, quick_durations())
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
