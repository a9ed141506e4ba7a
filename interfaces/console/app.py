"""Adds the console to the API."""

import mimetypes
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from fastapi import FastAPI, Request, Response

from ...errors import MoorageError, NotFound
from ...ledger.store import explained_failures
from ...service.access.api_tokens import ApiTokens
from ...service.console.catalog import Catalog
from ...service.console.fleet import FleetReadings
from ...service.console.logins import Logins
from ...service.runs.run_service import RunService
from .pages import actions, docs, fleet, runs, sign_in, steering
from .rendering import compile_templates, go_to, static_files
from .routing import page_router
from .site import Site, UnderPrefix

_rest = page_router()

_NO_PAGE = "There is no page at this address."


@_rest.get("/static/{name}")
async def static_file(name: str) -> Response:
    if name not in static_files():
        raise NotFound(_NO_PAGE)
    # Pages ask for these with a digest of them in the query.
    headers = {"Cache-Control": "public, max-age=604800"}
    return Response(static_files()[name], 200, headers, mimetypes.guess_type(name)[0])


@_rest.get("")
@_rest.get("/{path:path}")
async def any_other_page(request: Request, path: str = "") -> Response:
    if path:
        raise NotFound(_NO_PAGE)
    return go_to(request, "/")


def add_console(app: FastAPI, service: RunService, tokens: ApiTokens, public: str | None) -> None:
    provider, store = None, service.store
    if oidc := service.configuration.console.oidc:
        from .oidc import Provider  # Authlib takes long to import

        provider = Provider(oidc)
    shared = (Logins(store), Catalog(store), FleetReadings())
    app.state.site = Site(service, tokens, *shared, provider, public)
    for part in (sign_in, runs, steering, fleet, actions, docs):
        app.include_router(part.router)
    app.include_router(_rest)
    if prefix := unquote(urlsplit(public or "").path):
        app.add_middleware(UnderPrefix, prefix=prefix)


def warm_up(site: Site) -> None:
    """So that the first visitor does not wait. If it fails, their page says why."""
    with suppress(MoorageError), explained_failures():
        site.catalog.current()
    compile_templates()
