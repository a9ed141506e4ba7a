"""Which worker nodes need a repair."""

from .nodes import WorkerNode

_UNWELL = ("critical", "warning", "unknown")


def is_unhealthy(node: WorkerNode) -> bool:
    """Not one that is only cordoned, or that is coming, going or being worked on."""
    if node.failed:
        return True
    at_rest = not (phase_of(node) or node.pending_operation)
    return at_rest and node.health in _UNWELL and not (node.healthy or node.deleting)


def phase_of(node: WorkerNode) -> str:
    """Its state while it is being set up or has failed to be. Empty once only its health varies."""
    return "" if node.state in ("deployed", "normal", "unsupported", *_UNWELL) else node.state
