"""What a provider needs to describe a service, sign in to it and call it.

They are defined in transport/, which lies below the SDK and has to know them too.
"""

from ..transport.api import Ability, Advice, Api, ErrorFields
from ..transport.calls import Answer, Call, CallFailed, Connection, Outcome, path
from ..transport.sign_in import Authorization, SignIn

__all__ = [
    "Ability",
    "Advice",
    "Answer",
    "Api",
    "Authorization",
    "Call",
    "CallFailed",
    "Connection",
    "ErrorFields",
    "Outcome",
    "SignIn",
    "path",
]
