"""The earliest format of the ledger whose workers can carry out a request."""

from ...ledger.keys import FORMAT
from ...ledger.target import Target
from ...workflows.model.request import Request
from .plugin_needs import needs_of

# What a worker of format 1 reads. Never add to these.
_FIELDS = {"action", "region", "stack", "params", "prune", "replace", "reach"}
_PARAMETERS = {
    "apply": "",
    "destroy": "",
    "resize-pool": "cluster pool size timeout",
    "replace-pool": "cluster pool flavor new_name drain timeout security_groups entitlement",
    "update-master": "cluster version timeout",
    "update-workers": "cluster pool max_unavailable drain timeout",
    "upgrade-cluster": "cluster version max_unavailable drain timeout",
    "rotate-certificate": "cluster secret crn namespace timeout",
}
# It passes over any other field. With these, that does no harm.
_HARMLESS_FIELDS = {"region_stated", "may_use"}


def format_for(request: Request, target: Target) -> int:
    """A stack's attributes are not looked at: format 1 fails the plan on one that it lacks."""
    is_newer = (
        request.action not in _PARAMETERS
        or request.params.keys() - _PARAMETERS[request.action].split()
        or {name for name, value in request if value} - _FIELDS - _HARMLESS_FIELDS
        or target.keyless
        or (request.reach and request.reach.has_patterns)
        or needs_of(request)
        or request.connections_named()
    )
    return FORMAT if is_newer else 1
