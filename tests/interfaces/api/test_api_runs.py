"""Starting, reading and steering runs over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from moorage.simulator import Fault
from support.api import applying, bearer, finish, pool_stack, problem, resize
from support.iks_stacks import names
from support.redis_server import wait_for


def test_a_run_is_answered_before_anything_is_planned(api, world):
    answer = api.ask("jenkins", "/runs", resize())

    assert (answer.status_code, answer.json()["state"]) == (202, "planning")
    assert world.sim.count("iks.*") == 0
    waiting = api.get(answer.headers["location"], headers=bearer("dashboard")).json()
    assert "No worker can take this run" in waiting["detail"]
    run = finish(world, waiting["id"])
    assert (run.state, run.requested_by) == ("succeeded", "jenkins")
    assert run.requested_via == "api from 127.0.0.1"


@pytest.mark.parametrize("spell", [dict, yaml.safe_dump, json.dumps])
def test_a_stack_comes_as_an_object_or_as_text(api, world, spell):
    stack = pool_stack(worker_pool_name="${var.name}") | {"variables": {"name": None}}

    run_id = api.start("jenkins", applying(spell(stack), variables={"name": "web"}))

    assert finish(world, run_id).state == "succeeded"
    assert "web" in names(world, "pool")


def test_json_numbers_keep_their_text(api, world):
    stack = pool_stack(labels={"a": "FIRST", "b": "${var.b}"}) | {"variables": {"b": None}}
    body = json.dumps(applying(stack, variables={"b": "SECOND"}))
    body = body.replace('"FIRST"', "1.30").replace('"SECOND"', "2.10")

    run_id = api.ask("jenkins", "/runs", content=body).json()["id"]

    changes = {c.attribute: c.after for c in finish(world, run_id).operations[0].changes}
    assert changes["labels"] == {"a": "1.30", "b": "2.10"}


def test_a_request_cannot_make_the_server_read_a_file(api, tmp_path):
    path = tmp_path / "private.yaml"
    path.write_text(yaml.safe_dump(pool_stack(name="kept-private")))
    manifest = {"kind": "kubernetes_manifest", "cluster": "dev", "files": [str(path)]}

    as_path = problem(api.ask("root", "/runs", applying(str(path))), 422)
    as_files = api.ask("root", "/runs", applying({"stack": "s", "resources": {"m": manifest}}))

    assert "not a name or a path" in as_path
    assert "inline" in problem(as_files, 422)
    assert "kept-private" not in as_files.text


def test_a_key_gives_the_same_run_and_refuses_another_request(api, world):
    first = api.start("jenkins", resize(3), key="build-7")
    finish(world, first)

    assert api.start("jenkins", resize("3"), key="build-7") == first
    assert first in problem(api.ask("jenkins", "/runs", resize(4), key="build-7"), 422)
    assert len(world.moorage.runs()) == 1


def test_keys_belong_to_their_caller(api):
    assert api.start("jenkins", resize(3), key="1") != api.start("ana", resize(4), key="1")


def test_a_repeated_key_does_not_restart_a_failed_run(api, world):
    run_id = api.start("jenkins", resize(cluster="absent"), key="k")
    assert finish(world, run_id).state == "failed"

    again = api.ask("jenkins", "/runs", resize(cluster="absent"), key="k").json()

    assert (again["id"], again["state"]) == (run_id, "failed")


def test_runs_are_filtered_and_paged(api):
    actions = [api.start("jenkins", resize(cluster=f"c{n}")) for n in range(5)]
    stack = api.start("jenkins", applying(pool_stack(name="c1")))
    api.ask("jenkins", f"/runs/{actions[2]}/cancel")

    def ids(**query):
        return [run["id"] for run in api.read("dashboard", "/runs", **query).json()]

    pages = [api.read("dashboard", "/runs", action="resize-pool", limit=2)]
    while "next" in pages[-1].links:
        pages.append(api.get(pages[-1].links["next"]["url"], headers=bearer("dashboard")))

    assert [run["id"] for page in pages for run in page.json()] == actions[::-1]
    assert len(pages) == 3
    assert ids(stack="c1") == [stack]
    assert ids(cluster="c1") == [actions[1]]
    assert ids(state="cancelled") == [actions[2]]


def test_a_run_is_paused_resumed_and_then_past_steering(api, world):
    run_id = api.start("jenkins", resize())

    assert api.ask("jenkins", f"/runs/{run_id}/pause").json()["state"] == "paused"
    assert run_id in problem(api.ask("jenkins", "/runs", resize(5)), 409)
    assert api.ask("jenkins", f"/runs/{run_id}/resume").json()["state"] == "planning"
    assert finish(world, run_id).state == "succeeded"
    assert "succeeded" in problem(api.ask("jenkins", f"/runs/{run_id}/cancel"), 409)


def test_a_plan_waits_for_its_worker_and_writes_nothing(api, world):
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(api.ask, "jenkins", "/plans", applying(pool_stack()))
        wait_for(lambda: not world.step() and asked.done())
    plan = asked.result()

    assert (plan.status_code, plan.json()["state"]) == (200, "ready")
    assert [op["action"] for op in plan.json()["operations"]] == ["create", "create"]
    assert world.sim.count("iks.*", write=True) == 0
    assert api.read("jenkins", "/runs").json() == []
    bound = api.start("jenkins", applying(pool_stack(size=2)) | {"plan_hash": plan.json()["hash"]})
    assert finish(world, bound).refused


def test_a_plan_that_is_not_ready_is_fetched_later(api, world):
    answer = api.ask("jenkins", "/plans", resize(cluster="absent"), params={"wait": 0})

    assert (answer.status_code, answer.json()["state"]) == (202, "planning")
    finish(world, answer.json()["id"])
    assert "absent" in problem(api.get(answer.headers["location"], headers=bearer("jenkins")), 422)


def test_a_plan_that_a_check_refuses_gives_its_findings(api, world):
    world.sim.seed_cluster("old", version="1.33")
    world.sim.set_role("Operator")
    upgrade = {"action": "upgrade-cluster", "params": {"cluster": "old", "version": "1.34"}}
    plan_id = api.ask("jenkins", "/plans", upgrade, params={"wait": 0}).json()["id"]
    finish(world, plan_id)

    answer = api.read("jenkins", f"/plans/{plan_id}")

    assert "Administrator" in problem(answer, 422)
    refusal = answer.json()["findings"][0]
    assert (refusal["check"], refusal["level"]) == ("kubernetes-access", "refusal")


def test_a_plan_that_the_cloud_prevents_is_not_blamed_on_the_request(api, world):
    world.sim.add_faults(Fault("error", route="iks.*"))
    plan_id = api.ask("jenkins", "/plans", resize(), params={"wait": 0}).json()["id"]
    finish(world, plan_id)

    assert "While planning" in problem(api.read("jenkins", f"/plans/{plan_id}"), 424)
