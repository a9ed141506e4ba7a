"""How a call gets its credentials."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .calls import Call

if TYPE_CHECKING:
    import httpx

    from .sending import Sender


@dataclass(eq=False, repr=False)
class Authorization:
    """What lets a call in: a bearer token, or a transport that holds a client certificate."""

    transport: "httpx.BaseTransport"
    token: str = ""
    issued: float = -math.inf  # these are times on the client's clock
    renew_at: float = math.inf
    expires_at: float = math.inf
    server: str = ""  # if the credentials came with an address, it replaces the API's own
    renewable: bool = True
    variable: str = ""  # where a person put a token that cannot be renewed
    headers: Mapping[str, str] = field(default_factory=dict)  # sent with each call
    used: bool = False
    rejected: bool = False  # it has met a 401

    def current(self, now: float) -> bool:
        return not self.rejected and now < self.renew_at


class SignIn:
    """Gets and renews credentials. A client makes one of each class, which all its threads share.

    Only the calls of an Api that names the class get its credentials. This one has none to give.
    """

    def __init__(self, sender: "Sender") -> None:
        self.sender = sender

    def authorize(self, call: Call, region: str) -> Authorization:
        """Raises CallFailed. After a 401 it is asked again, if what it gave was renewable."""
        return Authorization(self.sender.transport, renewable=False)

    def account_id(self) -> str:
        """Asked only of the sign-in of an Api with `names_account`. Raises CallFailed."""
        raise NotImplementedError
