"""Each page in Chromium, against real workers."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from moorage.simulator import Fault
from support.api import ENVIRONMENT
from support.browser import chromium
from support.console_scene import set_scene
from support.fleet import Fleet
from support.hosting import FlowerProcess, printed, status_of
from support.redis_server import wait_for
from support.two_accounts import DEV

pytestmark = pytest.mark.browser

PATIENCE = 120_000
DESKTOP = {"viewport": {"width": 1280, "height": 800}, "color_scheme": "light"}
PHONE = {"viewport": {"width": 375, "height": 720}, "color_scheme": "dark", "is_mobile": True}

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("scene")) as fleet:
        yield set_scene(fleet)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    """Whatever a test does, the page may report no error, and ask no other host."""
    pages = []

    def open_page(url, who=None, **options):
        page = browser.new_page(base_url=url, **options)
        page.set_default_timeout(PATIENCE)
        page.errors, origin = [], re.match("http://[^/]+/?", url)[0]
        page.on("console", lambda said: said.type == "error" and page.errors.append(said.text))
        page.on("pageerror", page.errors.append)
        page.on("request", lambda r: r.url.startswith(origin) or page.errors.append(r.url))
        pages.append(page)
        page.goto(url)
        if who:
            page.get_by_label("API token").fill(ENVIRONMENT[f"{who.upper()}_TOKEN"])
            page.keyboard.press("Enter")
            expect(page.locator(".who")).to_contain_text(who)
        return page

    yield open_page
    errors = [error for page in pages for error in page.errors]
    for page in pages:
        page.close()
    assert errors == []


def faults_of(page):
    """Serious findings of axe, and a page that is wider than the screen."""
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    faults = [f"{each['id']}: {each['nodes'][0]['html']}" for each in serious]
    too_wide = page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]
    return faults + ["too wide"] * too_wide


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


@pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_every_page_shows_its_content_and_passes_axe(scene, open_page, screen):
    runs = {name: f"/console/runs/{run_id}" for name, run_id in scene.runs.items()}
    contents = {
        "/": "Did this write take effect?",
        "/console/runs": "replace-worker search",
        "/console/runs?q=nothing": "No run matches",
        runs["applied"]: "and not sent again",
        runs["approval"]: "from 3 to 2 per zone",
        runs["rollout"]: "Stage prod needs its own approval",
        f"{runs['doubt']}/cancel": "Its write in doubt stays open",
        "/console/fleet": "10 clusters",
        "/console/fleet/search": "Not ready",
        "/console/schedules": "nightly-drift",
        "/console/actions": "rotate-certificate",
        "/console/actions/replace-pool": "Show the plan",
        "/console/logins": "this browser",
        "/docs": "curl -sSN -X POST",
    }
    faults = {"sign in": faults_of(open_page(scene.url, **screen))}
    page = open_page(scene.url, "ana", **screen)

    for path, content in contents.items():
        page.goto(path)
        for summary in page.locator("summary").all()[:1]:
            summary.click()
        expect(page.locator("main")).to_contain_text(content, use_inner_text=True)
        faults[path] = faults_of(page)

    assert {path: each for path, each in faults.items() if each} == {}


def test_a_run_goes_from_a_cluster_through_its_plan_and_an_approval_to_its_end(scene, open_page):
    asker, approver = open_page(scene.url, "jenkins", **PHONE), open_page(scene.url, "ana")
    scene.fleet.sim.seed_cluster("payments", "vpc-gen2", zones=["eu-de-1"], account=DEV)
    asker.goto("/console/fleet/payments?account=dev&region=eu-de")
    asker.get_by_label("Resize default").click()
    asker.get_by_label("Size").fill("3")
    asker.keyboard.press("Enter")
    button(asker, "Start this run").dblclick()
    expect(asker.locator("#notices")).to_contain_text("someone else must approve it")
    run_id = asker.url.rpartition("/")[2]
    asker.locator("summary").focus()
    asker.keyboard.press("Enter")

    button(approver.locator(f"#card-{run_id}"), "Approve").dblclick()

    expect(asker.locator("#state")).to_have_text("Succeeded")
    expect(asker.locator(".opened")).to_contain_text("Accepted.", use_inner_text=True)
    expect(asker.locator("summary")).to_be_focused()
    expect(approver.locator("#facts")).to_contain_text("Approved byana")
    assert len(scene.fleet.sim.effects("resize")) == 1


def test_an_open_page_withholds_approve_when_the_plan_changes(scene, open_page):
    run_id, page = scene.runs["approval"], open_page(scene.url, "ana")
    page.goto(f"/console/runs/{run_id}")
    scene.fleet.sim.autoscale(scene.payments, "default", enabled=False, size=5)

    scene.api.ask("ben", f"/runs/{run_id}/approve")

    expect(page.locator("#notices")).to_contain_text("The plan has changed")
    expect(page.locator("main")).to_contain_text("from 5 to 2 per zone")
    assert button(page, "Approve").count() == 0
    page.get_by_text("Read the new plan").click()
    expect(button(page, "Approve")).to_be_visible()


def test_a_limited_token_sees_only_its_part_of_the_fleet(scene, open_page):
    everything, page = open_page(scene.url, "ana"), open_page(scene.url, "team")
    everything.goto("/console/fleet")
    expect(everything.locator("main")).to_contain_text("payments")

    page.goto("/console/fleet")
    expect(page.locator("main")).to_contain_text("1 cluster, 2 workers")
    assert "payments" not in page.content()
    page.goto("/console/fleet/search")
    expect(page.locator("main")).to_contain_text("There is no cluster")
    assert scene.runs["doubt"] not in page.content()


def test_the_documentation_sends_its_example_with_a_login_or_a_token(scene, open_page):
    page = open_page(scene.url, "jenkins")
    page.goto("/docs#list_runs")
    button(page, "Send").click()
    expect(page.locator("#list_runs .answer")).to_contain_text(scene.runs["failed"])

    page = open_page(f"{scene.url}/docs#command")
    page.on("dialog", lambda question: question.accept())
    page.get_by_label("Bearer token").fill(ENVIRONMENT["DASHBOARD_TOKEN"])
    page.locator("#command select").select_option(label="List the latest runs")
    button(page, "Send").click()
    expect(page.locator("#command .answer")).to_contain_text("The latest runs")


def test_after_kills_in_mid_run_the_page_says_so_and_then_agrees_with_the_rest(scene, open_page):
    fleet = scene.fleet
    page = open_page(scene.url, "ana")
    page.goto("/console/runs")
    page.get_by_label("Search").fill("half-typed")
    flower = FlowerProcess(fleet)
    fleet.sim.add_faults(Fault("hold", route="iks.*", method="PATCH", times=1))
    run_id = scene.start("resize-pool", cluster="shop", pool="web", size=2)
    wait_for(fleet.sim.held, "the write")
    expect(page.locator(f"#row-{run_id}")).to_contain_text("Running")

    for process in (scene.worker, scene.process, flower.process):
        process.kill(), process.wait()
    expect(page.locator("#connection")).to_contain_text("Disconnected")
    fleet.sim.release()
    fleet.spawn("api", "--port", scene.api.base_url.port)
    fleet.worker()
    flower = FlowerProcess(fleet)
    wait_for(lambda: status_of(scene.url) == 200, "the API")

    expect(page.locator(f"#row-{run_id}")).to_contain_text("Succeeded")
    expect(page.locator("#connection")).to_be_empty()
    expect(page.get_by_label("Search")).to_have_value("half-typed")
    assert fleet.run("show", run_id, "--json").json["state"] == "succeeded"
    states = {each: fleet.moorage.run(each).state for each in (run_id, *scene.runs.values())}
    for each, state in states.items():
        words = state.replace("_", " ").capitalize()
        expect(page.locator(f"#row-{each} .state")).to_have_text(words)
    wait_for(
        lambda: states.items() <= {k: r["state"].lower() for k, r in flower.runs().items()}.items()
    )
    flower.stop()
    assert all("ERR_" in error for error in page.errors)
    page.errors.clear()


def test_moorage_console_finds_the_running_api(scene, open_page):
    made = scene.fleet.run("console", "--no-open", "--json", env={"LOGNAME": "carol"}).json

    page = open_page(made["url"])

    expect(page.locator(".who")).to_have_text("carol admin")
    assert page.url == f"{scene.url}/"
    code = made["url"].partition("#")[2]
    assert not [log for log in scene.fleet.logs if code in log.read_text() and "api" in log.name]
    assert scene.fleet.run("console", "--revoke", "carol").out == "Ended 1 login of carol.\n"
    expect(page.locator("#connection")).to_contain_text("Your login has ended")
    assert all("401" in error for error in page.errors)
    page.errors.clear()


def test_with_no_set_up_moorage_console_serves_one_itself(tmp_path, open_page):
    with Fleet(tmp_path, embedded=True) as fleet:
        fleet.sim.seed_cluster("dev")
        process = fleet.spawn("console", "--no-open")
        page = open_page(printed(process, r"(http://\S+)\n"))

        page.get_by_role("link", name="Fleet").click()
        expect(page.locator("main")).to_contain_text("1 cluster, 2 workers")
        page.goto("about:blank")
        process.terminate()
        assert process.wait(120) == 0, process.log.read_text()


def test_the_demo_stays_up_with_runs_that_need_its_visitor(tmp_path, open_page):
    with Fleet(tmp_path, embedded=True) as fleet:
        process = fleet.spawn("demo", "ingress-certificate", "--console", "--no-open")
        page = open_page(printed(process, r"(http://\S+)\n"))

        button(page, "Approve").click()
        expect(page.locator("#facts")).to_contain_text("Approved by")
        page.goto("about:blank")
        process.terminate()
        assert process.wait(120) == 0, process.log.read_text()
