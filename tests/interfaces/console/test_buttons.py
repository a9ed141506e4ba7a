"""A button does what the screen showed, once, and only for those who may."""

import pytest
import yaml

from moorage.digests import digest
from moorage.service.rollouts.views import progress_of
from moorage.simulator import Fault
from support import rollouts
from support.api import applying, finish, pool_stack, resize
from support.two_accounts import ACCOUNTS

DONE, NOT_DONE = "It took effect: go on", "It did not: send it again"


def offered(page):
    return {*page.forms, *(label for label in page.links if label.endswith("…"))}


def in_doubt(api, world, times=1):
    worker = world.sim.inventory("worker")[0].id
    world.sim.add_faults(Fault("error", route="iks.*_worker", write=True, times=times))
    params = {"cluster": "dev", "worker": worker, "drain": False}
    run = finish(world, api.start("jenkins", {"action": "replace-worker", "params": params}))
    assert run.pause_reason == "doubt", run.error
    return run


def test_each_person_sees_only_the_buttons_that_they_may_use(api, world):
    run = finish(world, api.start("ben", resize(1)))

    seen = {name: offered(api.person(name).run(run.id)) for name in ("dashboard", "jenkins", "ben")}

    assert seen == {"dashboard": set(), "jenkins": {"Cancel…"}, "ben": {"Cancel…"}}
    assert offered(api.person("ana").run(run.id)) == {"Approve", "Cancel…"}
    assert offered(api.person("dashboard").open("/")) == set()


def test_a_button_that_is_not_shown_is_refused_too(api, world):
    run, viewer = finish(world, api.start("ben", resize(1))), api.person("dashboard")
    form = viewer.open("/console/logins").forms["Sign out"][1] | {"moment": "9"}
    form |= {"plan_hash": run.plan_hash, "cluster": "dev", "lasts": "1h", "reason": "none"}

    for verb in ("approve", "pause", "resume", "cancel", "skip", "retry", "override"):
        assert viewer.post(f"/console/runs/{run.id}/{verb}", data=form).status_code == 403, verb
    assert viewer.post("/console/actions/resize-pool", data=form).status_code == 403
    assert world.moorage.run(run.id) == run


def test_a_double_click_approves_once_and_shows_no_error(api, world):
    run, ana = finish(world, api.start("jenkins", resize(1))), api.person("ana")
    page = ana.open("/")
    assert "Loses: workers of pool default, from 2 to 1" in page.text

    answers = [ana.press(page, "Approve") for _ in range(2)]

    assert [each.status for each in answers] == [200, 200]
    assert [e.type for e in world.moorage.events(run.id)].count("run.approved") == 1
    assert finish(world, run.id).state == "succeeded"
    assert "Approved by ana" in ana.run(run.id).text


def test_a_changed_plan_says_so_and_is_not_approved(api, world):
    run, ana = finish(world, api.start("jenkins", resize(1))), api.person("ana")
    old = ana.run(run.id)
    world.sim.autoscale("dev", "default", enabled=False, size=5)
    api.ask("ben", f"/runs/{run.id}/approve")
    assert finish(world, run.id).plan_hash != run.plan_hash

    refusal = ana.press(old, "Approve")
    open_page = ana.run(run.id, headers={"Moorage-Seen": f"{run.id}:{run.plan_hash}"})

    assert refusal.status == 409 and "has changed since you saw it" in refusal.text
    assert "The plan has changed" in open_page.text and "Approve" not in open_page.forms
    assert ana.press(old, "Approve", plan_hash="").status == 422
    assert world.moorage.summary(run.id).state == "awaiting_approval"
    assert "Approve" in ana.run(run.id).forms


def test_a_verdict_never_falls_on_a_later_write_than_the_one_on_the_screen(serve, world):
    api = serve()
    run, ana, ben = in_doubt(api, world, times=2), api.person("ana"), api.person("ben")
    anas, bens = ana.open("/"), ben.run(run.id)
    assert "No trace of it" in anas.text and offered(bens) == {DONE, NOT_DONE, "Cancel…"}

    ana.press(anas, NOT_DONE)
    assert finish(world, run.id).pause_reason == "doubt"
    assert ana.press(anas, NOT_DONE).status == 200  # her double click, arriving late
    assert ben.press(bens, NOT_DONE).status == 409
    assert finish(world, run.id).pause_reason == "doubt"
    assert world.sim.count("iks.*_worker", write=True) == 2

    ben.press(ben.run(run.id), NOT_DONE)
    assert finish(world, run.id).state == "succeeded"
    assert "ben via console (token) from 127.0.0.1 said that it did not" in ben.run(run.id).text


def test_a_run_is_paused_and_resumed_as_often_as_someone_means_it(api, world):
    run_id, ana = api.start("jenkins", resize(3)), api.person("ana")

    for _ in range(2):
        paused = ana.press(ana.run(run_id), "Pause")
        assert "A person paused it" in paused.text
        assert "Pause" in ana.press(paused, "Resume").forms
    ana.press(ana.run(run_id), "Pause")

    ben = api.person("ben")
    assert (
        ben.press(paused, "Resume", csrf=ben.run(run_id).forms["Resume"][1]["csrf"]).status == 409
    )


def test_a_guarded_write_can_only_be_cancelled(api, world):
    run_id, root = api.start("jenkins", resize(3)), api.person("root")
    world.store.redis.hset(f"moorage:run:{run_id}", "action", "guard")
    assert offered(root.run(run_id)) == {"Cancel…"}

    world.store.redis.hset(f"moorage:run:{run_id}", "state", "failed")
    assert offered(root.run(run_id)) == {"Cancel…"}
    assert run_id in root.open("/console/runs", state="failed", q=run_id).text


def test_cancel_asks_first_and_says_what_will_be_left(api, world):
    run_id, ana = api.start("jenkins", applying(pool_stack(zones=2))), api.person("ana")
    world.work_until(lambda: world.moorage.summary(run_id).operations_done == 1)

    question = ana.open(ana.run(run_id).links["Cancel…"])
    assert "create edge It is done, and stays so" in question.text
    assert world.moorage.summary(run_id).state == "running"

    assert offered(ana.press(question, "Cancel the run")) == set()
    assert finish(world, run_id).state == "cancelled"


def test_a_form_shows_the_plan_first_and_starts_one_run_however_often_it_is_sent(api, world):
    jenkins = api.person("jenkins")
    form = jenkins.open("/console/actions/resize-pool", cluster="dev", pool="default")

    wrong = jenkins.press(form, "Show the plan", **{"p.size": "many"})
    assert wrong.status == 422 and "size" in wrong.text
    plan = jenkins.press(wrong, "Show the plan", **{"p.size": " 3 "})
    finish(world, plan.path.rpartition("/")[2])
    plan = jenkins.open(plan.path)
    assert "2 → 3" in plan.text and not world.moorage.runs()
    assert "Start this run" not in api.person("ana").open(plan.path).forms

    started = [jenkins.press(plan, "Start this run").path for _ in range(2)]
    (run,) = world.moorage.runs()
    assert finish(world, run.id).state == "succeeded"
    assert started == [jenkins.press(plan, "Start this run").path] * 2
    assert (len(world.moorage.runs()), len(world.sim.inventory("worker"))) == (1, 3)


def test_a_run_from_a_form_writes_nothing_if_its_plan_is_no_longer_the_one_shown(serve, world):
    jenkins = serve().person("jenkins")
    form = jenkins.open("/console/actions/resize-pool", cluster="dev", pool="default", size=1)
    plan = jenkins.press(form, "Show the plan")
    finish(world, plan.path.rpartition("/")[2])
    world.sim.autoscale("dev", "default", enabled=False, size=5)

    started = jenkins.press(jenkins.open(plan.path), "Start this run")

    assert finish(world, started.path.rpartition("/")[2]).state == "failed"
    assert world.sim.count("iks.*", write=True) == 0


def test_a_named_stack_is_applied_from_a_form_with_its_variables(serve, world, tmp_path):
    stack = pool_stack(size="${var.size}") | {"variables": {"size": 1}}
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(stack))
    team = serve(stacks={"shop": "shop.yaml"}).person("team")
    given = {"p.stack": "shop", "p.variables": "size=2\r\n\r\n"}

    plan = team.press(team.open("/console/actions/apply"), "Show the plan", **given)
    finish(world, plan.path.rpartition("/")[2])
    started = team.press(team.open(plan.path), "Start this run")

    assert finish(world, started.path.rpartition("/")[2]).state == "succeeded"
    assert len(world.sim.inventory("worker")) == 4


def test_every_action_has_a_form(api):
    jenkins = api.person("jenkins")
    forms = [a for a in jenkins.open("/console/actions").links.values() if "/actions/" in a]

    assert len(forms) > 8
    assert all("p.cluster" in jenkins.open(a).forms["Show the plan"][1] for a in forms)


@pytest.fixture
def rolling(serve, world, tmp_path, monkeypatch):
    rollouts.seed_fleet(world, tmp_path, monkeypatch)
    api = serve(accounts=ACCOUNTS)
    rollouts.start_worker(world)
    return api


def test_the_plan_of_one_cluster_of_a_rollout_cannot_be_started_alone(rolling, world):
    guarded = rollouts.written(rollouts.CANARY | {"approve": True})
    run = finish(world, rolling.start("jenkins", applying(guarded)))
    jenkins = rolling.person("jenkins")
    resumed_at = progress_of(world.store, run.id).resumed_at
    purpose = [run.id, resumed_at, "work", run.stages[0].clusters[0].id]
    plan = world.moorage.run(f"r{digest(purpose)[:12]}")
    form = jenkins.open("/console/logins").forms["Sign out"][1] | {"plan_hash": plan.plan_hash}

    assert jenkins.post(f"/console/runs/{plan.id}/start", data=form).status_code == 409
    assert "Start this run" not in jenkins.run(plan.id).forms


def test_a_rollout_is_a_grid_whose_clusters_are_skipped_and_retried(rolling, world):
    stages = (rollouts.CANARY, rollouts.PROD | {"approve": True})
    run = finish(world, rolling.start("jenkins", applying(rollouts.written(*stages))))
    ana = rolling.person("ana")
    assert "Approve" not in ana.open("/").forms  # its plan is not on that page

    grid = ana.run(run.id)
    assert "canary Succeeded" in grid.text and "prod Awaiting approval" in grid.text
    assert "Part of a rollout" in ana.open(grid.links["dev-01"]).links
    grid = ana.press(ana.open(grid.links["Skip…"]), "Skip the cluster")
    ana.press(grid, "Approve")
    finish(world, run.id)

    assert rollouts.upgraded(world.sim) == ["dev-01", "prod-01", "prod-02"]
    assert "prod-03Skipped" in ana.run(run.id).text
    assert "# Rollout spring" in ana.get(grid.links["Report"]).text


def test_only_an_administrator_is_offered_to_lift_a_window(rolling, world):
    rollout = rollouts.written(rollouts.CANARY, window=rollouts.NIGHTLY)
    run_id, root = rolling.start("jenkins", applying(rollout)), rolling.person("root")
    world.work_until(lambda: world.moorage.summary(run_id).waits_until)
    assert "Lift the window" not in rolling.person("ana").run(run_id).forms

    page = root.press(root.run(run_id), "Lift the window", lasts="5h", reason="urgent patch")
    world.work_for(4 * 3600)

    assert "urgent patch" in page.text
    assert rollouts.upgraded(world.sim) == ["dev-01"]
