"""No misspelling or empty list in the service's file may widen a token or drop a rule."""

import pytest

from moorage.errors import InvalidInput
from moorage.service.configuration.loading import load_configuration

ACCOUNTS = "accounts:\n  dev: {id: 0a1b2c, key_env: DEV_KEY}\n  prod: {id: 3d4e5f}\n"
TOKEN = "tokens:\n  - {name: ci, role: operator, token_env: CI, %s}\n"
RULE = "approvals:\n  rules: [{required_for: delete, %s}]\n"
IBM_ID = "0123456789abcdef0123456789abcdef"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "moorage.yaml").write_text(text)
        return load_configuration(tmp_path / "moorage.yaml")

    return read


@pytest.mark.parametrize(
    "section",
    [
        TOKEN % "accounts: [dev, prd]",
        RULE % "accounts: prd",
        "slack:\n  users: [{id: U01, name: a, role: viewer, accounts: [prd]}]\n",
        "schedules:\n  - {name: s, cron: 0 7 * * *, action: check, account: prd}\n",
    ],
)
def test_a_misspelt_account_is_an_error_with_its_line(read, section):
    with pytest.raises(InvalidInput, match=r":5: .* no 'prd'\. Did you mean 'prod'\?"):
        read(ACCOUNTS + section)


def test_a_bare_id_is_taken_only_where_no_account_is_named(read):
    [requirement] = read(RULE % f"accounts: [{IBM_ID.upper()}]").approval_rule.requirements

    assert requirement.account == IBM_ID
    with pytest.raises(InvalidInput, match="Add that id there"):
        read(ACCOUNTS + RULE % f"accounts: [{IBM_ID}]")
    for typo in ("prod", IBM_ID[:-1]):
        with pytest.raises(InvalidInput, match="32 hexadecimal digits"):
            read(RULE % f"accounts: [{typo}]")


@pytest.mark.parametrize("spelling", ["prod", "PROD", "3d4e5f", "3D4E5F"])
def test_a_rule_takes_a_name_or_an_id_in_any_case(read, spelling):
    [requirement] = read(ACCOUNTS + RULE % f"accounts: {spelling}").approval_rule.requirements

    assert requirement.account == "3d4e5f"


@pytest.mark.parametrize("written", ["001234", "12e345", "0b1010", "9" * 32])
def test_an_id_that_looks_like_a_number_stays_as_written(read, written):
    configuration = read(f"accounts:\n  no: {{id: {written}}}\n" + RULE % f"accounts: {written}")

    assert configuration.account_id("no") == written
    assert [each.account for each in configuration.approval_rule.requirements] == [written]


@pytest.mark.parametrize(
    ("third", "said"),
    [
        ("live: {id: 3D4E5F}", "both 'prod' and 'live'"),
        ("Prod: {id: 777}", "both 'prod' and 'Prod'"),
        ("0a1b2c: {id: 777}", "both 'dev' and '0a1b2c'"),
        ("test: {id: 777, key_env: DEV_KEY}", "the same key_env"),
        ("my test: {id: 777}", "a name of letters"),
    ],
)
def test_each_name_id_and_key_belongs_to_one_account(read, third, said):
    with pytest.raises(InvalidInput, match=f":4: .*{said}"):
        read(f"{ACCOUNTS}  {third}\n")


@pytest.mark.parametrize("empty", ["[]", "null"])
@pytest.mark.parametrize("field", ["accounts", "clusters"])
def test_an_empty_list_closes_a_token_and_is_an_error_in_a_rule(read, field, empty):
    [token] = read(ACCOUNTS + TOKEN % f"{field}: {empty}").tokens

    assert getattr(token, field) == ()
    with pytest.raises(InvalidInput, match=r":5: .*list at least one"):
        read(ACCOUNTS + RULE % f"{field}: {empty}")


@pytest.mark.parametrize("clusters", ["'shop, pay-*'", "['']"])
def test_a_rule_cannot_list_what_no_cluster_is_called(read, clusters):
    with pytest.raises(InvalidInput, match="one cluster or pattern in each entry"):
        read(RULE % f"clusters: {clusters}")
