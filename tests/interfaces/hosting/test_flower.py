import os
import stat
import time

import httpx
import pytest
from playwright.sync_api import expect

from moorage.simulator import Fault
from moorage.stacks.loader.loading import load_text
from support.browser import logged_in_page
from support.fleet import Fleet
from support.hosting import POOL, FlowerProcess
from support.redis_server import wait_for

MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"
CONSOLE = "http://127.0.0.1:9/ops"  # never opened


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    stopped_at = []
    clock = lambda: stopped_at[0] if stopped_at else time.monotonic()  # noqa: E731
    with Fleet(tmp_path_factory.mktemp("flower"), time_scale=0.001, clock=clock) as fleet:
        fleet.env["MOORAGE_PUBLIC_URL"] = f"{CONSOLE}/"
        fleet.stop_cloud = lambda: stopped_at.append(time.monotonic())
        fleet.start_cloud = stopped_at.clear
        fleet.sim.seed_cluster("shop")
        fleet.flower = FlowerProcess(fleet)
        fleet.worker()
        yield fleet


@pytest.fixture
def fleet(shared):
    yield shared
    shared.sim.clear_faults()
    shared.start_cloud()


def pool(name):
    return load_text(POOL.replace("edge", name).replace("stack: shop", f"stack: {name}-stack"))


def test_a_step_is_one_row_however_often_it_polls(fleet):
    fleet.stop_cloud()
    run = fleet.moorage.apply(pool("once"))
    [row] = wait_for(lambda: fleet.flower.rows(f'{run.id} state:WAITING "0 of 2 workers ready"'))
    assert row["name"].startswith("once-stack once.zones[dal10]: poll")
    before, polls = len(fleet.flower.rows(run.id)), fleet.sim.count("iks.list_workers")
    wait_for(lambda: fleet.sim.count("iks.list_workers") > polls + 10)
    wait_for(lambda: fleet.flower.rows(row["uuid"])[0]["timestamp"] > row["timestamp"])
    assert len(fleet.flower.rows(run.id)) == before

    fleet.start_cloud()
    wait_for(lambda: fleet.flower.rows(row["uuid"])[0]["result"] == "2 of 2 workers ready")
    assert fleet.flower.rows(row["uuid"])[0]["state"] == "SUCCESS"


def test_a_failure_reads_plainly_and_a_resume_clears_it(fleet):
    fleet.sim.add_faults(Fault("forbidden", route="iks.create_pool"))
    run = fleet.finish(fleet.moorage.apply(pool("denied")))
    [row] = wait_for(lambda: fleet.flower.rows(f"{run.id} state:FAILURE"))
    wait_for(lambda: fleet.flower.rows(row["uuid"])[0]["result"] == run.operations[0].detail)
    assert "403" in row["result"]

    fleet.sim.clear_faults()
    assert fleet.finish(fleet.moorage.resume(run.id)).state == "succeeded"
    [again] = [r for r in fleet.flower.rows_when_all(run, "SUCCESS") if r["uuid"] == row["uuid"]]
    assert "403" not in str([again["result"], again["exception"], again["traceback"]])


def test_a_cancelled_run_leaves_no_row_waiting(fleet):
    fleet.sim.add_faults(Fault("error", route="iks.list_workers"))
    run = fleet.moorage.apply(pool("halted"))
    wait_for(lambda: fleet.flower.rows(f'{run.id} state:WAITING "trying again"'))
    fleet.finish(fleet.moorage.cancel(run.id))

    rows = fleet.flower.rows_when_all(run, "SUCCESS", "CANCELLED")
    assert "CANCELLED" in {row["state"] for row in rows}


@pytest.mark.parametrize("path", ["/", "/tasks", "/api/tasks", "/broker", "/worker/x", "/metrics"])
def test_nothing_shows_without_the_login(fleet, path):
    for auth in (None, ("moorage", "wrong")):
        answer = httpx.get(fleet.flower.url + path, auth=auth, trust_env=False)
        assert answer.status_code in (401, 404)


@pytest.mark.parametrize(
    "path",
    [
        *(f"task/{verb}/moorage.plan" for verb in ("apply", "async-apply", "send-task")),
        *(f"task/{verb}/x" for verb in ("revoke", "abort", "timeout", "rate-limit")),
        *(f"worker/{verb}/x" for verb in ("shutdown", "pool/restart", "queue/cancel-consumer")),
    ],
)
def test_nothing_can_be_changed_even_with_the_login(fleet, path):
    assert fleet.flower.http.post(f"/api/{path}", json={}).status_code == 403


def test_no_page_shows_the_key(fleet):
    run = fleet.finish(fleet.moorage.apply(pool("private")))
    rows = fleet.flower.rows_when_all(run, "SUCCESS")
    [plan] = wait_for(lambda: fleet.flower.rows(f"{run.id}.plan"))
    paths = ["/", "/workers?json=1", "/broker", "/api/workers?refresh=1", "/api/tasks"]
    paths += [f"/worker/{plan['worker']}", f"/task/{run.id}"]
    for path in [*paths, *(f"/task/{r['uuid']}" for r in rows)]:
        page = fleet.flower.http.get(path, follow_redirects=True)
        assert page.status_code == 200, path
        assert fleet.env["IBMCLOUD_API_KEY"] not in page.text


def test_history_and_login_survive_a_restart_and_missed_events_are_made_good(fleet):
    fleet.sim.add_faults(Fault("error", route="iks.list_workers"))
    run = fleet.moorage.apply(pool("lasting"))
    [waiting] = wait_for(lambda: fleet.flower.rows(f'{run.id} state:WAITING "trying again"'))
    login = fleet.flower.login
    fleet.flower.stop()
    fleet.sim.clear_faults()
    fleet.finish(run)
    fleet.flower = FlowerProcess(fleet)

    assert waiting["uuid"] in {row["uuid"] for row in fleet.flower.rows_when_all(run, "SUCCESS")}
    assert fleet.flower.login == login
    assert stat.S_IMODE(os.stat(fleet.folder / "home/flower/login").st_mode) == 0o600


@pytest.mark.browser
def test_a_browser_logs_in_and_sees_live_progress_with_markup_as_text(fleet):
    odd = fleet.finish(
        fleet.moorage.act("resize-pool", {"cluster": MARKUP, "pool": "a", "size": 1})
    )
    fleet.stop_cloud()
    run = fleet.moorage.apply(pool("live"))

    with logged_in_page(fleet.flower.login) as page:
        page.goto(f"{fleet.flower.url}/tasks?run={run.id}")
        rows = page.locator("#tasks-table tbody tr")
        rows.filter(has_text="WAITING").filter(has_text="0 of 2 workers ready").wait_for()
        fleet.start_cloud()
        rows.filter(has_text="SUCCESS").filter(has_text="2 of 2 workers ready").first.wait_for()
        assert all("live-stack" in text for text in rows.all_inner_texts())
        expect(rows.first).to_contain_text("SUCCEEDED", timeout=90_000)
        link = rows.first.get_by_role("link", name="Console").get_attribute("href")
        assert link == f"{CONSOLE}/console/runs/{run.id}"

        page.get_by_role("link", name="live-stack live: submit", exact=True).click()
        expect(page.get_by_role("searchbox")).to_have_value(
            'name:"live-stack live:"', timeout=90_000
        )
        page.get_by_role("button", name="Failed").click()
        expect(page.get_by_role("searchbox")).to_have_value('name:"live-stack live:" state:FAILURE')

        page.goto(f"{fleet.flower.url}/tasks?run={odd.id}")
        failed = rows.filter(has_text="FAILURE").filter(has_text="<script>window.ran=1</script>")
        failed.wait_for()
        assert page.evaluate("window.ran") is None

        page.goto(f"{fleet.flower.url}/tasks")
        page.get_by_role("button", name="Failed").click()
        expect(page.get_by_role("searchbox")).to_have_value("kwargs:row=run state:FAILED")
        expect(page.get_by_role("button", pressed=True)).to_have_text(["Runs", "Failed"])
        failed = rows.filter(has_text="FAILED").filter(has_text=f"resize-pool {MARKUP}")
        failed.locator("a[href^='/task/']").click()
        link = page.get_by_role("link", name="Open the run in the console").get_attribute("href")
        assert link == f"{CONSOLE}/console/runs/{odd.id}"
        assert "<script>window.ran=1</script>" in page.locator("#task-page").inner_text()
        assert page.evaluate("window.ran") is None


def test_links_that_a_busy_worker_ran_without_a_message_have_their_rows(tmp_path):
    names = [f"pool{number}" for number in range(8)]
    with Fleet(tmp_path, time_scale=0.001) as fleet:
        fleet.sim.seed_cluster("shop")
        flower = FlowerProcess(fleet)
        fleet.worker("--threads", 1)
        runs = [fleet.moorage.apply(pool(name)) for name in names]

        for name, run in zip(names, map(fleet.finish, runs), strict=True):
            links = {f"{name}-stack {name}: {link}" for link in ("submit", "poll", "verify")}
            wait_for(lambda r=run, links=links: links <= {row["name"] for row in flower.rows(r.id)})
            assert all(row["result"] for row in flower.rows_when_all(run, "SUCCESS"))
            wait_for(lambda r=run: all(row["started"] for row in flower.rows(r.id)))
        messages = b"".join(path.read_bytes() for path in fleet.redis.folder.rglob("*.aof"))
        verifies = sum("verify" in row["name"] for row in flower.rows())
        assert messages.count(b'"task": "moorage.submit"') > 0
        assert messages.count(b'"task": "moorage.verify"') < verifies


def test_after_kills_of_workers_and_flower_it_agrees_with_show_on_every_run(tmp_path):
    with Fleet(tmp_path, time_scale=0.001) as fleet:
        fleet.sim.seed_cluster("shop")
        flower, worker = FlowerProcess(fleet), fleet.worker()
        fleet.sim.add_faults(Fault("forbidden", route="iks.create_pool", times=1))
        resumed = fleet.finish(fleet.moorage.apply(pool("resumed")))
        fleet.sim.add_faults(Fault("hold", route="iks.create_pool", times=3))
        done, paused, cancelled = (fleet.moorage.apply(pool(n)) for n in ("done", "held", "gone"))
        wait_for(lambda: len(fleet.sim.held()) == 3)
        wait_for(lambda: len(flower.rows("state:STARTED name:submit")) == 3)
        wait_for(lambda: flower.runs().get(resumed.id, {}).get("state") == "FAILED")
        flower.stop()  # which saves those rows

        flower = FlowerProcess(fleet)
        for process in (worker, flower.process):
            process.kill()
            process.wait()
        fleet.sim.release()
        fleet.moorage.pause(paused.id)
        fleet.moorage.cancel(cancelled.id)
        fleet.moorage.resume(resumed.id)
        fleet.worker()
        unseen = fleet.finish(fleet.moorage.apply(pool("unseen")))
        refused = fleet.moorage.act("resize-pool", {"cluster": "no", "pool": "a", "size": 1})
        flower = FlowerProcess(fleet)

        runs = (resumed, done, paused, cancelled, unseen, refused)
        shown = [fleet.run("show", fleet.finish(run).id, "--json").json for run in runs]
        states = {run["id"]: run["state"].upper() for run in shown}
        assert set(states.values()) == {"SUCCEEDED", "PAUSED", "CANCELLED", "FAILED"}
        wait_for(lambda: {key: row["state"] for key, row in flower.runs().items()} == states)
        wait_for(lambda: not flower.rows("state:STARTED OR state:RECEIVED OR state:WAITING"))
        assert f"`moorage resume {paused.id}`" in flower.runs()[paused.id]["result"]
        assert shown[-1]["error"] in flower.runs()[refused.id]["result"]
        assert flower.rows(f"{unseen.id} state:SUCCESS name:verify")
        assert not flower.rows(f"{resumed.id} state:FAILURE")
