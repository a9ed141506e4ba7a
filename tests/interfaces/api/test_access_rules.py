"""Roles, and callers who are limited to some stacks and clusters."""

import pytest

from moorage.errors import Forbidden
from moorage.service.access.permissions import GrantedService
from moorage.service.configuration.loading import Configuration
from moorage.service.configuration.sections import Grant
from moorage.service.runs.starting import Start
from support.api import applying, finish, pool_stack, problem, resize
from support.iks_stacks import classic_cluster, classic_pool
from support.world import load

OUT_OF_REACH = "may not reach"


def access(world, **limits):
    return GrantedService(
        world.service, Configuration(), Grant(name="t", role="operator", **limits), "test"
    )


def test_a_viewer_reads_and_changes_nothing(api, world):
    run_id = api.start("jenkins", resize())

    assert api.read("dashboard", f"/runs/{run_id}").status_code == 200
    for path in ("/runs", "/plans"):
        assert "viewer" in problem(api.ask("dashboard", path, resize(4)), 403)
    for verb in ("approve", "pause", "resume", "cancel"):
        problem(api.ask("dashboard", f"/runs/{run_id}/{verb}"), 403)
        problem(api.ask("dashboard", "/commands", {"text": f"{verb} {run_id}"}), 403)
    problem(api.ask("dashboard", "/commands", {"text": "resize-pool dev default 4"}), 403)
    assert [(run.id, run.state) for run in world.moorage.runs()] == [(run_id, "planning")]


def test_only_an_approver_who_did_not_ask_approves(api, world):
    world.apply(pool_stack())
    run_id = api.start("ana", applying(pool_stack(), "destroy"))
    waiting, path = finish(world, run_id), f"/runs/{run_id}/approve"

    assert "takes approver" in problem(api.ask("jenkins", path), 403)
    assert "Someone else" in problem(api.ask("ana", path), 403)
    assert "has changed" in problem(api.ask("ben", path, {"plan_hash": "other"}), 409)
    assert api.ask("ben", path, {"plan_hash": waiting.plan_hash}).json()["approved_by"] == "ben"
    assert finish(world, run_id).state == "succeeded"


def test_only_an_admin_sends_a_stack_that_uses_secrets(api):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "db"},
        "stringData": {"password": "${secret.DB}"},
    }
    resource = {"kind": "kubernetes_manifest", "cluster": "dev", "manifest": secret}
    body = applying({"stack": "shop", "resources": {"db": resource}})

    for path in ("/runs", "/plans"):
        assert "takes admin" in problem(api.ask("ana", path, body), 403)
    assert api.ask("root", "/runs", body).status_code == 202


def test_a_limited_token_starts_only_what_it_lists(api, world):
    prod = world.sim.seed_cluster("prod")

    for body in (resize(cluster="prod"), resize(cluster=prod), applying(pool_stack(name="bank"))):
        for path in ("/runs", "/plans"):
            assert OUT_OF_REACH in problem(api.ask("team", path, body), 403)
    for body in (resize(), applying(pool_stack())):
        assert finish(world, api.start("team", body)).state == "succeeded"


def test_other_runs_do_not_exist_for_a_limited_token(api, world):
    world.sim.seed_cluster("prod")
    own = api.start("jenkins", resize())
    others = [
        api.start("jenkins", body)
        for body in (
            resize(cluster="prod"),
            applying(pool_stack(name="dev", worker_pool_name="other")),
            applying(pool_stack(cluster="prod")),
        )
    ]
    finish(world, others[-1])
    others.append(api.start("jenkins", applying(pool_stack(cluster="prod", size=2))))

    assert [run["id"] for run in api.read("team", "/runs", limit=1).json()] == [own]
    assert api.read("team", "/runs", cluster="prod").json() == []
    for run_id in others:
        for path in (f"/runs/{run_id}", f"/runs/{run_id}/events", f"/plans/{run_id}"):
            assert "no run" in problem(api.read("team", path), 404)
        for verb in ("approve", "pause", "resume", "cancel"):
            assert "no run" in problem(api.ask("team", f"/runs/{run_id}/{verb}"), 404)
        problem(api.read("team", "/runs", before=run_id), 404)


@pytest.mark.parametrize("way", ["name", "id", "alb id", "adoption", "new cluster", "reference"])
def test_a_listed_stack_cannot_touch_another_cluster(world, way):
    world.sim.seed_cluster("dev")
    prod = world.sim.seed_cluster("prod")
    alb = next(item.id for item in world.sim.inventory("alb") if item.parent == prod)
    resources = {
        "name": {"it": classic_pool(cluster="prod")},
        "id": {"it": classic_pool(cluster=prod)},
        "alb id": {"it": {"kind": "ibm_container_alb", "alb_id": alb, "enable": False}},
        "adoption": {"it": classic_cluster(name="prod", adopt=True)},
        "new cluster": {"it": classic_cluster(name="another")},
        "reference": {
            "own": classic_pool(cluster="dev", worker_pool_name="prod"),
            "it": classic_pool(cluster="${own.worker_pool_name}"),
        },
    }[way]
    limited = access(world, stacks=["shop"], clusters=["dev"])

    stack = load({"stack": "shop", "resources": resources})
    run = world.finish(limited.start_stack("apply", stack, Start()))

    assert run.refused
    assert OUT_OF_REACH in run.error
    assert world.sim.count("iks.*", write=True) == 0


def test_a_cluster_that_is_known_only_while_running_is_checked_then(world):
    world.sim.seed_cluster("dev")
    prod = world.sim.seed_cluster("prod")
    own = classic_pool(cluster="dev", zones=0)
    # A pool's hardware is the cloud's choice, so the plan cannot know this name.
    late = classic_pool(cluster="${own.hardware}", zones=0)
    shared = world.sim.seed_cluster("shared")
    stack = load({"stack": "shop", "resources": {"own": own, "late": late}})

    limited = access(world, stacks=["shop"], clusters=["dev"])
    run = world.finish(limited.start_stack("apply", stack, Start()))

    assert [op.state for op in run.operations] == ["succeeded", "failed"]
    assert OUT_OF_REACH in run.error
    assert not {prod, shared} & {effect.parent for effect in world.sim.effects()}


def test_a_limited_caller_cannot_destroy_what_its_stack_owns_elsewhere(world):
    world.sim.seed_cluster("prod")
    world.apply(pool_stack(cluster="prod"))
    limited = access(world, stacks=["shop"], clusters=["dev"])

    run = world.finish(limited.start_stack("destroy", load(pool_stack()), Start()))

    assert run.refused
    assert OUT_OF_REACH in run.error


def test_a_limited_approver_sees_a_colleagues_plan_within_its_reach(api, world):
    world.apply(pool_stack())
    run_id = api.start("jenkins", applying(pool_stack(), "destroy"))
    finish(world, run_id)

    assert api.ask("team", f"/runs/{run_id}/approve").json()["approved_by"] == "team"


def test_a_cluster_may_be_listed_by_its_id(world):
    limited = access(world, stacks=["shop"], clusters=[world.sim.seed_cluster("dev")])

    run = world.finish(limited.start_stack("apply", load(pool_stack()), Start()))

    assert limited.run(run.id).state == "succeeded"


def test_a_caller_limited_to_stacks_keeps_out_of_other_stacks_clusters(world):
    world.sim.seed_cluster("dev")
    world.apply({"stack": "bank", "resources": {"main": classic_cluster(name="vault")}})
    limited = access(world, stacks=["shop"])

    def apply(cluster):
        return world.finish(
            limited.start_stack("apply", load(pool_stack(cluster=cluster)), Start())
        )

    assert OUT_OF_REACH in apply("vault").error
    assert apply("dev").state == "succeeded"
    with pytest.raises(Forbidden):
        limited.act("resize-pool", resize()["params"], Start())
