"""A request reaches the account that was meant, or none."""

import json

import pytest

from moorage.errors import Conflict, InvalidInput, NotFound
from moorage.ledger import reading
from moorage.ledger.keys import key
from moorage.service.moorage import Moorage
from support.api import pool_stack
from support.two_accounts import DEV, GROW, KEYS, PROD, start_worker, workers_in
from support.world import load

STACK = pool_stack(cluster="shop")


def grow(world, **options):
    return world.moorage.act("resize-pool", GROW, **options)


@pytest.mark.parametrize("spelling", ["prod", "Prod", PROD])
def test_an_action_changes_only_the_account_that_it_names(both, spelling):
    run = both.finish(grow(both, account=spelling))

    assert (run.state, run.account, run.region) == ("succeeded", "prod", "us-south")
    assert workers_in(both.sim) == (1, 2)
    assert [each.id for each in both.moorage.runs(account="prod")] == [run.id]
    assert both.moorage.runs(account="dev") == []


@pytest.mark.parametrize(
    ("account", "said"),
    [(None, r"several accounts \(dev, prod\)"), ("prd", "mean 'prod'"), ("", "no account ''")],
)
def test_a_request_that_does_not_say_which_is_refused(both, account, said):
    with pytest.raises(InvalidInput, match=said):
        grow(both, account=account)
    assert both.moorage.runs() == []


@pytest.mark.parametrize("says", [{"account": "prod"}, {"account_id": PROD}])
def test_a_stack_says_which_and_cannot_be_overruled(both, says):
    with pytest.raises(InvalidInput, match="dev is named, but stack shop is for account prod"):
        both.apply(STACK | says, account="dev")

    assert both.apply(STACK | says).account == "prod"
    assert workers_in(both.sim) == (1, 2)
    assert [each.account for each in both.moorage.stacks()] == [PROD]


def test_the_callers_own_key_says_which_but_a_hosts_does_not(both):
    both.restart(IBMCLOUD_API_KEY=KEYS["DEV_KEY"])
    host = Moorage._around(both.service.for_others(both.service.configuration))

    assert (grow(both).account, grow(both, account="prod").account) == ("dev", "prod")
    assert host.apply(load(STACK | {"account_id": PROD})).account == "prod"
    with pytest.raises(InvalidInput, match="several accounts"):
        host.act("resize-pool", GROW)
    with pytest.raises(InvalidInput, match="is for account prod, but the API key belongs to dev"):
        both.moorage.apply(load(STACK | {"account_id": PROD}))


def test_a_rejected_key_joins_no_run_of_any_account(both):
    grow(both, account="prod")
    both.restart(IBMCLOUD_API_KEY="mistyped")

    with pytest.raises(InvalidInput, match="While signing in"):
        grow(both)


def test_neither_a_join_nor_an_idempotency_key_crosses_accounts(both):
    dev, prod = (grow(both, account=name, idempotency_key="build-1") for name in ("dev", "prod"))
    both.finish(dev), both.finish(prod)

    assert workers_in(both.sim) == (2, 2)
    assert grow(both, account="dev", idempotency_key="build-1").id == dev.id
    assert grow(both, account="prod", idempotency_key="build-1").id == prod.id != dev.id
    with pytest.raises(InvalidInput, match=prod.id):
        both.apply(STACK, account="prod", idempotency_key="build-1")


def test_forget_never_guesses_the_account(both):
    both.apply(STACK, account="prod")

    with pytest.raises(InvalidInput, match="several accounts, and stack shop is in prod"):
        both.moorage.forget("shop")
    with pytest.raises(NotFound, match="in account dev"):
        both.moorage.forget("shop", account="dev")
    both.apply(STACK, account="dev")
    assert "edge" in both.moorage.forget("shop", account="dev")
    assert [each.account for each in both.moorage.stacks("shop")] == [PROD]


def test_a_run_from_before_any_worker_is_not_given_an_account_by_chance(both):
    file = both.env["MOORAGE_CONFIG"]
    both.clock.sleep(25 * 3600)  # the worker is gone, and so is the memory of its accounts
    both.restart(MOORAGE_CONFIG="")
    run = grow(both)
    both.restart(MOORAGE_CONFIG=file)
    start_worker(both)

    run = both.finish(run)

    assert (run.state, run.refused, run.account) == ("failed", True, None)
    assert "several accounts" in run.error
    with pytest.raises(Conflict, match="never learned its account"):
        both.moorage.resume(run.id)
    assert both.sim.count("iks.*") == 0


def test_a_worker_is_listed_once_for_each_account_and_signs_off_from_all(both):
    listed = reading.live_workers(both.store)
    stored = map(json.loads, both.store.redis.hvals(key("workers")))

    assert [(w.name, w.lane.rpartition("/")[2]) for w in listed] == [
        ("worker", DEV),
        ("worker", PROD),
    ]
    fields = {"name", "lane", "queue", "cloud_label", "problem", "alive_until"}
    assert all(set(entry) == fields for entry in stored)
    both.engine.leases.sign_off(listed[0], [])
    assert reading.live_workers(both.store) == []


@pytest.mark.parametrize(
    ("value", "said"),
    [(KEYS["DEV_KEY"], f"PROD_KEY holds a key of account {DEV}"), ("", "Those running serve")],
)
def test_a_missing_key_or_another_accounts_serves_nothing(both, monkeypatch, value, said):
    monkeypatch.setenv("PROD_KEY", value)
    run = grow(both, account="prod")
    identity = start_worker(both)

    assert not any(lane.endswith(PROD) for lane in identity.lanes())
    assert both.engine.run(run.id, "plan", "plan").status == "skipped"
    assert said in both.moorage.why_no_worker(run.id)
    assert both.sim.count("iks.*") == 0


def test_a_rejected_key_fails_only_its_own_accounts_runs(both, monkeypatch):
    monkeypatch.setenv("PROD_KEY", "mistyped")
    start_worker(both)

    assert both.finish(grow(both, account="prod")).state == "failed"
    assert both.finish(grow(both, account="dev")).state == "succeeded"
    assert workers_in(both.sim) == (2, 1)


def test_only_a_region_that_was_named_counts_as_stated(both):
    runs = [grow(both, account="dev"), grow(both, account="prod", region="eu-de")]
    requests = [json.loads(reading.request_of(both.store, run.id)) for run in runs]
    both.store.redis.hdel(key("run", runs[1].id), "region")  # as an earlier release stored it

    assert [each.get("region_stated", False) for each in requests] == [False, True]
    assert [run.region for run in both.moorage.runs()] == ["eu-de", "us-south"]


def test_a_broken_file_keeps_nobody_from_stopping_a_run(both, tmp_path):
    run = grow(both, account="prod")
    both.restart(MOORAGE_CONFIG=str(tmp_path / "gone.yaml"))

    cancelled = both.moorage.cancel(run.id)

    assert (cancelled.state, cancelled.account) == ("cancelled", PROD)
