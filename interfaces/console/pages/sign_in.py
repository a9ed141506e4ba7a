"""Signing in by link, token or OpenID Connect, signing out, and ending logins."""

import logging
import re
from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from ....errors import Forbidden, NotFound
from ....service.console.identities import admitted
from ....service.console.logins import Login, new_secret
from ..rendering import go_to, page
from ..routing import page_router, sign_in_page
from ..site import address, site_of
from ..visitors import (
    Form,
    OpenForm,
    SignedIn,
    Visitor,
    client_of,
    cookie_name,
    count_request,
    find_visitor,
    set_cookie,
)

log = logging.getLogger(__name__)

router = page_router()

TRIES_IN_A_MINUTE = 60  # from one address
OIDC_SECONDS = 600

Next = Annotated[str, Query(alias="next")]


@router.get("/sign-in")
def sign_in_form(request: Request, then: Next = "") -> Response:
    if find_visitor(request):
        return go_to(request, _own_page(then))
    return sign_in_page(request, then=then)


@router.post("/sign-in")
def sign_in_by_token(request: Request, form: OpenForm) -> Response:
    count_request(request, f"from:{client_of(request)}", TRIES_IN_A_MINUTE)
    tokens, given, then = site_of(request).tokens, form.get("token", ""), form.get("next", "")
    given = re.sub(r"(?i)^bearer\s+", "", given.strip())
    if not (token := tokens.find(given)):
        return sign_in_page(request, 401, "That token is not known.", then)
    secret = new_secret()
    login = Login(name=token.name, way="token", proof=tokens.proof(given, secret))
    return _begin(request, login, secret, then)


@router.get("/link")
def link_page(request: Request) -> Response:
    """The code follows a `#`, so the browser sends it in no URL, and only the script can."""
    return page(request, "link", waiting=None)


@router.post("/link")
def sign_in_by_link(request: Request, form: OpenForm) -> Response:
    count_request(request, f"from:{client_of(request)}", TRIES_IN_A_MINUTE)
    if login := site_of(request).logins.redeem(form.get("code", "")):
        return _begin(request, login, new_secret(), "")
    if find_visitor(request):  # the command opened it, and then they clicked it
        return go_to(request, "/")
    why = "That link has been used, or is over five minutes old. `moorage console` makes another."
    return sign_in_page(request, 401, why)


@router.get("/oidc/start")
async def start_oidc(request: Request, then: Next = "") -> Response:
    if not (provider := site_of(request).provider):
        raise NotFound("OpenID Connect is not set up here.")
    secret = new_secret()
    response = RedirectResponse(await provider.sign_in_url(secret, _callback(request)), 303)
    kept = f"{secret}.{quote(_own_page(then), safe='')}"
    set_cookie(request, response, "oidc", kept, OIDC_SECONDS)
    return response


@router.get("/oidc/callback")
async def finish_oidc(request: Request) -> Response:
    site = site_of(request)
    if not site.provider:
        raise NotFound("OpenID Connect is not set up here.")
    secret, _, then = request.cookies.get(cookie_name(request, "oidc"), "").partition(".")
    try:
        claims = await site.provider.claims(secret, _callback(request), request.query_params)
        login = await run_in_threadpool(admitted, claims, site.configuration, site.service.store)
    except Forbidden as error:
        response = sign_in_page(request, 403, str(error), unquote(then))
    else:
        response = await run_in_threadpool(_begin, request, login, new_secret(), unquote(then))
    set_cookie(request, response, "oidc", "", 0)
    return response


@router.post("/sign-out")
def sign_out(request: Request, visitor: SignedIn, _: Form) -> Response:
    if visitor.login:
        site_of(request).logins.end(visitor.login.id)
    response = go_to(request, "/")
    set_cookie(request, response, "login", "", 0)
    return response


@router.get("/logins")
def list_logins(request: Request, visitor: SignedIn) -> Response:
    return page(request, "logins", logins=_logins_for(request, visitor))


@router.post("/logins/end")
def end_login(request: Request, visitor: SignedIn, form: Form) -> Response:
    for login in _logins_for(request, visitor):
        if login.id == form.get("login"):
            site_of(request).logins.end(login.id)
            log.info("%s ended a login of %s", visitor.access.grant.name, login.name)
    return go_to(request, "/console/logins")


def _logins_for(request: Request, visitor: Visitor) -> list[Login]:
    access = visitor.access
    sees_all = access.has_role("admin") and not access.is_limited
    return [e for e in site_of(request).logins.all() if sees_all or e.name == access.grant.name]


def _begin(request: Request, login: Login, secret: str, then: str) -> Response:
    site = site_of(request)
    seconds, login.address = site.configuration.console.login_lasts, client_of(request)
    if earlier := site.logins.find(request.cookies.get(cookie_name(request), "")):
        site.logins.end(earlier.id)
    site.logins.begin(secret, login, seconds)
    log.info("%s signed in by %s from %s", login.name, login.way, login.address)
    response = go_to(request, _own_page(then))
    set_cookie(request, response, "login", secret, seconds)
    return response


def _callback(request: Request) -> str:
    return site_of(request).origin(request) + address(request, "/console/oidc/callback")


def _own_page(asked: str) -> str:
    """So that a link to the sign-in page cannot lead on to another site."""
    return asked if re.fullmatch(r"/(console/|docs)[!-~]{0,1000}", asked) else "/"
