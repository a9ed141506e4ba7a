"""What a plug-in is written against, as the built-in providers are: kinds, actions and steps.

The names in `__all__` are public, as are those of `moorage.sdk.testing`. The other modules are not.
They load on first use, to keep start-up quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..errors import InvalidInput
    from ..transport.api import Advice, Api, ErrorFields
    from ..transport.calls import Answer, Call, CallFailed, Connection, Outcome, path
    from ..transport.session import Cloud
    from ..transport.sign_in import Authorization, SignIn
    from .action import Action, ActionPart, PlanContext
    from .attributes import Change, Spec, attribute
    from .connections import ANYWHERE
    from .kind import Found, Kind, ParentMissing, Place, StepContext, key
    from .losses import Loss
    from .python_steps import NotTaken, Refused, python_step
    from .registry import Provider
    from .scope import StackScope
    from .steps import Broken, Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting

__all__ = [
    "ANYWHERE",
    "Action",
    "ActionPart",
    "Advice",
    "Answer",
    "Api",
    "Authorization",
    "Broken",
    "Call",
    "CallFailed",
    "Change",
    "Cloud",
    "Connection",
    "Effect",
    "ErrorFields",
    "Found",
    "InvalidInput",
    "Kind",
    "Look",
    "Loss",
    "NotTaken",
    "Outcome",
    "ParentMissing",
    "Place",
    "PlanContext",
    "Provider",
    "Readiness",
    "Ready",
    "Refused",
    "Seen",
    "Send",
    "Sent",
    "SignIn",
    "Spec",
    "StackScope",
    "Step",
    "StepContext",
    "Waiting",
    "attribute",
    "key",
    "path",
    "python_step",
]

_MODULES = (
    ".registry ..transport.calls ..transport.api .steps .attributes .scope .losses .kind "
    ".python_steps ..transport.session .action .connections ..transport.sign_in"
)

if not TYPE_CHECKING:  # or a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> Any:
        if name in __all__:
            for module in _MODULES.split():
                if value := getattr(import_module(module, __name__), name, None):
                    return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
