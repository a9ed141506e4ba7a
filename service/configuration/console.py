"""The `console` section: how long a login lasts, and signing in through OpenID Connect."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from .sections import ONE_OR_MORE, Grant, Name, Names, Seconds, Section, Url, Variable


def _issuer(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ValueError("give an https:// address, since the client's secret is sent there")
    if "/.well-known/" in parts.path:
        raise ValueError("give the issuer itself, without /.well-known/ and what follows")
    return url


def _host(name: str) -> str:
    if not name or any(sign in name for sign in "/:*, "):
        raise ValueError("give one host name in each entry, with no scheme, port or path")
    return name.lower()


class OidcUser(Section):
    """Gives a person the name that they have at the other doors."""

    subject: str
    name: Name


class Oidc(Section):
    issuer: Annotated[Url, AfterValidator(_issuer)]
    client_id: str
    client_secret_env: Variable
    scopes: Names = ("openid", "profile", "email")
    name_claim: str = "preferred_username"
    groups_claim: str = "groups"
    groups: tuple[Grant, ...] = Field(min_length=1)  # each `name` is a group's, at the provider
    users: tuple[OidcUser, ...] = ()

    @model_validator(mode="after")
    def _one_name_each(self) -> Self:
        if len({user.subject for user in self.users}) < len(self.users):
            raise ValueError("two of `users` have the same subject, and a person has one name")
        return self


class Console(Section):
    login_lasts: Seconds = Field(default=10 * 3600.0, le=366 * 24 * 3600)
    # Beside localhost, any IP address and that of MOORAGE_PUBLIC_URL.
    hosts: Annotated[tuple[Annotated[str, AfterValidator(_host)], ...], ONE_OR_MORE] = ()
    oidc: Oidc | None = None
