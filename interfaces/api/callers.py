"""Who is calling: bearer tokens, and the rate at which each may call."""

import math
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ...service.access.api_tokens import ApiTokens
from ...service.access.permissions import GrantedService
from ...service.configuration.sections import Grant
from ...service.runs.run_service import RunService
from ..console.visitors import CSRF_HEADER, find_visitor

_bearer = HTTPBearer(auto_error=False, description="A token of the service's configuration.")


async def _token(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Grant:
    tokens: ApiTokens = request.app.state.tokens
    if given and (token := tokens.find(given.credentials.strip())):
        return token
    # /docs calls as whoever is signed in. Any site can have the cookie sent, but not this.
    csrf = None if given else request.headers.get(CSRF_HEADER)
    if csrf and (visitor := await run_in_threadpool(find_visitor, request)):
        visitor.require_csrf(csrf)
        return visitor.access.grant
    if not tokens:
        why = "No token is configured. Add one under `tokens` in the file MOORAGE_CONFIG names."
    else:
        why = "That token is not known." if given else "Send `Authorization: Bearer TOKEN`."
    raise HTTPException(401, why, {"WWW-Authenticate": "Bearer"})


def _access(request: Request, token: Annotated[Grant, Depends(_token)]) -> GrantedService:
    service: RunService = request.app.state.service
    limit = service.configuration.api.requests_per_minute
    if wait := math.ceil(service.store.take_slot(f"api:{token.name}", limit, 60)):
        why = f"{token.name} may make {limit} requests a minute. Try again in {wait} s."
        raise HTTPException(429, why, {"Retry-After": str(wait)})
    via = f"api from {request.client.host}" if request.client else "api"
    return GrantedService(service, service.configuration, token, via)


Authenticated = Annotated[GrantedService, Depends(_access)]
