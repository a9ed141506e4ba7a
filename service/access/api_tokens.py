"""The API's bearer tokens, read from the variables that the configuration names."""

import hashlib
import hmac

from ...errors import InvalidInput
from ..configuration.loading import Configuration, read_secret
from ..configuration.sections import Token

_SHORTEST_SAFE_TOKEN = 16


class ApiTokens:
    """Kept by digest, so that the time a look-up takes says nothing about a token."""

    def __init__(self, configuration: Configuration) -> None:
        self._by_digest: dict[bytes, Token] = {}
        self.warnings: list[str] = []
        problems = []
        for token in configuration.tokens:
            try:
                self._add(token)
            except InvalidInput as error:
                problems.append(str(error))
        if problems:
            raise InvalidInput("\n".join(problems))
        if not self:
            self.warnings.append("No API token is configured, so /v1 refuses every request.")

    def __bool__(self) -> bool:
        return bool(self._by_digest)

    def find(self, presented: str) -> Token | None:
        return self._by_digest.get(_digest(presented))

    def proof(self, presented: str, secret: str) -> str:
        """What a login keeps of its token. Without the login's own secret it tests no guess."""
        return _proof(_digest(presented), secret)

    def proven(self, proof: str, secret: str) -> Token | None:
        known = self._by_digest.items()
        return next((token for digest, token in known if _proof(digest, secret) == proof), None)

    def _add(self, token: Token) -> None:
        value = read_secret(token.token_env, f"the token {token.name}")
        if not (value.isascii() and value.isprintable()):
            raise InvalidInput(f"{token.token_env} cannot go in a header. Use ASCII characters.")
        if len(value) < _SHORTEST_SAFE_TOKEN:
            self.warnings.append(
                f"{token.token_env} is short enough to guess. Use `openssl rand -hex 32`."
            )
        if (twin := self._by_digest.setdefault(_digest(value), token)) is not token:
            raise InvalidInput(
                f"{twin.token_env} and {token.token_env} hold the same token. Give each its own."
            )


def _proof(digest: bytes, secret: str) -> str:
    return hmac.new(secret.encode(), digest, "sha256").hexdigest()


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
