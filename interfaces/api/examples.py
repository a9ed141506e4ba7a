"""The request bodies that the OpenAPI document shows. A test sends each as it stands."""

from typing import Any

from pydantic import BaseModel

from ...service.access.request_bodies import PlanRequest, RunRequest
from .bodies import Approval, Command, OneCluster, Override, Verdict

_REQUESTS = {
    "Resize a pool": {
        "action": "resize-pool",
        "params": {"cluster": "dev", "pool": "default", "size": 3},
    },
    "Update a cluster's workers": {"action": "update-workers", "params": {"cluster": "dev"}},
    "Apply a stack": {
        "action": "apply",
        "params": {
            "stack": {
                "stack": "hello",
                "resources": {"network": {"kind": "ibm_is_vpc", "name": "hello"}},
            }
        },
    },
}

EXAMPLES: dict[type[BaseModel], dict[str, Any]] = {
    RunRequest: _REQUESTS,
    PlanRequest: _REQUESTS,
    Command: {
        "List the commands": {"text": "help"},
        "List the latest runs": {"text": "runs"},
        "Resize a pool": {"text": "resize-pool dev default 3"},
    },
    Approval: {"Approve the plan as it is now": {}},
    Verdict: {"Go on": {}},
    OneCluster: {"One cluster": {"cluster": "dev"}},
    Override: {"Two hours": {"lasts": "2h", "reason": "An urgent patch"}},
}
