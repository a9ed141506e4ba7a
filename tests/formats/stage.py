"""A world in which scenarios are played, by a release or by today's code."""

import json
import lzma
from collections import Counter
from functools import cache
from pathlib import Path

import httpx
from formats import internals, raw_redis
from formats.cloud import Cloud, without_ids

from support.notified import Jobs
from support.world import World

FIXTURES = Path(__file__).with_name("format-1")
DURATIONS = FIXTURES / "durations.json"
SAMPLES = FIXTURES / "samples.json"
NAMES = FIXTURES / "names.txt"
LEDGERS = FIXTURES / "ledgers.json.xz"


@cache
def read(path):
    content = path.read_bytes()
    return json.loads(lzma.decompress(content) if path.suffix == ".xz" else content)


def apply(stack, **options):
    return {"verb": "apply", "stack": stack, "options": options}


def destroy(stack, **options):
    return {"verb": "destroy", "stack": stack, "options": options}


def act(action, params, **options):
    return {"verb": "act", "action": action, "params": params, "options": options}


class Stage(httpx.BaseTransport):
    """Collects the names that are stored along the way. It is the world's transport, since some
    are stored only while a write is out."""

    def __init__(self, server, folder):
        self.server, self.folder, self.redis = server, folder, server.client
        self.world = World(self.redis, durations=read(DURATIONS))
        self.cloud, self.names, self.rules = Cloud(self.world), set(), []
        self._transport, self.world.transport = self.world.transport, self
        self.world.restart()

    @property
    def moorage(self):
        return self.world.moorage.acting_as("ana", "python")

    def handle_request(self, request):
        if request.method != "GET":
            self.observe()
        return self._transport.handle_request(request)

    def observe(self):
        self.names |= raw_redis.names_in(self.redis)

    def ask(self, request, **options):
        options = request["options"] | options
        if request["verb"] == "act":
            return self.moorage.act(request["action"], request["params"], **options)
        return getattr(self.moorage, request["verb"])(self.world.load(request["stack"]), **options)

    def note_fingerprint(self, label, run_id):
        fingerprint = self.redis.hget(f"moorage:run:{run_id}", "fingerprint")
        self.names.add(f"fingerprint of {label}: {fingerprint}")

    def work_until(self, condition):
        self.world.work_until(lambda: self.observe() or condition())

    def until_written(self, route):
        before = self.world.sim.count(route, write=True)
        self.work_until(lambda: self.world.sim.count(route, write=True) > before)

    def until_stopped(self, run, state="succeeded"):
        self.work_until(lambda: self.moorage.summary(run.id).stopped)
        run = self.world.finish(run)
        assert run.state == state, run.error or run.detail
        return run

    def carry_out(self, label, request):
        """The generator keeps ledgers from along the way."""
        run = self.ask(request)
        self.note_fingerprint(label, run.id)
        self.until_stopped(run)

    def keep(self, label, *runs):
        """The generator keeps the ledger. Each of `runs` is (run, request, what it needs)."""
        self.observe()

    def require_approval(self, risks):
        self.rules = risks
        internals.require_approval(self.world, risks)

    def approve(self, run_id):
        return self.world.moorage.acting_as("ben", "python").approve(run_id)

    def tick(self, schedules):
        Jobs(self.world, self.folder, schedules=schedules).tick()

    def outcome(self):
        """What took effect in the cloud, what is there now, and who owns it."""
        sim = self.world.sim
        lines = [f"{each.type} {each.name}: {each.verb}" for each in sim.effects()]
        lines += [f"{each.type} {each.name}: exists" for each in sim.inventory()]
        lines += [
            f"owner of {key}: {stack.stack} {resource.resource}, ready: {resource.ready}"
            for stack in self.moorage.stacks()
            for resource in stack.resources
            for key in resource.objects
        ]
        return dict(sorted(Counter(map(without_ids, lines)).items()))
