"""Telling an account's id from its name, and the keys that this process has for named accounts."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ...config.settings import Credentials, Reader, Settings
from ...credentials import remember
from ...errors import InvalidInput
from ...sdk.registry import APIS
from ...suggestions import quoted, suggestion

if TYPE_CHECKING:
    from ..configuration.loading import Configuration


def is_account_id(text: str) -> bool:
    """In the form that IBM gives them. Anything else that is unknown is taken for a typo."""
    return bool(re.fullmatch(r"[0-9a-f]{32}", text))


def spelled_id(text: str) -> str:
    """IBM writes hexadecimal ids in lower case."""
    return text.lower() if re.fullmatch(r"[0-9A-Fa-f]+", text) else text


def no_such_account(name: str, named: Collection[str]) -> str:
    hint = (
        suggestion(name, named)
        if named
        else "Give its id, or name it under `accounts` in the file that MOORAGE_CONFIG names."
    )
    return f"There is no account {quoted(name)}. {hint}"


@dataclass(frozen=True)
class AccountKey:
    name: str
    account: str  # the id that the configuration gives
    variable: str
    value: str = field(repr=False)

    def settings(self, shared: Settings) -> Settings:
        return replace(shared, credentials=Credentials(api_key=self.value))

    def require_account(self, real: str) -> None:
        if real != self.account:
            raise InvalidInput(
                f"{self.variable} holds a key of account {real}, but account {self.name} is "
                f"{self.account}. Correct the key, or the id in the service's configuration."
            )


def account_keys(
    configuration: "Configuration", env: Mapping[str, str] = os.environ
) -> list[AccountKey]:
    """An account whose variable is not set is left out."""
    keys = [
        AccountKey(name, account.id, account.key_env, value)
        for name, account in configuration.accounts.items()
        if account.key_env and (value := Reader(env).credential(account.key_env))
    ]
    remember(*(key.value for key in keys))
    return keys


def settings_for(name_or_id: str, settings: Settings, configuration: "Configuration") -> Settings:
    """With a key of this process that IAM confirms to be that account's."""
    from ...transport.session import Client

    def real_account(signed: Settings) -> str:
        with closing(Client(signed, APIS)) as client:
            return client.account_id()

    account = configuration.account_id(name_or_id)
    for key in account_keys(configuration):
        if key.account == account:
            key.require_account(real_account(key.settings(settings)))
            return key.settings(settings)
    if settings.credentials and real_account(settings) == account:
        return settings
    name = configuration.account_name(account)
    named = configuration.accounts.get(name)
    if not (named or is_account_id(account)):
        raise InvalidInput(no_such_account(name_or_id, configuration.accounts))
    variable = (named and named.key_env) or "IBMCLOUD_API_KEY"
    raise InvalidInput(f"There is no key here for account {name}. Set {variable} to one.")
