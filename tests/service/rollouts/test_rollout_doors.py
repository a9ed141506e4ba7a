"""A rollout by API, chat and schedule, who may see it, and who hears of it."""

import json
from contextlib import ExitStack

import pytest
import yaml

from moorage.errors import Forbidden, NotFound
from moorage.service.access.permissions import GrantedService
from moorage.service.configuration.sections import Grant
from moorage.service.runs.starting import Start
from moorage.service.schedules.status import schedule_statuses
from moorage.stacks.files import load_object
from support import slack_standin
from support.api import applying, finish, problem, serving, write_configuration
from support.notified import SECRET, Jobs, Receiver
from support.rollouts import (
    CANARY,
    DEV,
    HEALTHY,
    NIGHTLY,
    PROD,
    SHOP,
    roll_out,
    start,
    states,
    upgraded,
    written,
)
from support.two_accounts import ACCOUNTS, start_worker

ALL = {"required_for": ["all"]}


@pytest.fixture
def api(five, redis_server, tmp_path):
    file = written(CANARY, DEV, variables={"to": "1.34"}, params={"version": "${var.to}"})
    (tmp_path / "spring.yaml").write_text(yaml.safe_dump(file))
    path = write_configuration(tmp_path, accounts=ACCOUNTS, stacks={"spring": "spring.yaml"})
    with serving(five, redis_server, path) as api:
        start_worker(five)
        yield api


def granted(world, role="approver", name="lee", **limits):
    grant = Grant(name=name, role=role, **limits)
    return GrantedService(world.service, world.service.configuration, grant, "api")


def test_by_the_api(api, five):
    run_id = api.start("jenkins", applying(yaml.safe_dump(written(DEV, window=NIGHTLY))))
    five.work_until(lambda: five.moorage.summary(run_id).waits_until)
    why = {"lasts": "3h", "reason": "an urgent patch"}
    assert "takes admin" in problem(api.ask("ana", f"/runs/{run_id}/override", why), 403)
    assert api.ask("root", f"/runs/{run_id}/override", why).is_success
    assert api.ask("jenkins", f"/runs/{run_id}/skip", {"cluster": "dev-01"}).is_success

    assert states(finish(five, run_id)) == {"dev-01": "skipped", "dev-02": "succeeded"}
    [stage] = api.read("dashboard", f"/runs/{run_id}").json()["stages"]
    assert stage["counts"] == {"skipped": 1, "succeeded": 1}
    assert "urgent patch | root via api" in api.read("dashboard", f"/runs/{run_id}/report").text
    assert "has ended" in problem(
        api.ask("ana", f"/runs/{run_id}/retry", {"cluster": "dev-01"}), 409
    )


def test_what_the_api_refuses(api):
    def refusal(status, action="apply", **fields):
        return problem(api.ask("jenkins", "/runs", applying(written(**fields), action)), status)

    assert "cannot name one" in refusal(422, during="/etc/quiet.yaml")
    assert "may not declare connections" in refusal(403, healthy=HEALTHY)
    assert "may not use connection" in refusal(403, healthy=HEALTHY, connections={})
    assert "may not declare" in refusal(
        403, during={"stack": "q", "connections": SHOP, "resources": {}}
    )
    assert "owns nothing to destroy" in refusal(422, "destroy")
    params = {"cluster": "dev-01", "healthy": HEALTHY}
    one = {"action": "update-workers", "account": "dev", "params": params}
    assert "may not use connection" in problem(api.ask("jenkins", "/runs", one), 403)


def test_by_chat(api, five):
    def say(text):
        return api.ask("root", "/commands", {"text": text}).json()

    run = finish(five, say("apply spring to=1.35")["run"]["id"])
    assert upgraded(five.sim) == ["dev-01", "dev-02"]
    assert "Stage canary: succeeded; 1 succeeded" in say(f"show {run.id}")["text"]

    window = """window='{cron: "0 22 * * *", lasts: 1h}'"""
    one = say(f"upgrade-cluster prod-01 1.35 account=prod {window}")["run"]["id"]
    five.work_until(lambda: five.moorage.summary(one).waits_until)
    say(f'override {one} 2h "it cannot wait"')
    assert finish(five, one).stopped_at.hour < 22


def test_by_a_schedule(seeded, tmp_path, monkeypatch):
    (tmp_path / "spring.yaml").write_text(yaml.safe_dump(written(CANARY, PROD)))
    entry = {"name": "q", "cron": "0 * * * *", "action": "apply", "params": {"file": "spring.yaml"}}
    world = seeded(schedules=[entry])
    monkeypatch.setattr("support.notified.target_of", lambda _: world.service.targeting.any_account)
    jobs = Jobs(world, tmp_path, accounts=ACCOUNTS, schedules=[entry])
    for _ in range(62):
        jobs.tick()
        world.clock.sleep(60)

    [run] = world.moorage.runs()
    assert (world.finish(run).state, run.requested_via) == ("succeeded", "schedule")
    [status] = schedule_statuses(world.service)
    assert (status.problem, status.last.run) == (None, run.id)


@pytest.mark.parametrize("limits", [{"accounts": ["dev"]}, {"clusters": ["dev-*", "prod-01"]}])
def test_the_requesters_and_the_approvers_reach_must_cover_every_cluster(seeded, limits):
    world = seeded(approvals=ALL)
    lee = granted(world, **limits)
    theirs = roll_out(world)
    with pytest.raises(NotFound):
        lee.approve(theirs.id)
    assert not lee.runs()

    def ask(*stages, name):
        rollout = load_object(written(*stages, rollout=name))
        return world.finish(lee.start_stack("apply", rollout, Start()))

    if "accounts" in limits:
        with pytest.raises(Forbidden, match="out of your reach"):
            ask(DEV, PROD, name="wide")
    else:
        wide = ask(DEV, PROD, name="wide")
        assert wide.refused and "may not reach" in wide.error and "prod-02" not in wide.error
    narrow = ask(DEV, name="narrow")
    assert (
        world.finish(granted(world, name="kim", **limits).approve(narrow.id)).state == "succeeded"
    )


def test_a_limited_caller_applies_only_a_named_rollout_that_is_listed(seeded, tmp_path):
    (tmp_path / "spring.yaml").write_text(yaml.safe_dump(written(CANARY)))
    world = seeded(stacks={"spring": "spring.yaml"})

    def apply(**limits):
        lee = granted(world, clusters=["dev-*"], **limits)
        return lee.apply_named("spring", {}, Start(), prune=False)

    with pytest.raises(Forbidden, match="may not reach stack"):
        apply()
    assert world.finish(apply(stacks=["spring"])).state == "succeeded"


def test_one_slack_message_follows_it_and_a_bad_reading_is_told(five, tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", slack_standin.BOT_TOKEN)
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    monkeypatch.setattr("support.notified.target_of", lambda _: five.service.targeting.any_account)
    with ExitStack() as stack:
        slack, hook = map(stack.enter_context, (slack_standin.SlackStandIn(), Receiver()))
        wanted = {"slack": {"channel": slack_standin.CHANNEL}, "webhooks": [hook.webhook]}
        jobs = Jobs(five, tmp_path, slack={"api_url": slack.api_url}, notifications=wanted)
        jobs.tick()
        five.sim.set_health("dev-02", False)
        run = start(five, CANARY, DEV, healthy=HEALTHY)
        five.work_until(lambda: upgraded(five.sim))
        jobs.tick()
        assert "Stage canary: running" in json.dumps([*slack.messages.values()])
        five.finish(run)
        jobs.tick()
        five.sim.set_health("dev-02", True)
        five.moorage.resume(run.id)
        slack.refusals.append((500, "internal_error", {}))
        jobs.notifiers[-1].tick()  # this update is sent again, after the last
        five.finish(run)
        jobs.tick()
        five.clock.sleep(60)
        jobs.tick()

    main, reply = slack.messages.values()
    assert "succeeded, 2 of 2 done" in main["text"] and not main.get("thread_ts")
    assert reply["thread_ts"] and "answered 503" in json.dumps(reply)
    assert hook.types() == ["run.paused", "run.succeeded"]
    assert "answered 503" in hook.payloads()[0]["data"]["error"]
