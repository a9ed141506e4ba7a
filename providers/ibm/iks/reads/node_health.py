"""Which worker nodes need a repair."""

from .nodes import WorkerNode

_UNWELL = ("critical", "warning", "unknown")


def is_unhealthy(node: WorkerNode) -> bool:
    """Not one that is only cordoned, or that is coming, going or being worked on."""
    if node.failed:
        return True
    at_rest = node.state in ("deployed", node.health) and not node.pending_operation
    return at_rest and node.health in _UNWELL and not (node.healthy or node.deleting)
