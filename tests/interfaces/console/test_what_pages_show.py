"""Searching, a run's rows and writes, limits of scope, and the examples of /docs."""

import re

import pytest

from moorage.interfaces.api.examples import EXAMPLES
from moorage.service.access.request_bodies import RunRequest
from moorage.service.admin.retention import expire_runs
from moorage.simulator import Fault
from support import api as support_api
from support import two_accounts
from support.api import applying, bearer, finish, pool_stack, resize
from support.iks_stacks import classic_pool


def listed(page):
    return list(dict.fromkeys(re.findall(r"\br[0-9a-f]{12}\b", page.text)))


def test_runs_are_found_by_part_of_a_name_by_id_and_by_each_filter(api, world):
    by_id = world.sim.seed_cluster("payments-eu")
    grown = finish(world, api.start("jenkins", resize(3, by_id))).id
    applied = finish(world, api.start("ben", applying(pool_stack("Shop-Front")))).id
    waiting = finish(world, api.start("jenkins", resize(1))).id
    ana = api.person("ana")

    def found(**query):
        return listed(ana.open("/console/runs", **query))

    assert found() == found(q=" ", state="", action="") == [waiting, applied, grown]
    assert found(q="shop-fr") == found(q="BEN apply") == found(q=f" {applied} ") == [applied]
    assert found(q="payments-eu") == found(name="payments-eu") == [grown]
    assert found(state="awaiting_approval") == found(name="dev") == [waiting]
    assert found(action="resize-pool", state="succeeded") == [grown]
    assert found(before=applied) == [grown]
    assert "No run matches" in ana.open("/console/runs", q="nothing").text
    assert ana.open("/console/runs", state="done").status == 422

    world.clock.sleep(10)
    expire_runs(world.store, 1)
    assert found() == [waiting]


def test_a_row_opens_to_what_was_sent_answered_and_settled(api, world):
    world.sim.add_faults(
        Fault("rate_limited", route="iks.create_*pool*", times=3),
        Fault("error_after_commit", route="iks.create_*pool*"),
    )
    run = finish(world, api.start("jenkins", applying(pool_stack())))

    text = api.person("dashboard").run(run.id).text

    sent = r"Sent POST /v1/clusters/\w+/workerpools Answer"
    assert re.search(rf"3 times {sent} 429 .*? had no effect", text)
    assert re.search(rf"{sent} 500 G0002.*? Found in the cloud \S+ later, and not sent again", text)


def test_a_large_plan_comes_in_pages_with_what_destroys_first(api, world):
    finish(world, api.start("jenkins", applying(pool_stack())))
    pools = {f"p{n}": classic_pool(cluster="dev", worker_pool_name=f"p{n}") for n in range(30)}
    stack = {"stack": "shop", "resources": pools}
    run, ana = finish(world, api.start("jenkins", applying(stack, prune=True))), api.person("ana")

    def rows(page):
        return [run.operations[int(n)] for n in re.findall(r'id="op-(\d+)"', page.html)]

    first = ana.run(run.id)
    both = rows(first) + rows(ana.open(first.links["Next"]))

    assert len(rows(first)) == 50 and not run.operations[0].destructive
    assert both == sorted(run.operations, key=lambda op: not op.destructive)
    assert {op.resource for op in rows(ana.run(run.id, q="P17"))} == {"p17", "p17.zones[dal10]"}
    assert rows(ana.run(run.id, page=99)) == both[50:]
    assert "Approve" not in ana.open("/").forms  # that page has only some of the plan


def test_needs_you_gives_each_reason(serve, world):
    api = serve()
    for name in ("late", "lost"):
        world.sim.seed_cluster(name)
    late = resize(9, "late")
    late["params"]["timeout"] = "1s"
    finish(world, api.start("jenkins", late))
    finish(world, api.start("jenkins", resize(3, "missing")))
    api.start("jenkins", resize(3, "lost"))  # the world has no worker that announces itself

    page = api.person("jenkins").open("/")

    assert re.search(r"Paused 1 resize-pool late .* It passed a deadline", page.text)
    assert re.search(r"Failures 1 resize-pool missing .* nothing was written", page.text)
    assert re.search(r"Stranded 1 resize-pool lost .* Start moorage worker", page.text)
    assert page.html.count(">Resume<") == 1 and "Needs you 3" in page.links


def test_an_unchanged_page_is_not_sent_again(api, world):
    run, ana = finish(world, api.start("jenkins", resize(1))), api.person("ana")
    known = {"If-None-Match": ana.run(run.id).answer.headers["etag"]}

    assert ana.run(run.id, headers=known).status == 304
    world.moorage.cancel(run.id)
    assert "Cancelled" in ana.run(run.id, headers=known).text


def test_users_text_stays_text(api, world):
    hostile = '<img src=x>"`<img src=y>`\u202e'
    run_id = api.start("jenkins", resize(3, hostile))
    labelled = api.start("jenkins", applying(pool_stack(labels={"note": hostile})))
    finish(world, run_id), finish(world, labelled)
    ana = api.person("ana")

    pages = [
        *(ana.open("/"), ana.open("/console/runs", q=hostile), ana.run(run_id), ana.run(labelled)),
        *(ana.open(f"/console/runs/{run_id}/cancel"), ana.open(f"/console/fleet/{hostile}")),
        ana.open("/console/actions/resize-pool", cluster=hostile),
    ]

    for page in pages:
        assert "&lt;img" in page.html and "img" not in page.tags, page.path
        assert "\u202e" not in page.html, page.path


@pytest.mark.parametrize(
    "limits", [{"accounts": ["dev"]}, {"clusters": ["web-*"], "stacks": ["site"]}]
)
def test_a_limited_token_sees_nothing_outside_its_scope(
    serve, world, monkeypatch, tmp_path, limits
):
    """Whatever happens out of its reach, each of its pages stays the same to the byte."""
    monkeypatch.setitem(support_api.GRANTS, "team", {"role": "approver"} | limits)
    for name, key in two_accounts.KEYS.items():
        monkeypatch.setenv(name, key)
    two_accounts.seed(world.sim)
    world.sim.seed_cluster("web-1", account=two_accounts.DEV)
    world.sim.seed_cluster("vault", account=two_accounts.PROD)
    schedules = [
        {"name": f"grow-{cluster}", "cron": "0 3 * * *", "account": account, **resize(3, cluster)}
        for account, cluster in (("dev", "web-1"), ("prod", "vault"))
    ]
    sections = {"accounts": two_accounts.ACCOUNTS, "schedules": schedules}
    api = serve(approvals={"required_for": "replace"}, **sections)
    world.restart(MOORAGE_CONFIG=str(tmp_path / "moorage.yaml"), IBMCLOUD_API_KEY="")
    two_accounts.start_worker(world)
    own = finish(world, api.start("jenkins", resize(1, "web-1") | {"account": "dev"}))
    team, ana = api.person("team"), api.person("ana")
    paths = ["/", "/docs", f"/console/runs/{own.id}", "/console/schedules", "/console/actions"]
    paths += [f"/console/runs?{q}" for q in ("", "q=resize", "state=failed", "name=vault")]
    before = {path: team.open(path).html for path in paths}

    others = [
        api.start("jenkins", body | {"account": "prod"})
        for body in (resize(1, "vault"), resize(3, "gone"), applying(pool_stack("safe", "shop")))
    ]
    for run_id in others:
        finish(world, run_id)

    assert {path: team.open(path).html for path in paths} == before
    assert "Needs you 3" in ana.open("/").links and "Needs you 1" in team.open("/").links
    assert "grow-web-1" in before["/console/schedules"]
    assert "vault" not in before["/console/schedules"]
    for run_id in others:
        assert listed(team.open("/console/runs", q=run_id)) == []
        for path in ("/{}", "/{}/cancel", "/{}/report", "/{}/skip?cluster=a", "?before={}"):
            assert team.open(f"/console/runs{path.format(run_id)}").status == 404
        assert api.get(f"/v1/runs/{run_id}/events", headers=bearer("team")).status_code == 404


@pytest.mark.parametrize("name", EXAMPLES[RunRequest])
def test_each_example_of_a_run_succeeds_as_the_page_shows_it(serve, world, name):
    api = serve()
    body = api.get("/openapi.json").json()["paths"]["/v1/runs"]["post"]["requestBody"]
    example = body["content"]["application/json"]["examples"][name]["value"]

    assert name in api.person().open("/docs").text
    assert finish(world, api.start("jenkins", example)).state == "succeeded"


def test_the_documentation_has_every_path_and_its_other_examples_are_taken(api, world):
    run_id, text = api.start("jenkins", resize()), api.person().open("/docs").text

    for path, methods in api.get("/openapi.json").json()["paths"].items():
        assert all(f"{method.upper()} {path} " in text for method in methods)
        body = methods.get("post", {}).get("requestBody", {}).get("content", {})
        for example in body.get("application/json", {}).get("examples", {}).values():
            url = f"{path.format(run_id=run_id)}?wait=0"
            answer = api.post(url, json=example["value"], headers=bearer("root"))
            # Some are only for a rollout, or for a run that awaits approval.
            assert answer.is_success or run_id in answer.json()["detail"], answer.text
