"""OpenID Connect's code flow, with PKCE. Authlib speaks the protocol and checks the ID token."""

import hmac
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from authlib.deprecate import AuthlibDeprecationWarning

from ...credentials import redacted
from ...errors import Forbidden
from ...service.configuration.console import Oidc
from ...service.configuration.loading import read_secret
from ...service.console.identities import claim
from ...service.console.logins import hashed
from ...transport.redaction import one_line

# Authlib would rather have httpx2 than the httpx that Moorage uses. No user can act on that.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "The httpx module", AuthlibDeprecationWarning)
    from authlib.integrations.starlette_client import OAuth

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10


class Provider:
    """An attempt's state, nonce and verifier all follow from one secret, in the browser's cookie.

    So a visitor who is not signed in leaves nothing in Redis, and any process can finish.
    """

    def __init__(self, oidc: Oidc) -> None:
        self._oidc, self.host = oidc, urlsplit(oidc.issuer).hostname
        self._client: Any = OAuth().register(
            "provider",
            client_id=oidc.client_id,
            client_secret=read_secret(oidc.client_secret_env, "signing in with OpenID Connect"),
            server_metadata_url=f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *oidc.scopes])),
                "code_challenge_method": "S256",
                "timeout": TIMEOUT_SECONDS,
            },
        )

    async def sign_in_url(self, secret: str, callback: str) -> str:
        with self._explained():
            own = (await self._client.load_server_metadata()).get("issuer")
            if str(own).rstrip("/") != self._oidc.issuer.rstrip("/"):
                raise ValueError(f"it calls itself {own}, which is not the configured issuer")
            made = await self._client.create_authorization_url(
                callback, **{n: hashed(n, secret) for n in ("state", "nonce", "code_verifier")}
            )
            return made["url"]

    async def claims(self, secret: str, callback: str, answer: Mapping[str, str]) -> dict[str, Any]:
        """`answer` is the query with which the provider sent the browser back."""
        if refusal := answer.get("error"):
            code = refusal if refusal.isidentifier() else "an error"
            raise Forbidden(f"{self.host} did not sign you in: {code[:40]}.")
        state = answer.get("state", "").encode(errors="replace")
        if not (secret and hmac.compare_digest(state, hashed("state", secret).encode())):
            raise Forbidden("That sign-in took too long, or began in another browser. Try again.")
        with self._explained():
            token = await self._client.fetch_access_token(
                callback, code=answer.get("code", ""), code_verifier=hashed("code_verifier", secret)
            )
            if not (claims := await self._client.parse_id_token(token, hashed("nonce", secret))):
                raise ValueError("it sent no ID token")
            if claims["iss"].rstrip("/") != self._oidc.issuer.rstrip("/"):
                raise ValueError(f"its ID token is from {claims['iss']}")
            needed = (self._oidc.name_claim, self._oidc.groups_claim)
            has_more = "userinfo_endpoint" in self._client.server_metadata
            # Some providers keep the ID token small.
            if has_more and any(claim(claims, name) is None for name in needed):
                return await self._client.userinfo(token=token | {"userinfo": claims}) | claims
            return claims

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # those of Authlib, joserfc and the HTTP client share no base
            why = one_line(redacted(f"{type(error).__name__}: {error}"))
            log.warning("Signing in with %s failed. %s", self.host, why)
            raise Forbidden(
                f"Signing in with {self.host} failed. Try again. If it goes on failing, an "
                "administrator should check `console.oidc`; the API's log has the cause."
            ) from None
