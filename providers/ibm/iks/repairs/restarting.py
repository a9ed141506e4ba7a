"""Rebooting or reloading one worker. It keeps its id, so only its passing states show the call.

A reboot can be over between two looks. Where Kubernetes is called anyway, the node's boot id
tells of one that was missed.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NotRequired, TypedDict

from .....sdk.bodies import at
from .....sdk.steps import Broken, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from .....transport.calls import Answer, Call, Outcome, path
from ....kubernetes.api.server import ApiServer
from ...api.services import IKS, IKS_GRAPHQL
from ..reads.calls import write
from ..reads.node_health import phase_of
from ..reads.nodes import WorkerNode, failure
from ..reads.refusals import advise
from .repair import Repair, RepairMemo

# An accepted call that has not shown by then was over between two looks.
UNSEEN_SECONDS = 15 * 60
_RELOAD = (
    "mutation($input: ReinitializeKubernetesNodeInput!) "
    "{ reinitializeKubernetesNode(input: $input) { node { id } } }"
)


class Before(TypedDict):
    signs: list[Any]
    boot_id: str


class RestartingMemo(RepairMemo):
    before: NotRequired[Before]
    accepted: NotRequired[bool]
    waiting_since: NotRequired[float]
    shown_at: NotRequired[float]  # the moment of the first read that bore a trace of the call


@dataclass(frozen=True)
class Restarting(Repair):
    memo: RestartingMemo
    verb: ClassVar[str]
    typical_seconds: ClassVar[float]

    @abstractmethod
    def call(self) -> Call: ...

    @abstractmethod
    def signs(self, node: WorkerNode) -> list[Any]:
        """What the call changes for a while. A cordon must change none of it."""

    def is_needed(self) -> bool | Broken:
        return node if isinstance(node := self._live(), Broken) else True

    def step(self) -> Step:
        return Step(
            name=f"{self.verb} worker {self.worker['id']}",
            look=self._look,
            progress=self._progress,
            key=self.key,
            repeatable=False,
            leaves_no_trace=True,
            classify=lambda answer: Outcome.REFUSED if _graphql_error(answer) else None,
            advise=lambda answer: _graphql_error(answer) or advise(answer),
            typical_seconds=self.typical_seconds,
        )

    def _live(self) -> WorkerNode | Broken:
        if (node := self.node()) and not node.deleting:
            return node
        return Broken(f"worker {self.worker['id']} has been deleted. Cancel this run")

    def _look(self, sent: Sent | None) -> Look:
        if isinstance(node := self._live(), Broken):
            return Seen() if sent else node  # the wait then says so, with no write left open
        if sent:
            self.memo["before"] = before = Before(**sent.note)  # it may be an earlier run's
            self.memo["accepted"] = sent.accepted
            seen = self._shows(node, before) or sent.accepted
            return Seen() if seen else Send(self.call(), before)
        if (doing := node.pending_operation or phase_of(node)) and not node.failed:
            if not doing.startswith(self.verb):
                return Waiting(f"worker {node.id} is busy: {doing}")
            self.memo["shown_at"] = self.cloud.moment  # someone else has just asked for the same
            return Seen()
        self.memo["before"] = before = Before(signs=self.signs(node), boot_id=self._boot_id())
        return Send(self.call(), before)

    def _shows(self, node: WorkerNode, before: Before) -> bool:
        if "shown_at" not in self.memo and (
            self.signs(node) != before["signs"]
            or (before["boot_id"] and self._boot_id() not in ("", before["boot_id"]))
        ):
            self.memo["shown_at"] = self.cloud.moment
        return "shown_at" in self.memo

    def _progress(self) -> Readiness:
        if isinstance(node := self._live(), Broken):
            return node
        now, before = self.cloud.moment, self.memo.get("before")
        if before and not self._shows(node, before):
            if unseen := self._still_unseen(before):
                return unseen
        elif now - self.memo.get("shown_at", 0) <= IKS.stale_seconds:
            return Waiting(f"the {self.verb} of {node.id} has begun")  # a read may predate it
        if node.failed:
            return failure(self.cluster, [node])
        if node.pending_operation or not node.healthy:
            return Waiting(f"worker {node.id} is {phase_of(node) or node.health or 'not ready'}")
        caveat = "" if "shown_at" in self.memo else ", and was not seen to go down"
        return Ready(f"worker {node.id} is healthy{caveat}")

    def _still_unseen(self, before: Before) -> Waiting | Broken | None:
        if not self.memo.get("accepted"):
            return None  # a person has said that it is done
        what, now = f"the {self.verb} of {self.worker['id']}", self.cloud.moment
        if now - self.memo.setdefault("waiting_since", now) < UNSEEN_SECONDS:
            return Waiting(f"{what} does not show yet")
        if before["boot_id"]:
            return Broken(
                f"{what} was accepted, but the node has not restarted. Resume to look again, or "
                "cancel this run, which lifts the cordon"
            )
        return None

    def _boot_id(self) -> str:
        if not (self.drain and self.worker["ip"]):
            return ""
        node = ApiServer(self.cloud, self.cluster.id).get(
            path("/api/v1/nodes/{}", self.worker["ip"])
        )
        return str(at(node, "status", "nodeInfo", "bootID") or "")

    def _update(self, action: str) -> Call:
        target = path("/v1/clusters/{}/workers/{}", self.cluster.id, self.worker["id"])
        return write("PUT", target, {"action": action})


class Rebooting(Restarting):
    verb, typical_seconds = "reboot", 50

    def call(self) -> Call:
        return self._update("os_reboot")

    def signs(self, node: WorkerNode) -> list[Any]:
        return [phase_of(node), node.pending_operation, node.healthy]


class Reloading(Restarting):
    verb, typical_seconds = "reload", 900

    def call(self) -> Call:
        if not self.cluster.vpc:
            return self._update("reload")
        body = {"query": _RELOAD, "variables": {"input": {"id": self.worker["id"]}}}
        return Call(IKS_GRAPHQL, "POST", "/graphql", body=body)

    def signs(self, node: WorkerNode) -> list[Any]:
        return [phase_of(node), node.pending_operation]


def _graphql_error(answer: Answer) -> str:
    """GraphQL answers 200, and reports a failure inside the body."""
    errors = at(answer.body, "errors") if answer.outcome is Outcome.ACCEPTED else None
    if not (errors and isinstance(errors, list)):
        return ""
    return f"The service says: {at(errors[0], 'message') or 'it gives no reason'}"
