"""A person's name and rights, however they signed in.

A name decides who may not approve a run, so one that a provider reports is not simply believed.
"""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ...errors import Forbidden
from ...ledger.console.logins import keep_name
from ...ledger.store import Store
from ...sdk.bodies import at
from ...suggestions import quoted
from ..access.api_tokens import ApiTokens
from ..access.permissions import ROLES
from ..configuration.console import Oidc
from ..configuration.loading import Configuration
from ..configuration.sections import Grant, Name
from .logins import Login


def grant_of(
    login: Login, secret: str, configuration: Configuration, tokens: ApiTokens
) -> Grant | None:
    """None once the configuration no longer lets this person in as they came."""
    if login.way == "link":  # whoever can make one can reach Redis, which is an administrator's
        return Grant(name=login.name, role="admin")
    if login.way == "token":
        return tokens.proven(login.proof, secret)
    oidc = configuration.console.oidc
    if not oidc or oidc.issuer != login.issuer:
        return None
    listed = _listed_name(oidc, login.subject)
    if listed != login.name and (listed or _is_reserved(login.name, configuration, oidc)):
        return None
    groups = [group for group in oidc.groups if group.name in login.groups]
    best = max(groups, key=lambda group: ROLES.index(group.role), default=None)
    return best and best.model_copy(update={"name": login.name})


def admitted(claims: Mapping[str, Any], configuration: Configuration, store: Store) -> Login:
    """For the checked claims of an ID token. Raises Forbidden."""
    oidc, subject = configuration.console.oidc, str(claims["sub"])
    assert oidc
    given = claim(claims, oidc.groups_claim)
    theirs = given if isinstance(given, list) else [given]
    if not (groups := [group.name for group in oidc.groups if group.name in theirs]):
        sent = "none of your groups has" if given else f"your provider sent no {oidc.groups_claim},"
        raise Forbidden(
            f"You are signed in at your provider, but {sent}{'' if given else ' so you lack'} a "
            "role in Moorage. An administrator lists groups under `console.oidc.groups`."
        )
    name = _listed_name(oidc, subject) or _claimed_name(claims, configuration, oidc, store)
    return Login(name=name, way="oidc", issuer=oidc.issuer, subject=subject, groups=groups)


def claim(claims: Mapping[str, Any], name: str) -> Any:
    """A name may be a URL, or a path such as `realm_access.roles`."""
    return claims[name] if name in claims else at(dict(claims), *name.split("."))


def _listed_name(oidc: Oidc, subject: str) -> str | None:
    return next((user.name for user in oidc.users if user.subject == subject), None)


def _is_reserved(name: str, configuration: Configuration, oidc: Oidc) -> bool:
    in_slack = configuration.slack.users if configuration.slack else ()
    named = (*configuration.tokens, *in_slack, *oidc.users)
    return any(each.name.casefold() == name.casefold() for each in named)


def _claimed_name(
    claims: Mapping[str, Any], configuration: Configuration, oidc: Oidc, store: Store
) -> str:
    """The first one is kept, so that renaming oneself at the provider makes no second person."""
    subject = str(claims["sub"])
    cure = (
        f"An administrator can add `{{subject: {json.dumps(subject)}, name: YOUR-NAME}}` to "
        "`console.oidc.users`."
    )
    try:
        claimed = TypeAdapter(Name).validate_python(claim(claims, oidc.name_claim))
    except ValidationError:
        raise Forbidden(
            f"Your provider sent no usable {oidc.name_claim}, which is your name here. {cure} "
            "Or they can set `name_claim` to another claim, such as email."
        ) from None
    name = None
    if not _is_reserved(claimed, configuration, oidc):
        name = keep_name(store, json.dumps([oidc.issuer, subject]), claimed)
    if not name or _is_reserved(name, configuration, oidc):
        raise Forbidden(f"The name {quoted(name or claimed)} is in use here already. {cure}")
    return name
