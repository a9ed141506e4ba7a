"""The IAM platform role that each call to the Kubernetes Service needs.

From "IAM and Activity Tracker action by API method" in the service's documentation.
"""

import re

from ....sdk.api import Call


def give(role: str) -> str:
    return (
        f"Give the API key's identity the access that this needs: the {role} platform role for "
        "the Kubernetes Service, on the cluster or its resource group."
    )


GIVE_ADMINISTRATOR = give("Administrator")
_ALWAYS_ADMINISTRATOR = re.compile(r".*Kubeconfig|/ingress/v2/secret/.*")
_WRITES_OF_AN_ADMINISTRATOR = re.compile(
    r"POST /v1/clusters|POST /v2/(vpc/createCluster|enableKMS)|DELETE /v1/clusters/[^/]+"
    r"|PATCH /v1/clusters/[^/]+/addons"
)


def role_for(call: Call) -> str:
    if _ALWAYS_ADMINISTRATOR.fullmatch(call.path) or _WRITES_OF_AN_ADMINISTRATOR.fullmatch(
        str(call)
    ):
        return "Administrator"
    if call.method == "GET":
        return "Viewer"
    return "Editor" if re.match(r"/v[12]/alb/", call.path) else "Operator"
