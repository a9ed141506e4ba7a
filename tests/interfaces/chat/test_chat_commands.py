"""Commands as text, which Slack and any other bot share."""

import json

import pytest

from moorage.errors import InvalidInput
from moorage.interfaces.chat.parsing import arguments, split
from moorage.sdk.registry import ACTIONS, action_named
from support.api import finish, pool_stack, problem, serving, write_configuration


def parse(text):
    name, *words = split(text)
    return arguments(name, action_named(name), words, extra=("region",))


@pytest.mark.parametrize(
    "text",
    [
        "resize-pool dev default 3",
        "/moorage  resize-pool\u00a0dev \u201cdefault\u201d 3\n",
        "`resize-pool dev default size=3`",
        "resize-pool --size 3 --cluster=dev default",
        "resize-pool dev default \u2014size 3",
    ],
)
def test_a_command_may_be_spelled_as_chat_clients_spell_it(text):
    assert parse(text) == {"cluster": "dev", "pool": "default", "size": "3"}


def test_options_come_from_the_actions_model():
    assert parse("upgrade-cluster dev 1.30 --no-drain max-unavailable=2 region=eu-de") == {
        "cluster": "dev",
        "version": "1.30",
        "drain": "false",
        "max_unavailable": "2",
        "region": "eu-de",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("resize-pool dev default", "SIZE is missing. Write: resize-pool CLUSTER POOL SIZE"),
        ("resize-pool dev default 3 1h more", "'more' is too much"),
        ("resize-pool dev default sise=3", "Did you mean 'size'"),
        ("resize-pool dev default size=3 size=4", "given twice"),
        ("resize-pool 'dev", "no closing quotation"),
    ],
)
def test_a_wrong_command_says_how_to_write_it(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse(text)


@pytest.fixture
def say(world, redis_server, tmp_path, sections):
    world.sim.seed_cluster("dev")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "${var.name}"}}
    secret["stringData"] = {"password": "${secret.DB}"}
    resources = {"db": {"kind": "kubernetes_manifest", "cluster": "dev", "manifest": secret}}
    stack = {"stack": "vault", "variables": {"name": "db"}, "resources": resources}
    (tmp_path / "vault.json").write_text(json.dumps(stack))
    sections["stacks"]["vault"] = "vault.json"
    with serving(world, redis_server, write_configuration(tmp_path, **sections)) as api:
        yield lambda who, text, key=None: api.ask(who, "/commands", {"text": text}, key)


def test_a_bot_applies_a_named_stack_and_follows_it(say, world):
    run_id = say("jenkins", "apply shop size=2", key="message-1").json()["run"]["id"]
    finish(world, run_id)

    assert say("jenkins", "apply shop --var size=2", key="message-1").json()["run"]["id"] == run_id
    assert len(world.sim.inventory("worker")) == 2 + 2
    assert (
        f"apply shop: succeeded, 2 of 2 done (run {run_id}"
        in say("dashboard", "runs").json()["text"]
    )
    assert "create edge" in say("dashboard", f"show {run_id}").json()["text"]
    assert say("dashboard", "runs failed").json()["runs"] == []


def test_a_bot_approves_and_cancels(say, world):
    run_id = say("ana", "replace-pool dev default m3c.8x64").json()["run"]["id"]
    plan_hash = finish(world, run_id).plan_hash

    assert f"Plan {plan_hash} needs approval" in say("ben", f"show {run_id}").json()["text"]
    problem(say("ana", f"approve {run_id}"), 403)
    assert "Approved by ben" in say("ben", f"approve {run_id} {plan_hash}").json()["text"]
    assert say("jenkins", f"cancel {run_id}").json()["run"]["state"] == "cancelled"


def test_only_stacks_of_the_configuration_can_be_applied(say, tmp_path):
    (tmp_path / "other.json").write_text(json.dumps(pool_stack()))

    for name in ("other.json", tmp_path / "other.json"):
        assert "has no" in problem(say("root", f"apply {name}"), 404)
    for text in ("apply vault", "apply vault nam=x", "apply vaul"):
        assert "may not reach" in problem(say("team", text), 403)


def test_only_an_admin_redirects_the_secret_of_a_named_stack(say):
    assert "takes admin" in problem(say("jenkins", "apply vault name=mine"), 403)
    assert say("jenkins", "apply vault").status_code == 200


def test_help_lists_every_action_and_only_the_callers_stacks(say):
    text = say("team", "").json()["text"]

    assert all(f"\n{name} CLUSTER" in text for name in ACTIONS)
    assert text.endswith("Stacks: shop")
    assert "size: Workers in each zone." in say("team", "help resize-pool").json()["text"]
    assert "Did you mean 'runs'" in problem(say("team", "run"), 422)
