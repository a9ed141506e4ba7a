"""Durable provisioning workflows for IBM Cloud and Kubernetes.

The names in `__all__` are the public Python API. They load on first use, to keep start-up quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import Conflict, Forbidden, InvalidInput, MoorageError, NotFound, Unavailable
    from .service.inventory.models import ClusterStatus
    from .service.moorage import Moorage
    from .service.runs.models import Event, Operation, OwnedStack, Plan, Run, RunSummary
    from .stacks.files import load_file, load_text

__all__ = [
    "ClusterStatus",
    "Conflict",
    "Event",
    "Forbidden",
    "InvalidInput",
    "Moorage",
    "MoorageError",
    "NotFound",
    "Operation",
    "OwnedStack",
    "Plan",
    "Run",
    "RunSummary",
    "Unavailable",
    "load_file",
    "load_text",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in ("errors", "service.runs.models", "stacks.files", "service.moorage"):
            if value := getattr(import_module(f"{__name__}.{module}"), name, None):
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
