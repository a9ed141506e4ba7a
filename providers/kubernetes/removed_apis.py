"""The deprecated APIs that a cluster's clients have called, and when each is removed."""

import re
from dataclasses import replace

from ...sdk.bodies import at
from ...sdk.checks import CannotTell
from .api.server import ApiServer

Release = tuple[int, int]

_COUNTS = "/apis/apiserver.openshift.io/v1/apirequestcounts"
_GAUGE = re.compile(r"^apiserver_requested_deprecated_apis\{(.*)\} 1\b", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="([^"]*)"')


def requested_apis(api: ApiServer, openshift: bool) -> dict[str, Release]:
    """The Kubernetes release that removes each, by a name such as `cronjobs.v1beta1.batch`.

    OpenShift counts the last day's requests. Elsewhere there is only what the one API server
    that answers has seen since it started.
    """
    if openshift and (counts := api.get(_COUNTS)) is not None:
        named = [
            (each["metadata"]["name"], at(each, "status", "removedInRelease"))
            for each in counts.get("items") or ()
            if at(each, "status", "requestCount")
        ]
    else:
        series = [dict(_LABEL.findall(labels)) for labels in _GAUGE.findall(_metrics(api))]
        named = [
            (".".join(each.get(part, "") for part in ("resource", "version", "group")), release)
            for each in series
            if (release := each.get("removed_release"))
        ]
    releases = ((name, re.fullmatch(r"(\d+)\.(\d+)", release or "")) for name, release in named)
    return {name.rstrip("."): (int(m[1]), int(m[2])) for name, m in releases if m}


def _metrics(api: ApiServer) -> str:
    call = replace(api.call("GET", "/metrics"), headers={"Accept": "text/plain"})
    answer = api.cloud.read(call)
    if answer.status == 404 or "apiserver_" not in str(answer.body):
        raise CannotTell("the API server gives no metrics")
    return answer.body
