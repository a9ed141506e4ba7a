"""JSON merge patch (RFC 7386), which VPC and Kubernetes both take."""

from typing import Any


def merged(target: Any, patch: Any) -> Any:
    """What the patch leaves alone is shared with the target, not copied."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result
