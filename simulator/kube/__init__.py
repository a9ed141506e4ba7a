"""A small Kubernetes API for each cluster, under /kube/{cluster id}.

Importing a module of handlers registers its routes.
"""

from . import reads, upgrades, writes  # noqa: F401
from .controls import set_disruption_budget
from .protocol import api

__all__ = ["api", "set_disruption_budget"]
