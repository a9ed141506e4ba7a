"""The file that MOORAGE_CONFIG names."""

import json
import unicodedata

import pytest
import yaml

from moorage.errors import InvalidInput
from moorage.service.configuration.loading import load_configuration
from moorage.service.configuration.sections import StackParams
from support.api import pool_stack
from support.world import EXAMPLES

EXAMPLE = EXAMPLES / "service" / "moorage.yaml"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "moorage.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_configuration(path)

    return read


def test_with_no_file_there_are_no_tokens_and_no_rules():
    configuration = load_configuration(None)

    assert (configuration.tokens, configuration.approval_rule.required_for) == ((), frozenset())


def test_the_example_loads_and_finds_its_stack_from_any_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(EXAMPLES)
    configuration = load_configuration("service/moorage.yaml")
    monkeypatch.chdir(tmp_path)

    assert configuration.approval_rule.expires_seconds == 8 * 3600
    assert configuration.load_stack(StackParams(stack="accounts")).name == "accounts"


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
        lambda text: text.replace("operator", "Operator").replace("Europe/Berlin", "europe/berlin"),
        lambda text: text.replace("[accounts]", "accounts").replace("  runs: 90d", "  90d"),
        lambda text: "x-r: &r approver\n" + text.replace("role: approver", "role: *r"),
    ],
)
def test_ordinary_spellings_mean_the_same(read, respell):
    expected = load_configuration(EXAMPLE).model_dump()

    assert read(respell(EXAMPLE.read_text())).model_dump() == expected


def test_a_name_has_one_spelling(read):
    name = unicodedata.normalize("NFD", "Zoë")

    (token,) = read(f"tokens: [{{name: {name}, role: admin, token_env: T}}]").tokens

    assert token.name == "Zo\u00eb"


def test_an_emptied_list_does_not_lift_a_limit(read):
    text = "tokens:\n- name: a\n  role: admin\n  token_env: T\n  stacks:\n  # - shop\nschedules:\n"

    assert read(text).tokens[0].stacks == ()


def test_a_stacks_variables_keep_their_text_and_can_be_overridden(read, tmp_path):
    stack = pool_stack(labels={"a": "${var.a}", "b": "${var.b}"}) | {"variables": {"a": 0, "b": 0}}
    (tmp_path / "shop.json").write_text(json.dumps(stack))
    configuration = read("stacks:\n  shop: {file: shop.json, variables: {a: 1.30, b: 1}}")

    loaded = configuration.load_stack(StackParams(stack="shop", variables={"b": "007"}))

    assert loaded.resources["edge"].attributes["labels"] == {"a": "1.30", "b": "007"}


def test_every_error_comes_at_once_with_its_line_and_no_secret(read):
    text = """\
tokens:
  - {name: a, role: boss, token: s3cret-1}
  - {name: a, role: admin, token_env: s3cret-2}
approval: {required_for: all}
schedules:
  - name: x
    cron: "0 25 * * *"
    timezone: Europe/Berln
    action: resize-pool
    params: {cluster: dev, pool: default, size: many}
  - {name: y, cron: "@daily", action: check, params: {stack: shop}}
retention: 5
notifications:
  webhooks: [{url: "https://me:s3cret-3@example.com", secret_env: S}]
"""
    with pytest.raises(InvalidInput) as caught:
        read(text)

    lines = [line.partition("moorage.yaml:")[2] for line in str(caught.value).splitlines()]
    for number, words in [
        (2, "but it is 'boss'"),
        (2, "Did you mean 'token_env'"),
        (3, "the same name"),
        (3, "the name of an environment variable"),
        (4, "Did you mean 'approvals'"),
        (7, "bad hour"),
        (8, "Did you mean 'Europe/Berlin'"),
        (10, "size must be a whole number"),
        (11, "has no 'shop'"),
        (12, "not a duration"),
        (14, "take the user and password out"),
    ]:
        assert any(line.startswith(f"{number}: ") and words in line for line in lines), words
    assert "s3cret" not in str(caught.value)


def test_slack_users_need_a_way_to_send_commands_but_loading_needs_no_secret(read):
    users = "slack:\n  users: [{name: ann, id: U012AB3CD, role: operator}]\n"

    with pytest.raises(InvalidInput, match=r"(?s)yaml:2.*no way to take their commands"):
        read(users)
    assert read(f"{users}  app_token_env: NOT_SET_HERE\n").slack.users
