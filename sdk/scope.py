"""What a token that is limited to some stacks or clusters must reach to use a kind or an action.

A kind or an action that declares no scope is closed to such a token.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..transport.session import Cloud
    from .clusters import ClusterRef


@dataclass(frozen=True)
class StackScope:
    """For what is in no cluster, such as a network. Whoever may apply the stack may use it."""


@dataclass(frozen=True)
class ClusterScope:
    """For a cluster, or what is in one. The token must reach the cluster that its place locks."""

    # The cluster with this id, or else each that has this name, in any region.
    called: Callable[["Cloud", str], Sequence["ClusterRef"]]
    # Asked about every name that a token lists, so it should be cheap. It may use a cache.
    with_id: Callable[["Cloud", str], "ClusterRef | None"]
    list_command: str  # how a person lists the clusters, for the error about an unknown one


Scope = ClusterScope | StackScope
