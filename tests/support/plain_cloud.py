"""Makes the simulator less generous, as the real service or another simulator may be."""

import json
import re

import httpx

# Routes that IBM's SDKs have, but that nothing shows to work for both flavours.
_UNPROVEN = re.compile(r"/v2/(getWorkerPools|getWorker)$")
_OPTIONAL = {
    *("operatingSystem", "isBalanced", "isolation", "masterHealth", "ingressStatus", "features"),
    *("ingressMessage", "networkPlugin", "imageSecurityEnabled", "resourceGroupName", "crn"),
    *("privateVLAN", "publicVLAN", "desiredOperatingSystem", "actualOperatingSystem"),
}


class Rewriting(httpx.BaseTransport):
    """Passes each object that a read of the Kubernetes Service gives through `edit`."""

    def __init__(self, inner, edit):
        self.inner, self.edit = inner, edit

    def handle_request(self, request):
        response = self.inner.handle_request(request)
        is_read = request.method == "GET" and request.url.path.startswith("/global/")
        if not is_read or response.status_code != 200:
            return response
        return httpx.Response(200, json=json.loads(response.read(), object_hook=self.edit))


class Plain(httpx.BaseTransport):
    """Serves only the proven routes, and keeps deleted pools and workers in their lists."""

    def __init__(self, inner):
        self.inner, self.ever_listed = Rewriting(inner, _sparse), {}

    def handle_request(self, request):
        url = request.url
        if _UNPROVEN.search(url.path):
            return httpx.Response(404, text="404 page not found")
        response = self.inner.handle_request(request)
        is_list = request.method == "GET" and url.path.lower().endswith(("workers", "workerpools"))
        if not is_list or response.status_code != 200:
            return response
        listed = self.ever_listed.setdefault(str(url), {})
        listed |= {id: _deleted(entry) for id, entry in listed.items()}
        listed |= {entry["id"]: entry for entry in response.json() or ()}
        return httpx.Response(200, json=list(listed.values()) or None)


def _sparse(members):
    kept = ((name, value) for name, value in members.items() if name not in _OPTIONAL)
    return {name: value for name, value in kept if value not in ("", None, [], {})}


def _deleted(entry):
    if "lifecycle" in entry:
        return entry | {"lifecycle": {"desiredState": "deleted", "actualState": "deleted"}}
    return entry | {"state": "deleted"}


def put_behind(world, transport, *arguments):
    world.transport = transport(world.transport, *arguments)
    world.restart()
