"""The VPC API under /v1. Importing a module of handlers registers its routes."""

from . import balancers, listeners, networks, pools, security_groups, subnets, targets
from .controls import conflicts, cycles, start_maintenance
from .protocol import api

__all__ = [
    "api",
    "balancers",
    "conflicts",
    "cycles",
    "listeners",
    "networks",
    "pools",
    "security_groups",
    "start_maintenance",
    "subnets",
    "targets",
]
