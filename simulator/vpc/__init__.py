"""The VPC API under /v1. Importing a module of handlers registers its routes."""

from . import (  # noqa: F401
    balancers,
    endpoint_gateways,
    listeners,
    networks,
    pools,
    security_groups,
    subnets,
    targets,
)
from .controls import conflicts, cycles, start_maintenance
from .protocol import api

__all__ = ["api", "conflicts", "cycles", "start_maintenance"]
