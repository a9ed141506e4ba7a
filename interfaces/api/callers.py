"""Who is calling: bearer tokens, and the rate at which each may call."""

import hashlib
import logging
import math
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ...errors import InvalidInput
from ...service.access import Access
from ...service.configuration import Configuration, read_secret
from ...service.configuration_models import Token

log = logging.getLogger(__name__)

_SHORTEST_SAFE_TOKEN = 16
_bearer = HTTPBearer(auto_error=False, description="A token of the service's configuration.")


class Tokens:
    """Kept by digest, so that the time a look-up takes says nothing about a token."""

    def __init__(self, configuration: Configuration) -> None:
        self._by_digest: dict[bytes, Token] = {}
        problems = []
        for token in configuration.tokens:
            try:
                self._add(token)
            except InvalidInput as error:
                problems.append(str(error))
        if problems:
            raise InvalidInput("\n".join(problems))
        if not self:
            log.warning("No API token is configured, so /v1 refuses every request.")

    def __bool__(self) -> bool:
        return bool(self._by_digest)

    def find(self, presented: str) -> Token | None:
        return self._by_digest.get(_digest(presented))

    def _add(self, token: Token) -> None:
        value = read_secret(token.token_env, f"the token {token.name}")
        if not (value.isascii() and value.isprintable()):
            raise InvalidInput(f"{token.token_env} cannot go in a header. Use ASCII characters.")
        if len(value) < _SHORTEST_SAFE_TOKEN:
            log.warning("%s is short enough to guess. Use `openssl rand -hex 32`.", token.token_env)
        if (twin := self._by_digest.setdefault(_digest(value), token)) is not token:
            raise InvalidInput(
                f"{twin.token_env} and {token.token_env} hold the same token. Give each its own."
            )


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


async def _token(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Token:
    tokens: Tokens = request.app.state.tokens
    if given and (token := tokens.find(given.credentials.strip())):
        return token
    if not tokens:
        why = "No token is configured. Add one under `tokens` in the file MOORAGE_CONFIG names."
    else:
        why = "That token is not known." if given else "Send `Authorization: Bearer TOKEN`."
    raise HTTPException(401, why, {"WWW-Authenticate": "Bearer"})


def _access(request: Request, token: Annotated[Token, Depends(_token)]) -> Access:
    state = request.app.state
    limit = state.configuration.api.requests_per_minute
    if wait := math.ceil(state.store.take_slot(f"api:{token.name}", limit, 60)):
        why = f"{token.name} may make {limit} requests a minute. Try again in {wait} s."
        raise HTTPException(429, why, {"Retry-After": str(wait)})
    via = f"api from {request.client.host}" if request.client else "api"
    return Access(state.moorage, state.configuration, token, via)


Caller = Annotated[Access, Depends(_access)]
