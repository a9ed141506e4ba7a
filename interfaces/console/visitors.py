"""Who is looking at a page, and whether what they send comes from one of ours."""

import hmac
import math
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request, Response

from ...digests import digest
from ...errors import Forbidden
from ...service.configuration.sections import Grant
from ...service.console.access import ConsoleAccess
from ...service.console.identities import grant_of
from ...service.console.logins import Login, hashed
from ..api.limits import read_limited
from .site import address, site_of

CSRF_HEADER = "x-csrf-token"


class NotSignedIn(Exception):
    pass


@dataclass(frozen=True)
class Visitor:
    access: ConsoleAccess
    login: Login | None  # None for one who sends a token with each request
    csrf: str

    def require_csrf(self, given: str) -> None:
        if not hmac.compare_digest(given.encode(errors="replace"), self.csrf.encode()):
            raise Forbidden("That form is from an earlier login. Load the page again, then retry.")


def cookie_name(request: Request, what: str = "login") -> str:
    """A browser sends a host's cookies to all its ports, where other consoles may be."""
    return f"moorage-{what}-{digest([request.url.port, request.scope.get('root_path')])[:8]}"


def set_cookie(request: Request, response: Response, what: str, value: str, seconds: float) -> None:
    response.set_cookie(
        cookie_name(request, what),
        value,
        max_age=int(seconds),
        path=address(request, "") or "/",
        secure=site_of(request).origin(request).startswith("https:"),
        httponly=True,
        samesite="lax",  # and not strict, or a link in Slack would arrive signed out
    )


def client_of(request: Request) -> str:
    return request.client.host if request.client else "an unknown address"


def find_visitor(request: Request) -> Visitor | None:
    site, login = site_of(request), None
    grant: Grant | None = None
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        grant = site.tokens.find(secret.strip())
    if not grant:
        secret = request.cookies.get(cookie_name(request), "")
        if secret and (login := site.logins.find(secret)):
            grant = grant_of(login, secret, site.configuration, site.tokens)
    if not grant:
        return None
    via = f"console ({login.way if login else 'token'}) from {client_of(request)}"
    access = ConsoleAccess(site.service, site.configuration, grant, via)
    request.state.visitor = Visitor(access, login, hashed("csrf", secret))
    return request.state.visitor


def count_request(request: Request, who: str, limit: int) -> None:
    if wait := math.ceil(site_of(request).service.store.take_slot(f"console:{who}", limit, 60)):
        why = f"That is over {limit} requests in a minute. Try again in {wait} s."
        raise HTTPException(429, why, {"Retry-After": str(wait)})


def _visitor(request: Request) -> Visitor:
    if not (visitor := find_visitor(request)):
        raise NotSignedIn
    limit = site_of(request).configuration.api.requests_per_minute
    count_request(request, f"by:{visitor.access.grant.name}", limit)
    return visitor


SignedIn = Annotated[Visitor, Depends(_visitor)]


def require_own_origin(request: Request) -> None:
    """This also guards the sign-in forms, which have no login to tie a token to."""
    ours = (site_of(request).origin(request), f"{request.url.scheme}://{request.url.netloc}")
    if said := request.headers.get("sec-fetch-site"):
        is_ours = said == "same-origin"
    else:  # browsers send that header only over HTTPS and to localhost
        is_ours = request.headers.get("origin") in (None, *ours)
    if not is_ours:
        raise Forbidden(
            "That form was sent from another site, so nothing was done. "
            "If a proxy is in front of the API, check MOORAGE_PUBLIC_URL."
        )


async def _fields(request: Request) -> dict[str, str]:
    require_own_origin(request)
    content = await read_limited(request)
    try:
        return dict(parse_qsl(content.decode(), keep_blank_values=True, max_num_fields=500))
    except ValueError:
        raise HTTPException(400, "That is not a form of the console.") from None


OpenForm = Annotated[dict[str, str], Depends(_fields)]


async def _checked_fields(visitor: SignedIn, fields: OpenForm) -> dict[str, str]:
    visitor.require_csrf(fields.pop("csrf", ""))
    return fields


Form = Annotated[dict[str, str], Depends(_checked_fields)]
