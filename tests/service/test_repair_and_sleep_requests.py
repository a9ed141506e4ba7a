"""Repairs, sleeps and wakes under approval rules, from limited tokens, chat and schedules."""

import pytest
import yaml

from moorage.errors import Forbidden
from moorage.interfaces.chat.commands import run_command
from moorage.service.access.permissions import GrantedService
from moorage.service.configuration.loading import Configuration
from moorage.service.configuration.sections import Grant
from moorage.service.schedules.status import schedule_statuses
from support.consent import approve, edge, require, size_of
from support.notified import Jobs
from support.running_clusters import seed, unbalance, workers
from support.vpc_stacks import succeeded

HOUR = 3600
COMMANDS = {
    "replace-worker shop worker={worker}": "replace",
    "replace-worker shop --unhealthy --limit 1 --no-drain": "replace",
    "reboot-worker shop {worker}": "os_reboot",
    "reload-worker shop {worker}": "reload",
    "rebalance-pool shop default": "rebalance",
    "sleep-cluster shop size=0": "resize",
}


def chat(world, text, clusters=("sh*",)):
    grant = Grant(name="on-call", role="operator", clusters=list(clusters))
    access = GrantedService(world.service, Configuration(), grant, "test")
    return world.finish(run_command(access, text).run)


@pytest.mark.parametrize(("text", "verb"), COMMANDS.items())
def test_it_needs_the_cluster_in_scope_and_an_approval_of_replacements(world, text, verb):
    seed(world, "classic", size=2)
    if verb == "rebalance":
        unbalance(world.sim, "shop", "default")
    world.sim.break_worker(worker := workers(world)[0].id)
    require(world, "replace")
    text = text.format(worker=worker)

    with pytest.raises(Forbidden):
        chat(world, text, clusters=["dev"])
    run = chat(world, text)

    assert (run.state, world.sim.effects()) == ("awaiting_approval", [])
    succeeded(approve(world, run))
    assert len(world.sim.effects(verb)) == 1


def test_a_wake_takes_nothing_down_and_so_needs_no_approval(world):
    seed(world, "vpc-gen2", size=2)
    succeeded(chat(world, "sleep-cluster shop"))
    require(world, "delete", "replace")
    succeeded(chat(world, "wake-cluster shop"))
    assert size_of(world, "default") == 2


def test_schedules_sleep_and_wake_each_night_and_a_check_says_asleep(world, tmp_path, receiver):
    world.sim.seed_cluster("shop", size=1)
    succeeded(world.apply(edge(3)))
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(edge(3)))
    shop, file = {"cluster": "shop"}, {"file": "shop.yaml"}
    slots = [("sleep-cluster", shop), ("check", file), ("wake-cluster", shop), ("check", file)]
    first = int(world.clock() // HOUR) + 1
    schedules = [
        {"name": f"s{n}", "cron": f"0 {(first + n) % 24} * * *", "action": action, "params": params}
        for n, (action, params) in enumerate(slots)
    ]
    jobs = Jobs(
        world, tmp_path, schedules=schedules, notifications={"webhooks": [receiver.webhook]}
    )
    jobs.tick()

    def fire(day, number):
        world.clock.time = (first + 24 * day + number) * HOUR + 1
        jobs.tick()
        world.finish(world.moorage.run(schedule_statuses(jobs.backend)[number].last.run))
        jobs.tick()
        return schedule_statuses(jobs.backend)[number].last.outcome, size_of(world)

    night = [("started", 1), ("asleep", 1), ("started", 3), ("no_drift", 3)]
    assert [fire(day, number) for day in range(2) for number in range(4)] == 2 * night
    assert set(receiver.types()) == {"run.succeeded"}
