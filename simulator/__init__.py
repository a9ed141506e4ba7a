"""A fake IBM Cloud. It shares no code with the client, so that it can disagree with it."""

from .core import Simulator
from .faults import Fault
from .iam import ACCOUNT, API_KEY
from .messages import Request, Response

__all__ = ["ACCOUNT", "API_KEY", "Fault", "Request", "Response", "Simulator"]
