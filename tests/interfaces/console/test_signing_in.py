"""Links, tokens and logins, and what keeps other sites out."""

import logging

import pytest

from moorage.service.console.logins import Logins
from support import api as support_api
from support.api import ENVIRONMENT, finish, resize
from support.console import Page


def use_link(person, code):
    return Page(person.post("/console/link", data={"code": code}))


def everything_in(redis):
    return repr(
        [(name, redis.type(name) == "hash" and redis.hgetall(name)) for name in redis.scan_iter()]
    )


@pytest.mark.parametrize("accept", ["application/json", "*/*", "text/html"])
@pytest.mark.parametrize("path", ["/", "/docs"])
def test_without_a_login_there_is_a_page_whatever_is_accepted(api, path, accept):
    answer = api.get(path, headers={"Accept": accept})

    assert (answer.status_code, answer.headers["content-type"]) == (200, "text/html; charset=utf-8")
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert "unsafe" not in answer.headers["content-security-policy"]


def test_a_link_works_once_under_its_callers_name(api, world):
    code, first, second = Logins(world.store).new_link("carol"), api.person(), api.person()

    assert "Nothing needs you" in use_link(first, code).text
    assert "Signed in as carol" in first.open("/console/logins").text
    assert "has been used" in use_link(second, code).text
    assert not second.is_signed_in


@pytest.mark.parametrize(("seconds", "works"), [(299, True), (301, False)])
def test_a_link_lasts_five_minutes(api, world, seconds, works):
    code, person = Logins(world.store).new_link("carol"), api.person()
    world.clock.sleep(seconds)

    use_link(person, code)

    assert person.is_signed_in == works


def test_neither_redis_nor_the_log_holds_a_link_a_login_or_a_token(api, world, caplog):
    caplog.set_level(logging.DEBUG, "moorage")
    unused, used = (Logins(world.store).new_link("carol") for _ in range(2))
    carol, ana = api.person(), api.person("ana")
    use_link(carol, used)

    kept = everything_in(world.store.redis) + caplog.text

    assert "carol" in kept
    for secret in (unused, used, *carol.cookies.values(), *ana.cookies.values()):
        assert secret not in kept
    assert ENVIRONMENT["ANA_TOKEN"] not in kept
    assert -1 not in [world.store.redis.ttl(f"moorage:{n}") for n in ("logins", "sign-in-links")]


def test_signing_in_leads_on_to_the_page_that_was_asked_for_and_never_off_the_site(api):
    run_id, person, token = api.start("jenkins", resize()), api.person(), ENVIRONMENT["ANA_TOKEN"]

    door = person.run(run_id)
    assert "resize-pool" not in door.html
    assert person.press(door, "Sign in with the token", token="wrong").status == 401
    assert run_id in person.press(door, "Sign in with the token", token=f" {token}\n").path

    for elsewhere in ("//example.com", "https://example.com", "/\\example.com"):
        answer = api.post("/console/sign-in", data={"token": token, "next": elsewhere})
        assert answer.headers["location"] == "/"
        assert {"HttpOnly", "SameSite=lax"} <= {*answer.headers["set-cookie"].split("; ")}


def test_a_login_ends_with_its_time_a_sign_out_or_a_revocation(serve, world):
    api = serve(console={"login_lasts": "1h"})
    ana, ben, jenkins, root = map(api.person, ("ana", "ben", "jenkins", "root"))
    copy_of_anas = api.person(cookies=dict(ana.cookies))

    ana.press(ana.open("/console/logins"), "Sign out")
    assert Logins(world.store).revoke("BEN") == 1
    assert [each.is_signed_in for each in (copy_of_anas, ben, jenkins)] == [False, False, True]
    assert ben.open("/", headers={"Moorage-Seen": "-"}).status == 401

    ids = {each.name: each.id for each in Logins(world.store).all()}
    own = jenkins.open("/console/logins")
    assert "root" not in own.text
    jenkins.press(own, "Revoke", login=ids["root"])
    root.press(root.open("/console/logins"), "Revoke", login=ids["jenkins"])
    assert [each.is_signed_in for each in (jenkins, root)] == [False, True]

    world.clock.sleep(3601)
    assert not root.is_signed_in


def test_a_login_follows_its_tokens_value_and_role(serve, monkeypatch):
    first = serve()
    cookies = {name: [*first.person(name).cookies.values()] for name in ("ana", "ben")}
    monkeypatch.setitem(ENVIRONMENT, "ANA_TOKEN", "a-new-token-for-ana-0123456789")
    monkeypatch.setitem(support_api.GRANTS, "ben", {"role": "viewer"})
    second = serve()
    (name,) = second.person("root").cookies

    ana, ben = (second.person(cookies={name: cookies[each][0]}) for each in ("ana", "ben"))

    assert not ana.is_signed_in
    assert "Role viewer" in ben.open("/console/logins").text


def test_a_form_from_elsewhere_does_nothing(api, world):
    run, ana = finish(world, api.start("jenkins", resize(1))), api.person("ana")
    page = ana.run(run.id)
    bens = api.person("ben").run(run.id).forms["Approve"][1]["csrf"]

    refused = [
        ana.press(page, "Approve", csrf=""),
        ana.press(page, "Approve", csrf=bens),
        ana.press(page, "Approve", headers={"Origin": "http://127.0.0.1:1"}),
        ana.press(page, "Approve", headers={"Sec-Fetch-Site": "same-site"}),
        Page(api.post("/console/sign-in", data={"token": "x"}, headers={"Origin": "null"})),
    ]

    assert [each.status for each in refused] == [403] * 5
    assert world.moorage.summary(run.id).approved_by is None


def test_the_api_takes_a_login_only_with_its_csrf_token(api):
    ana = api.person("ana")
    csrf = ana.open("/console/logins").forms["Sign out"][1]["csrf"]

    statuses = [
        ana.get("/v1/runs", headers={"X-CSRF-Token": e}).status_code for e in ("", "x", csrf)
    ]

    assert statuses == [401, 403, 200]


def test_only_known_host_names_are_served(serve, monkeypatch):
    monkeypatch.setenv("MOORAGE_PUBLIC_URL", "https://ops.example.com")
    api = serve(console={"hosts": "Api.Internal"})
    known = ["ops.example.com", "api.internal:8000", "localhost:9", "10.0.0.7", "[::1]:8000"]
    unknown = ["rebound.example.net", "ops.example.com.example.net", "127.0.0.1.example.net"]

    statuses = [api.get("/", headers={"Host": host}).status_code for host in (*known, *unknown)]

    assert statuses == [200] * 5 + [400] * 3
    assert api.get("/healthz", headers={"Host": unknown[0]}).status_code == 200


@pytest.mark.parametrize("prefix", ["/tools/moorage", "/console"])
@pytest.mark.parametrize("strips", [True, False])
def test_it_works_under_a_prefix_whether_or_not_a_proxy_strips_it(
    serve, monkeypatch, prefix, strips
):
    monkeypatch.setenv("MOORAGE_PUBLIC_URL", f"https://ops.example.com{prefix}/")
    api, sent = serve(), "" if strips else prefix
    proxied = {"Host": "ops.example.com", "Origin": "https://ops.example.com"}
    token = {"token": ENVIRONMENT["ANA_TOKEN"]}

    answer = api.post(f"{sent}/console/sign-in", data=token, headers=proxied)
    cookie, *terms = answer.headers["set-cookie"].split("; ")
    page = Page(api.get(f"{sent}/console/runs", headers=proxied | {"Cookie": cookie}))

    assert answer.headers["location"] == f"{prefix}/"
    assert {"Secure", f"Path={prefix}"} <= {*terms}
    assert "No runs yet" in page.text
    assert all(link.startswith((f"{prefix}/", "#")) for link in page.links.values())
    assert api.get(f"{sent}/healthz").status_code == api.get(sent or "/").status_code == 200
