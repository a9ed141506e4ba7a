"""What every page gets: a check of `Host`, a strict content policy, and errors as pages."""

import logging
from collections.abc import Awaitable, Callable, Coroutine
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from ...config.links import PUBLIC_URL_VARIABLE
from ...errors import MoorageError
from ...ledger.store import explained_failures
from ..api.probes import NO_REDIS
from ..api.problems import UNEXPECTED, describe_invalid, status_of
from .rendering import go_to, is_poll, page
from .site import site_of
from .visitors import NotSignedIn

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_WRONG_HOST = (
    f"The console does not answer to this host name. Set {PUBLIC_URL_VARIABLE} to the address "
    "that people use, or add the name to `console.hosts`."
)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def serve(request: Request) -> Response:
            response = await _answer(request, handle)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return serve


def page_router(prefix: str = "/console") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=_PageRoute, include_in_schema=False)


async def _answer(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
    headers = None
    try:
        if not site_of(request).answers_to(request.headers.get("host", "")):
            raise HTTPException(400, _WRONG_HOST)
        with explained_failures():
            return await handle(request)
    except NotSignedIn:
        return await run_in_threadpool(_ask_to_sign_in, request)
    except MoorageError as error:
        status, why = status_of(error), str(error)
        if status == 503 and not hasattr(request.state, "visitor"):
            why = NO_REDIS  # the real message may hold Redis's address
    except HTTPException as error:
        status, why, headers = error.status_code, error.detail, error.headers
    except RequestValidationError as error:
        status, why = 422, describe_invalid(error)
    except Exception:
        log.exception("Unexpected error in a page of the console")
        status, why = 500, UNEXPECTED
    run_id = request.path_params.get("run_id") if status in (403, 409, 422) else None
    said = {"title": _title(request, status), "why": why, "run_id": run_id, "waiting": None}
    response = page(request, "error", status, **said)
    response.headers.update(headers or {})
    return response


def _title(request: Request, status: int) -> str:
    if request.method == "POST" and status < 500:
        return "Nothing was done"
    return HTTPStatus(status).phrase.capitalize()


def _ask_to_sign_in(request: Request) -> Response:
    if is_poll(request):
        return Response(status_code=401)
    path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    if path == "/":
        return sign_in_page(request)
    if request.method != "GET":
        return sign_in_page(request, 401, "Your login has ended, so nothing was done.")
    asked = f"{path}?{request.url.query}" if request.url.query else path
    return go_to(request, "/console/sign-in", next=asked)


def sign_in_page(request: Request, status: int = 200, why: str = "", then: str = "") -> Response:
    site = site_of(request)
    ways = {"by_token": bool(site.tokens), "provider": site.provider}
    return page(request, "sign_in", status, why=why, then=then, waiting=None, **ways)
