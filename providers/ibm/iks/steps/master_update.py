"""Moving a master to the next minor version."""

from typing import TYPE_CHECKING, TypedDict, cast

from .....sdk.series import sent_again_on_resume
from .....sdk.steps import (
    Broken,
    Disruption,
    Look,
    Readiness,
    Ready,
    Seen,
    Send,
    Sent,
    Step,
    Waiting,
)
from .....transport.calls import Answer, CallFailed, Outcome, path
from ....kubernetes.api.server import ApiServer
from ..reads.calls import write
from ..reads.clusters import Cluster
from ..reads.master import LiveCluster, live_cluster
from ..reads.openshift import cluster_version
from ..reads.versions import Minor

if TYPE_CHECKING:
    from .....transport.session import Cloud

# An update that has not begun and one that has failed both read `deployed` on the old version.
_SHOWS_WITHIN_SECONDS = 300
_READINGS_OF_FAILURE = 3
MASTER_SECONDS = 1200  # how long an update usually takes

# How many readings in a row have shown the old version.
MasterMemo = TypedDict("MasterMemo", {"on the old version": int}, total=False)


def is_updating(live: LiveCluster) -> bool:
    return live.master_state == "updating" or "pending" in live.master_version.lower()


def settled_master(cloud: "Cloud", cluster: Cluster) -> LiveCluster | Waiting | Broken:
    """The cluster, once its master serves and no update is under way."""
    if isinstance(live := live_cluster(cloud, cluster), Broken):
        return live
    if is_updating(live) and not live.deleting:
        return Waiting(f"the master is updating ({live.master_version})")
    progress = live.master_progress()
    return live if isinstance(progress, Ready) else progress


def _objection(cloud: "Cloud", live: LiveCluster, may_call: bool) -> Waiting | Broken | None:
    """Why IBM would block an update now, or accept it and then cancel it."""
    if "in progress" in live.ca_rotation.lower():
        return Waiting(live.ca_rotation)
    if not (live.cluster.openshift and may_call):
        return None
    try:
        version = cluster_version(ApiServer(cloud, live.cluster.id))
    except CallFailed as failure:
        if not (failure.answer.sent or failure.permanent):
            raise  # only Moorage's own rate limit is in the way
        return None  # an Operator may update a master, but not look inside the cluster
    if version and version.progressing:
        return Waiting(f"OpenShift's operators are still being updated: {version.progressing}")
    if version and version.not_upgradeable:
        return Broken(f"{version.objection} {version.cure} Then resume")
    return None


def update_master(
    cloud: "Cloud", cluster: Cluster, memo: MasterMemo, target: Minor, may_call_kubernetes: bool
) -> Step:
    def arrived(live: LiveCluster) -> bool:
        return (now := Minor.of(live.master_version)) is not None and now >= target

    def look(sent: Sent | None) -> Look:
        if sent and sent.accepted:
            return Seen()
        live = settled_master(cloud, cluster)
        if not isinstance(live, LiveCluster):
            return Seen() if sent else live
        if arrived(live):
            return Seen()
        if not sent and (objection := _objection(cloud, live, may_call_kubernetes)):
            return objection
        body = {"action": "update", "force": True, "version": str(target)}
        return Send(write("PUT", path("/v1/clusters/{}", cluster.id), body))

    def progress() -> Readiness:
        live = settled_master(cloud, cluster)
        if not isinstance(live, LiveCluster):
            memo["on the old version"] = 0
            return live
        if arrived(live):
            return Ready(f"the master is on {live.master_version}")
        memo["on the old version"] = readings = memo.get("on the old version", 0) + 1
        if readings < _READINGS_OF_FAILURE:
            return Waiting(f"the master still reads {live.master_version}")
        memo["on the old version"] = 0
        return Broken(
            f"the update to {target} failed: the master is {live.master_state or 'back'} on "
            f"{live.master_version} ({live.master_status.rstrip('.')}). See `ibmcloud ks cluster "
            f"get --cluster {cluster.id}` and remove the cause; resume then sends the update again"
        )

    step = Step(
        name=f"update the master to {target}",
        look=look,
        progress=progress,
        key=cluster.key,
        classify=_classify,
        # An update that failed unseen looks like a lost call, and must not be sent again unasked.
        repeatable=False,
        only_under_key=True,
        disruption=Disruption(f"master {target}", MASTER_SECONDS),
        typical_seconds=MASTER_SECONDS,
        timeout_seconds=2 * 3600,
        quiet_seconds=_SHOWS_WITHIN_SECONDS,
    )
    return sent_again_on_resume(step, cast("dict[str, int]", memo))


def _classify(answer: Answer) -> Outcome | None:
    if answer.code == "Ef9cc":  # the master is busy
        return Outcome.NOT_TAKEN
    # "Already at this version" is also the answer to an update that does not show yet.
    return Outcome.UNKNOWN if answer.status == 409 else None
