"""Who is signed in to the console. Redis holds the hash of each link and login, never the value."""

import secrets
from datetime import datetime
from hashlib import sha256
from typing import Literal

from pydantic import BaseModel

from ...ledger.console.logins import Expiring
from ...ledger.store import Store
from ..runs.run_service import explained

LINK_SECONDS = 300


class Login(BaseModel):
    """It holds no rights. Those come from the configuration, at each request."""

    id: str = ""  # the hash of its secret
    name: str
    way: Literal["link", "token", "oidc"]
    address: str = ""  # from which it was made
    proof: str = ""  # by token: ties it to the token's value, so that a new value ends it
    issuer: str = ""
    subject: str = ""
    groups: list[str] = []  # those of the person's that the configuration named
    since: datetime | None = None
    until: datetime | None = None


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def hashed(*parts: str) -> str:
    return sha256("\n".join(parts).encode(errors="replace")).hexdigest()


class Logins:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._logins, self._links = Expiring(store, "logins"), Expiring(store, "sign-in-links")

    @explained
    def new_link(self, name: str) -> str:
        """The code for a sign-in link."""
        code = new_secret()
        self._links.put(hashed(code), {"name": name}, LINK_SECONDS)
        return code

    @explained
    def redeem(self, code: str) -> Login | None:
        """Only once."""
        link = self._links.take(hashed(code))
        return Login(name=link["name"], way="link") if link else None

    @explained
    def begin(self, secret: str, login: Login, seconds: float) -> None:
        fields = login.model_dump(exclude_defaults=True) | {"since": self._store.now()}
        self._logins.put(hashed(secret), fields, seconds)

    @explained
    def find(self, secret: str) -> Login | None:
        fields = self._logins.get(hashed(secret))
        return Login(id=hashed(secret), **fields) if fields else None

    @explained
    def all(self) -> list[Login]:
        """Newest first."""
        stored = sorted(self._logins.all().items(), key=lambda each: -each[1]["since"])
        return [Login(id=login_id, **fields) for login_id, fields in stored]

    @explained
    def end(self, login_id: str) -> None:
        self._logins.take(login_id)

    @explained
    def revoke(self, name: str) -> int:
        """Ends a person's logins and unused links, and says how many there were."""
        return sum(
            bool(shelf.take(field))
            for shelf in (self._links, self._logins)
            for field, value in shelf.all().items()
            if value["name"].casefold() == name.strip().casefold()
        )
