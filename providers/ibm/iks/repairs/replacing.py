"""Replacing one worker, and waiting for its successor."""

from dataclasses import dataclass
from typing import NotRequired

from .....sdk.steps import Broken, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ..reads.calls import write
from ..reads.node_health import is_unhealthy, phase_of
from ..reads.nodes import WorkerNode, failure, pool_nodes
from ..reads.pools import PoolRef
from ..reads.refusals import advise
from .repair import Repair, RepairMemo

# A successor is listed within a few minutes. One that is not by then will not come.
SUCCESSOR_SECONDS = 15 * 60


class ReplacingMemo(RepairMemo):
    known: NotRequired[list[str]]  # the ids that its pool had in its zone; none is the successor
    going: NotRequired[bool]
    missing_since: NotRequired[float]  # the moment from which its zone has lacked a worker
    had_successor: NotRequired[bool]


@dataclass(frozen=True)
class Replacing(Repair):
    memo: ReplacingMemo
    only_unhealthy: bool = False
    update: bool = False

    def is_needed(self) -> bool | Broken:
        # If someone else was first, a neighbour that is on its way may be the successor.
        self.memo["known"] = [each.id for each in self._neighbours() if not phase_of(each)]
        if (node := self.node()) is None or node.deleting:
            return True
        if self.only_unhealthy and not is_unhealthy(node):
            return False
        return self._objection() or True

    def step(self) -> Step:
        return Step(
            name=f"replace worker {self.worker['id']}",
            id=f"repair: replace worker {self.worker['id']}",  # a roll's intent also has a note
            look=self._look,
            progress=self._progress,
            key=self.key,
            repeatable=False,
            advise=advise,
            typical_seconds=480 if self.cluster.vpc else 900,
        )

    @property
    def _pool(self) -> PoolRef:
        worker = self.worker
        return PoolRef(self.cloud, self.cluster, worker["pool_name"], worker["pool_id"] or None)

    def _neighbours(self) -> list[WorkerNode]:
        return [node for node in pool_nodes(self._pool, [self.worker["zone"]]) if not node.deleting]

    def _objection(self) -> Broken | None:
        if isinstance(pool := self._pool.live(), Broken):
            return pool
        zone = pool.zone(self.worker["zone"])
        if zone and not zone.autobalance and not pool.autoscaled:
            return Broken(
                f"pool {pool.name} has stopped rebalancing itself, so worker {self.worker['id']} "
                f"would get no successor. {self._rebalance()}"
            )
        return None

    def _rebalance(self) -> str:
        pool = f"--cluster {self.cluster.id} --pool {self.worker['pool_name']}"
        return f"Run `moorage run rebalance-pool {pool}`, then resume"

    def _look(self, sent: Sent | None) -> Look:
        node = self.node()
        if node is None or node.deleting or (sent and _is_marked_to_go(node)):
            self.memo["going"] = True
            return Seen()
        if not sent:
            # Its health is not judged again: a worker that only a drain has eased is still sick.
            if objection := self._objection():
                return objection
            self.memo["known"] = [each.id for each in self._neighbours()]
        body = {"cluster": self.cluster.id, "workerID": node.id, "update": self.update}
        route = "/v2/vpc/replaceWorker" if self.cluster.vpc else "/v2/replaceWorker"
        return Send(write("POST", route, body))

    def _progress(self) -> Readiness:
        self.memo["going"] = True  # after `--assume done`, no look has seen it go
        worker_id, zone = self.worker["id"], self.worker["zone"]
        there = [node for node in self._neighbours() if node.id != worker_id]
        new = [node for node in there if node.id not in self.memo.get("known", ())]
        if failed := [node for node in new if node.failed]:
            return failure(self.cluster, failed)
        if new:
            self.memo["had_successor"] = True
        if coming := next((node for node in new if not node.healthy), None):
            return Waiting(f"successor {coming.id} is {coming.health or coming.state}")
        if (old := self.node()) and old.state == "delete_failed":
            return Broken(
                f"worker {worker_id} is delete_failed: {old.message.rstrip('.')}. "
                "Ask IBM Cloud support to remove it, then resume"
            )
        if old:
            return Waiting(f"worker {worker_id} is still {old.state}")
        done = Ready(f"replaced by {new[-1].id}" if new else "gone, and its pool needs no other")
        if (pool := self._pool.find()) is None or pool.deleting or not pool.zone(zone):
            return done
        # The autoscaler sizes each zone by itself, and may take an idle successor away again.
        if self.memo.get("had_successor") if pool.autoscaled else len(there) >= pool.size:
            return done
        since = self.memo.setdefault("missing_since", self.cloud.moment)
        if self.cloud.moment - since < SUCCESSOR_SECONDS:
            return Waiting(f"the successor of {worker_id} is not listed yet")
        if new or pool.autoscaled:
            return done
        del self.memo["missing_since"]
        return Broken(f"worker {worker_id} has gone, and no successor came. {self._rebalance()}")


def _is_marked_to_go(node: WorkerNode) -> bool:
    return node.pending_operation.lower().startswith(("delet", "replac"))
