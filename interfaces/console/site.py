"""What the pages of one process share, and the address under which they are served."""

import ipaddress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlencode, urlsplit

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from ...service.access.api_tokens import ApiTokens
from ...service.configuration.loading import Configuration
from ...service.console.catalog import Catalog
from ...service.console.fleet import FleetReadings
from ...service.console.logins import Logins
from ...service.runs.run_service import RunService

if TYPE_CHECKING:
    from .oidc import Provider

# How each path that the API serves begins.
_FIRST_SEGMENTS = (
    *("", "console", "docs", "v1", "openapi.json"),
    *("healthz", "readyz", "metrics", "slack"),
)


@dataclass(frozen=True)
class Site:
    service: RunService
    tokens: ApiTokens
    logins: Logins
    catalog: Catalog
    fleet: FleetReadings
    provider: "Provider | None"
    public_url: str | None

    @property
    def configuration(self) -> Configuration:
        return self.service.configuration

    def answers_to(self, host: str) -> bool:
        """Any other name may be a stranger's, which they have pointed at this address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            public = urlsplit(self.public_url or "").hostname
            named = ("localhost", public, *self.configuration.console.hosts)
            return name in named or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def origin(self, request: Request) -> str:
        """As the browser has it, which behind a proxy is not as this process does."""
        public = urlsplit(self.public_url or "")
        by_proxy = "x-forwarded-for" in request.headers or public.hostname == request.url.hostname
        seen = public if self.public_url and by_proxy else request.url
        return f"{seen.scheme}://{seen.netloc}"


def site_of(request: Request) -> Site:
    return request.app.state.site


def address(request: Request, path: str, /, **query: object) -> str:
    """Of a page, under any prefix. Empty parameters are left out."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{request.scope.get('root_path', '')}{path}{'?' if given else ''}{given}"


class UnderPrefix:
    """Serves everything under the path of MOORAGE_PUBLIC_URL, whether or not a proxy strips it."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            path = scope["path"]
            rest = f"{path}/".removeprefix(f"{self._prefix}/")
            if rest != f"{path}/" and rest.partition("/")[0] in _FIRST_SEGMENTS:
                path = path.removeprefix(self._prefix) or "/"
            scope.update(root_path=self._prefix, path=self._prefix + path)
        await self._app(scope, receive, send)
