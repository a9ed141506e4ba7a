"""Tokens and Slack users that are limited to some accounts, or to clusters by a pattern."""

import pytest

from moorage.errors import Forbidden, InvalidInput, NotFound
from moorage.interfaces.chat.commands import run_command
from moorage.service.access.permissions import GrantedService
from moorage.service.configuration.sections import Grant
from moorage.service.runs.starting import Start
from support.api import pool_stack, problem, resize, serving, write_configuration
from support.two_accounts import ACCOUNTS, DEV, GROW, PROD, workers_in
from support.world import load


def access(world, **limits):
    grant = Grant(name="ci", role="approver", **limits)
    return GrantedService(world.service, world.service.configuration, grant, "test")


def refusal(call):
    with pytest.raises(InvalidInput) as raised:
        call()
    return type(raised.value), str(raised.value)


def test_a_token_starts_runs_only_in_its_accounts_and_learns_of_no_other(both):
    ci = access(both, accounts=["dev"])

    def apply(account=None, **says):
        stack = load(pool_stack(cluster="shop") | says)
        return lambda: ci.start_stack("apply", stack, Start(account=account))

    attempts = [apply(name) for name in ("prod", PROD, "prd", "f" * 32)]
    attempts += [apply(account_id=PROD), apply("dev", account_id=PROD)]
    attempts += [lambda: ci.runs(account="prod"), lambda: ci.runs(account="prd")]
    [(kind, text)] = set(map(refusal, attempts))
    _, unsaid = refusal(apply())

    assert kind is Forbidden
    assert not any(secret in text + unsaid for secret in ("prod", PROD))
    assert both.finish(apply(DEV)()).state == "succeeded"
    assert workers_in(both.sim) == (2, 1)


def test_a_run_in_another_account_does_not_exist(both):
    theirs, ours = (both.moorage.act("resize-pool", GROW, account=a) for a in ("prod", "dev"))
    ci = access(both, accounts=[DEV])

    assert [run.id for run in ci.runs()] == [ours.id]
    for verb in (ci.run, ci.events, ci.approve, ci.pause, ci.resume, ci.cancel, ci.why_no_worker):
        with pytest.raises(NotFound, match="There is no run"):
            verb(theirs.id)
    assert access(both, accounts=[]).runs() == []


def test_no_worker_is_explained_without_other_accounts(both):
    run = both.moorage.act("resize-pool", GROW, account="dev")
    both.store.redis.hdel("moorage:workers", "worker")  # only its entry for prod is left

    assert "prod" in both.moorage.why_no_worker(run.id)
    assert access(both, accounts=["dev"]).why_no_worker(run.id).endswith("account dev.")


def test_a_pattern_goes_by_the_clusters_name_however_it_was_named(both):
    own = both.sim.seed_cluster("dev-a", size=1, account=DEV)
    other = both.sim.seed_cluster("payments", size=1, account=DEV)
    ci = access(both, clusters=["dev-*", f"{other[:4]}*"])
    by_id = [
        both.moorage.act("resize-pool", GROW | {"cluster": each}, account="dev")
        for each in (own, other)
    ]

    assert ci.runs() == []
    for run in by_id:
        both.finish(run)
    assert [run.cluster for run in ci.runs()] == [own]
    with pytest.raises(Forbidden):
        ci.act("resize-pool", GROW | {"cluster": "payments"}, Start(account="dev"))


def test_a_pattern_starts_an_action_on_a_name_but_not_on_an_id_that_matches(both):
    both.sim.seed_cluster("dev-a", size=1, account=DEV)
    other = both.sim.seed_cluster("payments", size=1, account=DEV)
    ci = access(both, clusters=["dev-*", f"{other[:4]}*"])

    allowed, fooling = (
        both.finish(ci.act("resize-pool", GROW | {"cluster": each}, Start(account="dev")))
        for each in ("dev-a", other)
    )

    assert (allowed.state, fooling.state, fooling.refused) == ("succeeded", "failed", True)
    assert "payments" not in fooling.error


def test_chat_takes_an_account_and_shows_it(both):
    ci = access(both)

    reply = run_command(ci, "resize-pool shop default 2 account=prod")

    assert "in account prod, region us-south" in reply.text.splitlines()[0]
    assert [run.id for run in run_command(ci, "runs --account prod").runs] == [reply.run.id]
    assert run_command(ci, "runs account=dev").runs == []
    assert "several accounts" in refusal(lambda: run_command(ci, "resize-pool shop default 2"))[1]


def test_the_api_takes_an_account_whatever_key_its_process_has(both, redis_server, tmp_path):
    both.env["IBMCLOUD_API_KEY"] = "the-key-of-dev"
    with serving(both, redis_server, write_configuration(tmp_path, accounts=ACCOUNTS)) as api:
        unsaid = problem(api.ask("jenkins", "/runs", resize(2, "shop")), 422)
        run_id = api.start("jenkins", resize(2, "shop") | {"account": "prod"})

        assert "several accounts" in unsaid
        assert api.read("dashboard", f"/runs/{run_id}").json()["account"] == "prod"
        assert len(api.read("dashboard", "/runs", account="prod").json()) == 1
        assert api.read("dashboard", "/runs", account="dev").json() == []
