"""What is news, where it happened, and how often it is said."""

import json
from dataclasses import replace

import pytest

from moorage.interfaces.cli.render import output
from moorage.interfaces.cli.render.run_view import runs_table, say_outcome, say_run
from moorage.ledger.leases import HEARTBEAT_SECONDS, Leases, WorkerInfo
from moorage.service.admin.health import check_runs
from moorage.service.notifications.slack_messages import run_message
from moorage.service.runs.stranding import PATIENCE_SECONDS, with_stranding
from moorage.simulator import Fault
from moorage.tasks.periodic import stand_in_jobs
from moorage.workflows.model.approvals import ApprovalRule
from support.iks_stacks import classic_pool
from support.notified import Jobs, target_of

GROW = {"cluster": "shop", "pool": "default", "size": 2}


class Service:
    """Two API processes, and heartbeats for whichever workers a test says are alive."""

    def __init__(self, world, folder, receiver):
        self.world, self.own = world, target_of(world)
        accounts, hooks = {"prod": {"id": self.own.account}}, {"webhooks": [receiver.webhook]}
        configuration = Jobs(world, folder, accounts=accounts, notifications=hooks).configuration
        self.backend = world.service.for_others(configuration)
        self.jobs = [job for _ in range(2) for job, _ in stand_in_jobs(self.backend)]

    def worker(self, problem="", **target):
        lane = replace(self.own, **target).lane
        return WorkerInfo(lane + problem, lane, "queue", "a cloud", problem)

    def wait(self, seconds, *alive):
        for _ in range(int(seconds / HEARTBEAT_SECONDS)):
            self.world.clock.sleep(HEARTBEAT_SECONDS)
            for each in alive:
                Leases(self.world.store, each.name).heartbeat(each)
            for job in self.jobs:
                job()

    def shown(self, run, **options):
        return with_stranding(self.backend, self.backend.run(run.id), **options)


@pytest.fixture
def service(world, tmp_path, receiver):
    world.sim.seed_cluster("shop", size=1)
    return Service(world, tmp_path, receiver)


@pytest.fixture
def show(service, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "2000")
    output.begin(as_json=False)

    def printed(run):
        say_run(service.shown(run), service.backend.events(run.id))
        say_outcome(service.shown(run))
        return "".join(capsys.readouterr())

    return printed


@pytest.mark.parametrize(
    "other",
    [
        None,
        {"account": "another"},
        {"read_only": True},
        {"cloud": "rehearsal"},
        {"account": "", "problem": "the key is refused"},
        {"problem": "the key is refused"},
    ],
)
def test_a_run_that_no_worker_can_serve_says_so_everywhere(world, service, receiver, show, other):
    run = world.moorage.act("resize-pool", GROW)
    world.work_until(lambda: world.sim.effects())
    service.wait(3 * PATIENCE_SECONDS, *([service.worker(**other)] if other else []))

    [notice] = receiver.payloads()
    assert notice["type"] == "run.stranded"
    data = notice["data"]
    assert (data["id"], data["account"], data["region"]) == (run.id, "prod", "us-south")
    assert service.shown(run).detail == f"stranded: {data['error']}"
    assert (show(run).count("is stranded"), show(run).count(data["error"])) == (1, 1)
    finding = check_runs(service.backend, embedded=False)
    assert finding.status == "problem" and run.id in finding.detail
    assert "another" not in service.shown(run, name_others=False).detail


def test_a_restart_is_no_news_and_each_stranding_is_told_once(world, service, receiver):
    run = world.moorage.act("resize-pool", GROW)
    for _ in range(3):
        service.wait(PATIENCE_SECONDS - 5)
        service.wait(5, service.worker())
    assert receiver.types() == []
    assert service.shown(run).detail == ""
    assert check_runs(service.backend, embedded=False).status == "ok"

    for _ in range(2):
        service.wait(3 * PATIENCE_SECONDS)
        service.wait(5, service.worker())
    assert receiver.types() == ["run.stranded"] * 2


def test_plans_and_runs_that_wait_for_a_person_are_not_stranded(world, service, receiver):
    world.approvals = ApprovalRule(frozenset({"all"}))
    world.restart()
    waiting = world.act("resize-pool", **GROW)
    world.moorage.act("resize-pool", GROW, dry_run=True)
    service.wait(3 * PATIENCE_SECONDS)

    assert receiver.types() == ["run.awaiting_approval"]
    assert "stranded" not in service.shown(waiting).detail
    assert check_runs(service.backend, embedded=False).status == "ok"


def test_the_api_leaves_notifications_to_the_workers_while_they_serve(world, service, receiver):
    world.act("resize-pool", **GROW)
    service.wait(10, service.worker())

    assert receiver.types() == []


def test_a_run_with_nothing_to_do_is_told_of_only_after_trouble(world, service, receiver):
    nothing = GROW | {"size": 1}
    assert world.act("resize-pool", **nothing).state == "succeeded"
    service.wait(5)
    assert receiver.types() == []

    run = world.moorage.pause(world.moorage.act("resize-pool", nothing).id)
    assert world.resume(run).operations == []
    service.wait(5)
    assert receiver.types() == ["run.paused", "run.succeeded"]


def test_a_run_s_account_and_region_are_wherever_it_is_shown(
    world, service, receiver, show, capsys
):
    run = world.act("resize-pool", **GROW)
    service.wait(5)

    [notice] = receiver.payloads()
    assert (notice["data"]["account"], notice["data"]["region"]) == ("prod", "us-south")
    assert "account prod, region us-south" in json.dumps(run_message(service.shown(run))["text"])
    assert "account prod, region us-south" in show(run)
    output.say(runs_table(service.backend.runs()))
    assert "prod us-south" in capsys.readouterr().out


@pytest.mark.parametrize("state", ["paused", "failed"])
def test_show_gives_the_trouble_once(world, show, state):
    if state == "failed":
        world.sim.add_faults(Fault("forbidden", write=True))
    run = world.apply({"stack": "shop", "resources": {"edge": classic_pool() | {"timeout": "3m"}}})

    assert run.state == state
    assert show(run).count(run.error.partition(": ")[2][:40]) == 1
