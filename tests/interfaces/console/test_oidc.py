"""Signing in through an OpenID provider of other people's making."""

import json
import subprocess
import sys

import pytest

from moorage.errors import InvalidInput
from moorage.service.configuration.loading import load_configuration
from support.api import finish, resize, write_configuration
from support.browser import chromium
from support.console import Page
from support.oidc_provider import CLIENT_ID, CLIENT_SECRET, running_provider

GROUPS = [
    {"name": "everyone", "role": "viewer"},
    {"name": "platform", "role": "approver"},
    {"name": "shop-team", "role": "operator", "clusters": ["shop"]},
]


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with running_provider(tmp_path_factory.mktemp("provider")) as url:
        yield url


@pytest.fixture
def serve_with_oidc(serve, provider, monkeypatch):
    def start(secret=CLIENT_SECRET, **changes):
        monkeypatch.setenv("OIDC_SECRET", secret)
        oidc = {"issuer": provider, "client_id": CLIENT_ID, "client_secret_env": "OIDC_SECRET"}
        oidc |= {"groups": GROUPS} | changes
        return serve(console={"oidc": oidc}, approvals={"required_for": "replace"})

    return start


def go_to_provider(person, subject, page="/", **claims):
    """The address to which the provider sends them back."""
    login = person.get(person.open(page).links["Sign in with localhost"]).url
    form = {"subject": subject, "claims": json.dumps(claims)}
    authorize = person.post(login, data=form, follow_redirects=False).next_request
    return person.send(authorize, follow_redirects=False).headers["location"]


def sign_in(api, subject, name, *groups):
    person, claims = api.person(), {"preferred_username": name, "groups": groups}
    return person, Page(person.get(go_to_provider(person, subject, everywhere=claims)))


def test_groups_give_the_role_and_the_limits_and_no_match_gives_no_entry(serve_with_oidc):
    api = serve_with_oidc()

    carol, _ = sign_in(api, "s-1", "carol", "everyone", "platform", "chess")
    dan, _ = sign_in(api, "s-2", "dan", "shop-team")
    eve, refusal = sign_in(api, "s-3", "eve", "chess", "Platform")

    assert "Signed in as carol Sign out Role approver" in carol.open("/console/logins").text
    assert "Role operator Clusters shop" in dan.open("/console/logins").text
    assert (refusal.status, eve.is_signed_in) == (403, False)
    assert "none of your groups has a role" in refusal.text


def test_nobody_approves_their_own_run_by_another_door_or_another_name(serve_with_oidc, world):
    api = serve_with_oidc(users=[{"subject": "s-ana", "name": "ana"}])
    run = finish(world, api.start("ana", resize(1)))
    ana, _ = sign_in(api, "s-ana", "ana.lopez", "platform")
    sign_in(api, "s-1", "carol", "platform")
    carol, _ = sign_in(api, "s-1", "renamed", "platform")

    page = ana.run(run.id)
    assert "Approve" not in page.forms and "someone else must approve" in page.text
    csrf = ana.open("/console/logins").forms["Sign out"][1]["csrf"]
    assert ana.press(carol.run(run.id), "Approve", csrf=csrf).status == 403

    carol.press(carol.run(run.id), "Approve")
    assert world.moorage.summary(run.id).approved_by == "carol"
    assert "carol via console (oidc) from 127.0.0.1" in carol.run(run.id).text


@pytest.mark.parametrize("name", ["Carol", "jenkins", "", None])
def test_a_name_that_is_anothers_or_missing_is_refused_with_the_cure(serve_with_oidc, name):
    api = serve_with_oidc()
    sign_in(api, "s-1", "carol", "platform")

    other, refusal = sign_in(api, "s-2", name, "platform")

    assert not other.is_signed_in
    assert '{subject: "s-2", name: YOUR-NAME}' in refusal.text


def test_a_callback_counts_once_and_only_in_the_browser_that_began(serve_with_oidc):
    api = serve_with_oidc(name_claim="email", groups_claim="realm.roles")
    carol, other = api.person(), api.person()
    claims = {"userinfo": {"email": "carol@example.com", "realm": {"roles": ["platform"]}}}
    back = go_to_provider(carol, "s-1", "/console/runs?state=failed", **claims)
    go_to_provider(other, "s-1", **claims)
    replaying = api.person(cookies=dict(carol.cookies))

    assert "began in another browser" in Page(other.get(back)).text
    assert carol.get(back).url.raw_path == b"/console/runs?state=failed"
    assert "Signed in as carol@example.com" in carol.open("/console/logins").text
    assert replaying.get(back).status_code == 403


def test_a_wrong_secret_or_issuer_lets_nobody_in_and_the_log_says_why(
    serve_with_oidc, provider, caplog
):
    carol, page = sign_in(serve_with_oidc("a-wrong-secret"), "s-1", "carol", "platform")
    assert not carol.is_signed_in and "check console.oidc" in page.text
    assert "invalid_client" in caplog.text and "a-wrong-secret" not in caplog.text + page.html

    api = serve_with_oidc(issuer=f"{provider}/tenant")
    assert api.person().open("/console/oidc/start").status == 403


@pytest.mark.browser
def test_a_browser_keeps_its_cookies_through_the_trip_to_another_site(serve_with_oidc):
    api, claims = serve_with_oidc(), {"preferred_username": "carol", "groups": "platform"}
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{api.base_url}/console/schedules")
        page.get_by_text("Sign in with localhost").click()
        page.fill("[name=subject]", "s-1")
        page.fill("[name=claims]", json.dumps({"everywhere": claims}))
        page.get_by_text("Log in").click()

        page.get_by_text("No schedules").wait_for()
        assert page.inner_text(".who") == "carol approver"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"issuer": "http://login.example.com"}, "https://"),
        ({"issuer": "https://a.example.com/.well-known/openid-configuration"}, "issuer itself"),
        ({"groups": []}, "groups"),
        ({"groups": [GROUPS[0], GROUPS[0]]}, "same name"),
        ({"users": [{"subject": "1", "name": "a"}, {"subject": "1", "name": "b"}]}, "same subject"),
    ],
)
def test_a_bad_section_is_refused_with_its_line(tmp_path, change, words):
    oidc = {"issuer": "https://a.example.com", "client_id": "m", "client_secret_env": "S"}
    path = write_configuration(tmp_path, console={"oidc": oidc | {"groups": GROUPS} | change})

    with pytest.raises(InvalidInput, match=rf"moorage.yaml\D+\d+.*{words}"):
        load_configuration(path)


def test_loading_the_client_prints_no_warning():
    command = [sys.executable, "-c", "import moorage.interfaces.console.oidc"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""
