"""Following, steering and inspecting runs."""

import json

import pytest

from moorage.errors import InvalidInput, Unavailable
from moorage.interfaces.cli import follow
from moorage.service.admin.backup import back_up, restore
from moorage.service.runs.starting import Caller
from moorage.simulator import Fault
from moorage.workflows.model.approvals import ApprovalRule
from support.iks_stacks import classic_pool, names


@pytest.fixture
def started(shell, pool):
    """A run whose pool exists, and whose zone is being attached."""
    run_id = shell("apply", pool, "--yes", "--detach", "--json").json["id"]
    shell.world.work_until(lambda: shell.world.sim.count("iks.add_zone"))
    return run_id


def test_a_failure_ends_with_its_cause_and_the_next_command(shell, pool):
    shell.world.sim.add_faults(Fault("forbidden", route="iks.create_pool"))
    failed = shell("apply", pool, "--yes", "--json")
    run_id = failed.json["id"]
    assert failed.code == 1
    assert "403" in failed.err.partition("Error: edge")[2]
    assert "If the cure is an edit of the stack, apply again" in failed.err
    assert failed.err.endswith(f"`moorage resume {run_id}`.\n")
    shell.world.sim.clear_faults()
    resumed = shell("resume", run_id, "--json")
    assert (resumed.code, resumed.json["id"], resumed.json["state"]) == (0, run_id, "succeeded")


def test_a_failure_that_an_edit_cures_says_to_apply_again(shell, pool, tmp_path):
    world, file = shell.world, tmp_path / "ledger.backup"
    run_id = shell("apply", pool, "--yes", "--detach", "--json").json["id"]
    world.work_until(lambda: world.moorage.summary(run_id).state == "running")
    back_up(world.store, file)
    assert shell("watch", run_id).code == 0
    restore(world.store, file, Caller("ada", "cli"), replace=True)

    failed = shell("resume", run_id)

    assert (failed.code, "adopt: true" in failed.err) == (1, True)
    assert "apply again" in failed.err.splitlines()[-1]
    assert "moorage resume" not in failed.err
    assert shell("apply", shell.stack(edge=classic_pool(adopt=True)), "--yes").code == 0


def test_a_resumed_operation_does_not_show_its_old_error(shell, pool):
    shell.world.sim.add_faults(Fault("forbidden", route="iks.create_pool"))
    run_id = shell("apply", pool, "--yes", "--json").json["id"]
    shell.world.sim.clear_faults()

    resumed = shell("resume", run_id).out

    running = [line for line in resumed.splitlines() if "edge: create running" in line]
    assert running[0].endswith("running: resumed")
    assert not any("403" in line for line in running)


def test_a_deadline_exits_3(shell):
    paused = shell("apply", shell.stack(edge=classic_pool(timeout="1m")), "--yes")
    assert paused.code == 3
    assert "at a deadline" in paused.err
    assert "moorage resume" in paused.err


def test_only_resume_lifts_a_pause(shell, pool, started):
    assert shell("pause", started, "--json").json["state"] == "paused"
    assert shell("watch", started).code == 3
    assert shell("apply", pool, "--yes").code == 3
    assert shell("resume", started, "--detach", "--json").json["state"] == "running"
    assert shell("watch", started).code == 0


def test_cancel_waits_for_an_open_write_and_says_what_is_left(shell, pool):
    shell.world.sim.add_faults(Fault("error_lands_later", route="iks.create_pool", seconds=100))
    run_id = shell("apply", pool, "--yes", "--detach", "--json").json["id"]
    shell.world.work_until(lambda: shell.world.sim.count("iks.create_pool"))
    cancelled = shell("cancel", run_id)
    assert cancelled.code == 0
    assert not shell.world.moorage.summary(run_id).settling
    assert "still there, and owned by shop" in cancelled.out.partition("Left behind")[2]
    assert "1 operation never began" in cancelled.out
    assert shell("watch", run_id).code == 4


def test_cancelling_a_failed_action_names_the_pool_that_it_leaves(shell):
    shell.world.sim.seed_cluster("other")
    shell.world.sim.add_faults(Fault("worker_fails", times=1))
    request = ("--cluster", "other", "--pool", "default", "--flavor", "big", "--yes", "--json")
    run_id = shell("run", "replace-pool", *request).json["id"]
    [operation] = shell("cancel", run_id, "--json").json["operations"]
    left, _, cause = operation["detail"].partition("; it had failed: ")
    assert left.partition("still there: ")[2].endswith("/default-temp")
    assert "provision_failed" in cause
    held = shell("stacks").out
    assert "default-temp" in held
    assert "@actions" not in held


def test_a_doubt_is_settled_by_the_command_that_it_prints(shell):
    shell.world.sim.seed_cluster("old", "vpc-gen2", size=1, version="1.32")
    shell.world.act("update-master", cluster="old", version="1.33")
    shell.world.sim.add_faults(Fault("error", route="iks.replace_worker", times=1))
    paused = shell("run", "update-workers", "--cluster", "old", "--no-drain", "--yes")
    assert paused.code == 3
    _, *verdict = paused.err.splitlines()[-1].split()
    assert "not-done" in verdict
    assert shell(*verdict).code == 0


def test_someone_else_approves_the_plan_that_they_are_shown(shell, pool):
    shell.world.approvals = ApprovalRule(frozenset({"all"}))
    shell.world.restart()
    waiting = shell("apply", pool, "--yes", "--json")
    run_id = waiting.json["id"]
    assert waiting.code == 3
    assert f"moorage approve {run_id}" in waiting.err
    assert shell("approve", run_id).code == 2

    shell.log_in("grace")
    assert shell("approve", run_id, "--plan-hash", "another").code == 2
    approved = shell("approve", run_id)
    assert approved.code == 0
    assert "+ create edge" in approved.out
    assert shell("watch", run_id, "--json").json["approved_by"] == "grace"


def test_ctrl_c_leaves_a_shared_run_going(shell, started):
    def press():
        raise KeyboardInterrupt

    shell.while_waiting = press
    left = shell("watch", started, "--json")
    assert (left.code, left.json["state"]) == (130, "running")
    assert f"moorage watch {started}" in left.err


@pytest.mark.parametrize("command", ["plan", "apply"])
def test_a_wait_says_once_that_no_worker_can_take_the_run(shell, pool, monkeypatch, command):
    monkeypatch.setattr(follow, "WORKER_CHECK_SECONDS", 0)
    assert shell(command, pool, typed="n\n").err.count("No worker can take this run") == 1


def test_a_wait_rides_out_a_brief_loss_of_redis(shell, started):
    def fail_once():
        shell.while_waiting = shell.world.step
        raise Unavailable("Redis cannot be reached.")

    shell.while_waiting = fail_once
    watched = shell("watch", started)
    assert watched.code == 0
    assert "Redis answers again" in watched.err


def test_a_lasting_loss_of_redis_names_the_run(shell, started, monkeypatch):
    def fail():
        raise Unavailable("Redis cannot be reached.")

    monkeypatch.setattr(follow, "REDIS_PATIENCE_SECONDS", 0)
    shell.while_waiting = fail
    watched = shell("watch", started, "--json")
    assert watched.code == 1
    assert f"moorage watch {started}" in watched.json["error"]


def test_runs_are_filtered_and_limited(shell, pool):
    first = shell("apply", pool, "--yes", "--json").json["id"]
    second = shell("destroy", pool, "--yes", "--detach", "--json").json["id"]

    def listed(*flags):
        return [run["id"] for run in shell("runs", "--json", *flags).json]

    assert listed() == listed("--stack", "shop") == [second, first]
    assert listed("--limit", 1) == [second]
    assert listed("--state", "succeeded") == listed("--before", second) == [first]
    assert listed("--stack", "other") == []
    assert f"{first}  apply shop    succeeded  2/2" in shell("runs").out


def test_an_unknown_state_is_refused_with_the_known_ones(world):
    with pytest.raises(InvalidInput, match=r"no state 'bogus'.*awaiting_approval"):
        world.moorage.runs(state="bogus")


def test_the_history_is_shown_and_exported(shell, started):
    shell("pause", started)
    assert "person (by ada via cli)" in shell("show", started).out
    exported = [json.loads(row) for row in shell("show", started, "--jsonl").out.splitlines()]
    history = shell("show", started, "--json").json["history"]
    assert exported == [{"run": started} | event for event in history]
    assert exported[-1]["type"] == "run.paused"


def test_forget_gives_up_ownership_and_deletes_nothing(shell, pool):
    shell("apply", pool, "--yes")
    assert 'pool = "edge"' in shell("stacks").out
    assert "edge.zones[dal10]" in shell("stacks", "shop").out
    forgotten = shell("forget", "shop", "edge", "--json").json["forgotten"]
    assert sorted(forgotten) == ["edge", "edge.zones[dal10]"]
    assert not any(stack["resources"] for stack in shell("stacks", "--json").json)
    assert "edge" in names(shell.world, "pool")
