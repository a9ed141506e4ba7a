"""Flower's rows against the ledger, with events that are lost, late or never sent."""

import json
import pickle
import random
from unittest.mock import Mock

import pytest

from moorage.config.links import public_url
from moorage.errors import InvalidInput
from moorage.interfaces.processes import flower_follower
from moorage.interfaces.processes.flower_follower import Follower
from moorage.interfaces.processes.flower_rows import Rows
from moorage.ledger import reading
from moorage.ledger.leases import Due
from moorage.service.admin.backup import back_up, restore
from moorage.service.admin.retention import expire_runs
from moorage.simulator import Fault
from moorage.tasks.rows import Row
from support import rollouts
from support.consent import approve, deny_one_write, edge, require, resize, stack
from support.iks_stacks import classic_pool
from support.running_clusters import die_at_writes
from support.world import load

CONSOLE = "https://ops.example/moorage"
OPEN = {"PENDING", "RECEIVED", "STARTED", "WAITING"}


class Window:
    """Flower without its server."""

    def __init__(self, world, most=1000, rows=None):
        self.rows = rows or Rows(max_tasks_in_memory=most)
        self.follower = Follower(world.service, most, CONSOLE)

    def look(self):
        for each in self.follower.read(self.rows.take_runs_heard_of(), self.rows.horizon):
            self.rows.correct(each)
        self.rows.trim()
        return self

    def hear(self, what, row_id, at, **fields):
        times = {"timestamp": at, "local_received": at, "clock": 1}
        named = {"name": row_id, "args": "", "hostname": "worker"}
        self.rows.event({"type": f"task-{what}", "uuid": row_id} | times | named | fields)

    def __getitem__(self, row_id):
        return self.rows.tasks.data[row_id]

    def runs(self):
        found = self.rows.search_engine.matching_ids("kwargs:row=run")
        return {row_id: self[row_id].state.lower() for row_id in found}

    def steps(self, run):
        rows = self.rows.tasks.data
        return {key: row.state for key, row in rows.items() if key.startswith(f"{run.id}.")}


@pytest.fixture(autouse=True)
def shop(world):
    world.sim.seed_cluster("shop", size=1)


def test_a_runs_row_follows_it_through_every_state_with_the_next_command(world):
    require(world, "all")
    window = Window(world)
    run = world.moorage.apply(load(edge(2)))

    def says(state, *words):
        row = window.look()[run.id]
        assert row.state == state == world.moorage.run(run.id).state.upper()
        assert all(each in row.result for each in words), row.result

    says("PLANNING", "stranded: ", "Start `moorage worker`")
    run = world.finish(run)
    says("AWAITING_APPROVAL", f"`moorage approve {run.id}`")
    deny_one_write(world)
    says("FAILED", "0 of 2 done", approve(world, run).error, f"`moorage resume {run.id}`")
    world.moorage.resume(run.id)
    world.work_until(lambda: "workers ready" in world.moorage.run(run.id).operations[1].detail)
    says("RUNNING", "1 of 2 done", "edge.zones[dal10]: 0 of 2 workers ready")
    world.finish(world.moorage.pause(run.id))
    says("PAUSED", f"`moorage resume {run.id}`")
    assert "PAUSED" in window.steps(run).values() and not OPEN & {*window.steps(run).values()}
    world.resume(run)
    says("SUCCEEDED", "2 of 2 done")

    assert set(window.steps(run).values()) == {"SUCCESS"}
    assert window[run.id].name == "apply shop"
    assert json.loads(window[run.id].kwargs)["console"] == f"{CONSOLE}/console/runs/{run.id}"


def test_a_write_in_doubt_gives_both_verdicts(world):
    die_at_writes(world, before=True)
    worker = world.sim.inventory(type="worker")[0].id
    run = world.act("reboot-worker", cluster="shop", worker=worker, drain=False)
    text = Window(world).look()[run.id].result
    assert run.error in text and "--assume done" in text and "--assume not-done" in text


@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_in_the_end_whichever_events_are_lost_or_late(world, seed, monkeypatch):
    rng, window, late = random.Random(seed), Window(world), []
    run_link = world.engine.run

    def run_and_report(run_id, op, link):
        chain = world.store.redis.hget(f"moorage:op:{run_id}:{op}", "chain") or "0"
        row_id, result = Row(Due(run_id, op, link, "", chain), link).id, run_link(run_id, op, link)
        ending = "succeeded" if result.status == "done" else result.status
        for what in ("received", "started", ending):
            if rng.random() < 0.6:
                late.append((what, row_id, world.clock(), result.text))
        return result

    def deliver(count):
        for _ in range(min(count, len(late))):
            what, row_id, at, text = late.pop(rng.randrange(len(late)))
            window.hear(what, row_id, at, result=text)

    monkeypatch.setattr(world.engine, "run", run_and_report)
    world.sim.add_faults(Fault("forbidden", write=True, route="iks.*", probability=0.3))
    stacks = (stack(name, pool=classic_pool(worker_pool_name=name)) for name in ("aa", "bb", "cc"))
    runs = [world.moorage.apply(load(each)) for each in stacks]
    while world.step():
        deliver(rng.randrange(4))
        if rng.random() < 0.3:
            window.look()
        if rng.random() < 0.02:
            window = Window(world, rows=pickle.loads(pickle.dumps(window.rows)))
        run = world.moorage.summary(rng.choice(runs).id)
        if run.state == "running" and rng.random() < 0.05:
            rng.choice((world.moorage.pause, world.moorage.cancel))(run.id)
        elif run.state in ("failed", "paused") and rng.random() < 0.2:
            world.moorage.resume(run.id)
    window.look()
    deliver(len(late))

    runs = [world.moorage.run(run.id) for run in runs]
    assert window.look().runs() == {run.id: run.state for run in runs}
    for run in runs:
        states = list(window.steps(run).values())
        assert not OPEN & set(states)
        assert states.count("FAILURE") == sum(op.state == "failed" for op in run.operations)


def test_a_rollout_and_each_of_its_runs_have_a_row(world, tmp_path, monkeypatch):
    rollouts.seed_fleet(world, tmp_path, monkeypatch)
    run = rollouts.roll_out(world, rollouts.CANARY, rollouts.PROD | {"approve": True})
    window = Window(world).look()
    assert (window[run.id].name, window[run.id].state) == ("rollout spring", "AWAITING_APPROVAL")
    assert "1 of 4 done" in window[run.id].result

    rollouts.approve(world, run)

    assert list(window.look().runs().values()) == ["succeeded"] * 5
    assert not window.steps(run)


def test_a_step_that_a_dead_worker_began_is_not_left_started(world):
    run = world.moorage.apply(load(edge(1)))
    window = Window(world)
    window.hear("started", f"{run.id}.plan.0.plan", world.clock())
    assert list(window.look().steps(run).values()) == ["WAITING"]


def test_steps_never_push_runs_out_and_only_ended_runs_grow_old(world, monkeypatch):
    monkeypatch.setattr(flower_follower, "SWEPT_IN_A_ROUND", 2)
    deny_one_write(world)
    failed = world.apply(edge(1))
    window = Window(world, most=3).look()
    ended = []
    for size in range(2, 7):
        ended.append(resize(world, size, "default"))
        assert window.look().runs()[ended[-1].id] == "succeeded"
    for number in range(50):
        window.hear("waiting", f"{ended[-1].id}.0.{number}.poll", world.clock() + number)

    kept = {run.id: run.state for run in (failed, *ended[-3:])}
    for each in (window, Window(world, most=3)):
        assert each.look().look().look().runs() == kept
        assert len(each.rows.tasks) == len(each.rows.search_engine.documents) == 4 + 3


def test_it_notices_a_restore_and_an_expiry(world, tmp_path):
    first = resize(world, 2, "default")
    run = world.moorage.apply(load(edge(1)))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    back_up(world.store, tmp_path / "backup")
    world.finish(run)
    later = resize(world, 3, "default")
    window = Window(world).look()
    assert window.runs() == dict.fromkeys((first.id, run.id, later.id), "succeeded")

    restore(world.store, tmp_path / "backup", world.service.caller, replace=True)
    assert window.look().runs() == {first.id: "succeeded", run.id: "paused"}
    world.clock.sleep(3600)
    expire_runs(world.store, 1)
    assert window.look().runs() == {run.id: "paused"}


def test_a_plan_has_no_run_row_and_no_event_can_change_one(world):
    plan, run = world.plan(edge(1)), resize(world, 2, "default")
    window = Window(world).look()
    window.hear("started", f"{plan.id}.plan.0.plan", world.clock())
    window.hear("failed", run.id, world.clock(), exception="no")
    assert window.look().runs() == {run.id: "succeeded"}
    assert list(window.steps(plan).values()) == ["SUCCESS"]


def test_a_round_that_redis_cuts_short_forgets_nothing(world, monkeypatch):
    run = resize(world, 2, "default")
    window = Window(world).look()
    window.hear("started", f"{run.id}.plan.0.plan", world.clock())
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(reading, "standings", Mock(side_effect=OSError))
        window.look()
    assert set(window.look().steps(run).values()) == {"SUCCESS"}


@pytest.mark.parametrize("url", ["ops.example", "javascript:alert(1)", "https://a:b@ops.example"])
def test_a_public_url_that_is_no_base_url_is_refused(url):
    with pytest.raises(InvalidInput, match="MOORAGE_PUBLIC_URL"):
        public_url({"MOORAGE_PUBLIC_URL": url})
