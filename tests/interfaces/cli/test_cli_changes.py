"""plan, apply, destroy and run."""

import pytest

from moorage.sdk.registry import ACTIONS, action_named
from moorage.simulator import Fault
from support.iks_stacks import classic_cluster, classic_pool, names


def writes(shell):
    return shell.world.sim.count("iks.*", write=True)


def test_plan_reads_like_a_diff_and_writes_nothing(shell, pool):
    planned = shell("plan", pool)
    assert planned.code == 0
    assert "  + create edge  ibm_container_worker_pool\n" in planned.out
    assert '      + machine_type: "b3c.4x16"\n' in planned.out
    assert planned.out.endswith("2 operations: 2 to create.\n")
    assert writes(shell) == 0
    assert shell("runs", "--json").json == []


def test_check_exits_5_only_while_something_is_to_do(shell, pool):
    before = shell("plan", pool, "--check", "--json")
    assert before.code == 5
    assert [(op["action"], "state" in op) for op in before.json["operations"]] == [
        ("create", False)
    ] * 2
    shell("apply", pool, "--yes")
    assert shell("plan", pool, "--check").code == 0


def test_drift_is_shown_field_by_field(shell, pool):
    shell("apply", pool, "--yes")
    shell.world.act("resize-pool", cluster="shop", pool="edge", size=3)
    assert "~ size_per_zone: 3 -> 1  (drift" in shell("plan", pool).out


def test_a_removed_resource_is_listed_and_deleted_only_with_prune(shell, pool):
    shell("apply", pool, "--yes")
    empty = shell.stack()
    assert "Kept: edge is no longer in the file" in shell("apply", empty, "--yes").out
    assert "edge" in names(shell.world, "pool")
    pruned = shell("apply", empty, "--prune", typed="yes\n")
    assert "- delete edge  ibm_container_worker_pool  DESTRUCTIVE" in pruned.out
    assert "This plan deletes" in pruned.err
    assert "edge" not in names(shell.world, "pool")


def test_a_destroy_plan_says_what_a_cluster_takes_with_it(shell):
    stack = shell.stack(main=classic_cluster(name="own"), edge=classic_pool(cluster="${main.id}"))
    shell("apply", stack, "--yes")
    taken = [row for row in shell("plan", stack, "--destroy").out.splitlines() if "takes" in row]
    assert any("edge" in row for row in taken)
    assert shell("destroy", stack, "--yes").code == 0
    assert names(shell.world, "cluster") == ["shop"]


def test_a_change_that_recreates_is_refused_without_replace(shell, pool):
    shell("apply", pool, "--yes")
    renamed = shell.stack(edge=classic_pool(worker_pool_name="rim"))
    refused = shell("apply", renamed, "--yes", "--json")
    assert (refused.code, refused.json["state"]) == (2, "failed")
    assert "--replace 'edge'" in refused.err
    assert shell("plan", renamed).code == 2
    assert shell("apply", renamed, "--yes", "--replace", "edge").code == 0
    assert names(shell.world, "pool") == ["default", "rim"]


def test_the_graph_has_an_arrow_for_each_wait(shell, pool):
    assert shell("plan", pool, "--graph").out.splitlines() == [
        "flowchart LR",
        '  op0["create edge"]',
        '  op1["create edge.zones[dal10]"]',
        "  op0 --> op1",
    ]


def test_apply_shows_the_plan_then_progress_then_outputs(shell, pool):
    shell.world.sim.add_preset("worker-pools")
    out = shell("apply", pool, "--yes").out
    marks = [
        "+ create edge",
        "0 of 1 workers ready",
        "found after 500 G0002; 1 of",
        'pool = "edge"',
    ]
    assert [out.index(mark) for mark in marks] == sorted(out.index(mark) for mark in marks)
    assert "\x1b" not in out


def test_with_json_only_the_run_reaches_standard_output(shell, pool):
    applied = shell("apply", pool, "--json", typed="y\n")
    assert (applied.code, applied.json["state"]) == (0, "succeeded")
    assert applied.json["outputs"] == {"pool": "edge"}
    assert (applied.json["requested_by"], applied.json["requested_via"]) == ("ada", "cli")
    assert "+ create edge" in applied.err


@pytest.mark.parametrize(("typed", "said"), [("", "--yes"), ("n\n", "not yes"), ("\n", "not yes")])
def test_nothing_starts_without_a_yes(shell, pool, typed, said):
    refused = shell("apply", pool, typed=typed)
    assert (refused.code, writes(shell)) == (2, 0)
    assert said in refused.err
    assert shell("runs", "--json").json == []


def test_an_empty_plan_asks_nothing(shell, pool):
    shell("apply", pool, "--yes")
    again = shell("apply", pool)
    assert again.code == 0
    assert "Nothing to do" in again.out


def test_a_yes_covers_only_the_plan_that_was_shown(shell, pool, monkeypatch):
    stack = shell.stack(edge=classic_pool(adopt=True, zones=0))
    monkeypatch.setattr(
        "moorage.interfaces.cli.plan_and_start.confirm",
        lambda _: shell.world.sim.seed_pool("shop", "edge"),
    )
    applied = shell("apply", stack)
    assert (applied.code, writes(shell)) == (2, 0)
    assert "changed after the plan was shown" in applied.err


def test_an_unfinished_run_is_offered_and_not_planned_afresh(shell, pool):
    shell.world.sim.add_faults(Fault("forbidden", route="iks.add_zone"))
    failed = shell("apply", pool, "--yes", "--json").json
    shell.world.sim.clear_faults()
    reads = shell.world.sim.count("iks.*")

    declined = shell("apply", pool, typed="n\n")
    assert f"unfinished run, {failed['id']} (failed), with 1 of 2" in declined.out
    assert shell.world.sim.count("iks.*") == reads
    assert shell.world.moorage.run(failed["id"]).state == "failed"

    joined = shell("apply", pool, "--json", typed="y\n").json
    assert (joined["id"], joined["state"]) == (failed["id"], "succeeded")


def test_a_run_that_failed_before_its_plan_is_not_joined_unseen(shell, pool):
    shell.world.sim.add_faults(Fault("forbidden", route="iks.*"))
    assert shell("apply", pool, "--yes").code == 1
    shell.world.sim.clear_faults()
    asked = shell("apply", pool)
    assert (asked.code, writes(shell)) == (2, 0)
    assert "+ create edge" in asked.out


def test_one_key_gives_one_run(shell, pool):
    first = shell("apply", pool, "--yes", "--detach", "--idempotency-key", "k", "--json")
    assert (first.code, first.json["state"]) == (0, "planning")
    assert "No worker can take this run" in first.err
    shell("watch", first.json["id"])
    assert shell("apply", pool, "--idempotency-key", "k", "--json").json["id"] == first.json["id"]
    assert shell("destroy", pool, "--yes", "--idempotency-key", "k").code == 2


def test_var_wins_over_var_file(shell, tmp_path):
    (tmp_path / "s.yaml").write_text(
        "stack: s\nvariables: {a: null, b: null}\nresources: {}\n"
        "outputs: {a: '${var.a}', b: '${var.b}'}"
    )
    (tmp_path / "v.yaml").write_text("{a: file, b: file}")
    applied = shell("apply", "s.yaml", "--var", "a=x=y", "--var-file", "v.yaml", "--json")
    assert applied.json["outputs"] == {"a": "x=y", "b": "file"}


@pytest.mark.parametrize("action", ACTIONS)
def test_each_parameter_of_an_action_is_an_option(shell, action):
    described = shell("run", action, "--help").out
    for name, field in action_named(action).model_fields.items():
        assert f"--{'no-' * (field.annotation is bool)}{name.replace('_', '-')}" in described


def test_an_action_can_be_rehearsed_and_then_run(shell):
    resize = ("run", "resize-pool", "--cluster", "shop", "--pool", "default", "--size", "3")
    rehearsal = shell(*resize, "--dry-run", "--json").json
    assert (len(rehearsal["operations"]), writes(shell)) == (1, 0)
    done = shell(*resize, "--yes")
    assert done.code == 0
    assert len(shell.world.sim.inventory("worker")) == 3
    (run,) = shell.world.moorage.runs()
    assert all(step in done.out for step in shell.world.moorage.run(run.id).next_steps)


def test_no_drain_reaches_the_action(shell):
    replace = ("run", "replace-pool", "--cluster", "shop", "--pool", "default")
    assert shell(*replace, "--flavor", "c3c.16x16", "--new-name", "b", "--no-drain", "-y").code == 0
    assert names(shell.world, "pool") == ["b"]
    assert shell.world.sim.count("kube.*") == 0
