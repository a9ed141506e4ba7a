"""Bringing nodes to their master's version, with no more than a few of them down at once.

The series alternates between choosing a node and taking it down. It does not wait for each node
to return, so several can be down together, while only one step at a time decides whether there
is room for another.
"""

# A step reads the memo's keys only after an earlier step has written them.
# pyright: reportTypedDictNotRequiredAccess=false

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import TYPE_CHECKING, NotRequired, TypedDict

from .....sdk.kind import key
from .....sdk.losses import Loss
from .....sdk.steps import Disruption, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from .....transport.calls import Answer, Call, CallFailed, Outcome, path
from ....kubernetes.drain import Draining, DrainMemo, drain_steps, uncordon_steps
from ..reads.calls import write
from ..reads.clusters import Cluster
from ..reads.master import LiveCluster
from ..reads.nodes import WorkerNode
from ..reads.pools import find_pool
from ..reads.versions import Minor
from .master_update import settled_master
from .node_snapshot import LISTING_SECONDS, NodeSnapshot, Outage, in_transit

if TYPE_CHECKING:
    from .....transport.session import Cloud


class Choice(TypedDict):
    """What the roll decided to do next. It is stored, so that every attempt builds one series."""

    back: list[str]  # the nodes that have returned, and are to be uncordoned
    last: bool  # the roll ends after that
    id: NotRequired[str]  # the node to take down after that
    ip: NotRequired[str]


class RollMemo(DrainMemo, total=False):
    outdated: list[str]  # the ids of the nodes to update, fixed at the start
    versions: list[str]  # that those nodes had
    with_systems: bool  # some are classic nodes that lack only their pool's operating system
    latecomers: list[str]  # the ids of nodes that someone has added since, as outdated as those
    overtaken: bool  # someone else has removed or replaced a node that was to be updated
    gap_since: float  # the `Cloud.moment` from which the roll's end has waited for such a successor
    parts: dict[str, str]  # by id: what stands for each of them in the roll's `Loss`
    turns: list[Choice]
    flights: dict[str, Outage]  # by the id of the node that was taken down
    successors: list[str]  # the ids of the nodes that have replaced others so far
    sent: dict[str, Outage]  # the same for the node whose call is out, and not yet seen


@dataclass(frozen=True)
class Roll:
    cloud: "Cloud"
    cluster: Cluster
    memo: RollMemo
    master: Minor
    pool: str | None = None  # a name or an id; None for all
    max_unavailable: int = 1
    drain: Draining = Draining.ON

    def outdated(self) -> list[WorkerNode]:
        snapshot = self._snapshot()
        outdated = snapshot.outdated()
        if not (self.cluster.vpc or len(outdated) == len(snapshot.nodes)):
            # No source confirms this read, so a roll depends on it only if it shows a change.
            with suppress(CallFailed):
                if len(more := self._snapshot(with_systems=True).outdated()) > len(outdated):
                    outdated, self.memo["with_systems"] = more, True
        return self._in_scope(outdated)

    def loss(self, known: bool) -> Loss:
        """The nodes that it takes down. They are not known before an update of the master."""
        if known:
            return self._loss_of(self._parts(self.outdated()))
        return Loss("replace", self.cluster.key, f"all workers of cluster {self.cluster.name}")

    def steps(self) -> Iterator[Step]:
        yield Step(name="list the outdated workers", progress=self._list_outdated)
        choices = self.memo.setdefault("turns", [])
        for number in count():
            yield self._choose(number)
            if len(choices) <= number:
                return
            choice = choices[number]
            yield from uncordon_steps(self.cloud, self.memo, self.cluster.id, choice["back"])
            if node_id := choice.get("id"):
                yield from self._node_steps(node_id, choice["ip"])
            elif choice["last"]:
                return

    def undo(self) -> Iterator[Step]:
        # Pods must not return to a node that is being deleted.
        deleting = self._outages if self.cluster.vpc else {}
        staying = self.memo.get("cordoned", {}).keys() - deleting.keys()
        return uncordon_steps(self.cloud, self.memo, self.cluster.id, staying)

    @property
    def _outages(self) -> dict[str, Outage]:
        return self.memo.setdefault("flights", {})

    @property
    def _listed(self) -> list[str]:
        """The ids of all the nodes to update."""
        return [*self.memo.get("outdated", ()), *self.memo.get("latecomers", ())]

    def _in_scope(self, nodes: list[WorkerNode]) -> list[WorkerNode]:
        if self.pool is None:
            return nodes
        pool = find_pool(self.cloud, self.cluster, self.pool)
        return [node for node in nodes if pool and node.belongs_to(pool.id, pool.name)]

    def _snapshot(self, with_systems: bool = False) -> NodeSnapshot:
        with_systems = with_systems or self.memo.get("with_systems", False)
        successors = self.memo.setdefault("successors", [])
        return NodeSnapshot(
            self.cloud, self.cluster, self.master, self._outages, successors, with_systems
        )

    def _list_outdated(self) -> Readiness:
        if not isinstance(live := settled_master(self.cloud, self.cluster), LiveCluster):
            return live
        # Fixed here, so that a patch released mid-roll cannot take a node down a second time.
        nodes = self.outdated()
        self.memo["parts"] = parts = self._parts(nodes)
        self.memo["versions"] = sorted({node.version for node in nodes} - {""})
        self.memo["outdated"] = sorted(parts)
        return Ready(f"workers to update: {len(self.memo['outdated'])}")

    def _note_latecomers(self, snapshot: NodeSnapshot) -> None:
        """Such as the successor of a node that a person replaced without updating it."""
        known = {*self._listed, *self.memo["successors"]}
        late = [
            node
            for node in snapshot.outdated(snapshot.nodes.keys() - known)
            if node.version in self.memo.get("versions", ())
            or (Minor.of(node.version) or self.master) < self.master
        ]
        if late and (late := self._in_scope(late)):
            self.memo.setdefault("latecomers", []).extend(node.id for node in late)
            if "parts" in self.memo:
                self.memo["parts"] |= self._parts(late)

    def _others_successors(self, snapshot: NodeSnapshot) -> list[str]:
        """What is yet to come for the nodes that someone else replaced. It may be outdated."""
        if not self.memo.get("overtaken"):
            return []
        pools = snapshot.pools
        if self.pool is not None:
            pools = [
                pool for pool in pools if pool == find_pool(self.cloud, self.cluster, self.pool)
            ]
        # An autoscaler can keep adding nodes for as long as anyone waits.
        coming = [
            f"{node.id} has yet to join"
            for node in snapshot.nodes.values()
            if in_transit(node)
            and any(node.belongs_to(p.id, p.name) for p in pools if not p.autoscaled)
        ]
        if not (gaps := snapshot.gaps(pools)):
            return coming
        waited = self.cloud.moment - self.memo.setdefault("gap_since", self.cloud.moment)
        return coming + (gaps if waited < LISTING_SECONDS else [])

    def _parts(self, nodes: list[WorkerNode]) -> dict[str, str]:
        """What stands for each node in a loss: its pool, if the autoscaler may swap it."""
        autoscaled = {pool.name for pool in self._snapshot().pools if pool.autoscaled}
        return {n.id: n.pool_name if n.pool_name in autoscaled else n.id for n in nodes}

    def _loss_of(self, parts: Mapping[str, str]) -> Loss:
        text = f"{len(parts)} of the workers of cluster {self.cluster.name}"
        return Loss("replace", self.cluster.key, text, parts=tuple(sorted({*parts.values()})))

    def _node_steps(self, node_id: str, ip: str) -> Iterator[Step]:
        def losses() -> list[Loss]:
            # The whole roll's loss, so that a roll that has grown asks once, and not for each node.
            return [self._loss_of(self.memo.get("parts", {}))]

        drain = (self.cloud, self.memo, self.cluster.id, {node_id: ip}, node_id)
        disruption = Disruption(node_id, node_seconds(self.cluster), self._in_flight)
        for step in chain(
            drain_steps(*drain, self.drain) if self.drain else (), [self._take_down(node_id)]
        ):
            yield replace(step, losses=losses, disruption=disruption)

    def _in_flight(self) -> Readiness | None:
        snapshot = self._snapshot()
        broken, down = snapshot.update_outages(), snapshot.describe_outages()
        return broken or (Waiting("; ".join(down)) if down else None)

    def _holds_back(self, taken: list[str]) -> Waiting | None:
        """Why no other node goes while some are down, though the limit would allow it."""
        if not self._outages:
            return None
        if taken and taken[0] in self._outages:
            return Waiting(f"the first worker, {taken[0]}, goes alone")
        # They come back, and are uncordoned, before the run waits for its next window.
        if (left := self.cloud.window_left) and left() < node_seconds(self.cluster):
            return Waiting("the window has no time for another worker")
        return None

    def _choose(self, number: int) -> Step:
        """Chooses what comes next: cordons to lift, then a node to take down, or the end."""
        choices = self.memo["turns"]
        taken = [choice["id"] for choice in choices[:number] if "id" in choice]

        def progress() -> Readiness:
            if len(choices) > number:
                return Ready()
            snapshot = self._snapshot()
            if broken := snapshot.update_outages():
                return broken
            self._note_latecomers(snapshot)
            to_take = {*self._listed} - {*taken}
            if to_take - snapshot.nodes.keys():
                self.memo["overtaken"] = True
            cordons = self.memo.get("cordoned", {})
            back = [
                id
                for id, cordon in cordons.items()
                if id in snapshot.nodes and id not in self._outages and not cordon["lifted"]
            ]
            choice: Choice = {"back": back, "last": False}
            done = f"{len(taken) - len(self._outages)} of {len(self._listed)} workers updated"
            left = snapshot.outdated(to_take)
            if candidates := [node for node in left if not _is_busy(node)]:
                node = snapshot.next_of(candidates)
                if broken := snapshot.no_successor_for(node):
                    return broken
                waiting = snapshot.no_room_for(node, self.max_unavailable)
                if not (waiting := waiting or self._holds_back(taken)):
                    choice["id"], choice["ip"] = node.id, node.ip
            else:
                awaited = [*snapshot.describe_outages(), *(f"{n.id} has yet to join" for n in left)]
                awaited = awaited or self._others_successors(snapshot)
                waiting = Waiting("; ".join(awaited)) if awaited else None
                choice["last"] = waiting is None
            if waiting and not back:
                return Waiting(f"{done}; {waiting.text}")
            choices.append(choice)
            return Ready(done)

        def name(total: int) -> str:
            if len(taken) >= total:
                return "wait for the updated workers"
            return f"wait for room for worker {len(taken) + 1} of {total}"

        return Step(
            name=name(len(self._listed)),
            id=name(len(self.memo.get("outdated", ()))),  # which latecomers must not change
            progress=progress,
            typical_seconds=360 if self.cluster.vpc else 900,
        )

    def _take_down(self, node_id: str) -> Step:
        vpc, outages = self.cluster.vpc, self._outages

        def look(sent: Sent | None) -> Look:
            snapshot = self._snapshot()
            node = snapshot.nodes.get(node_id)
            if sent:
                if node and not self._shows(snapshot, node, sent):
                    return Send(self._call(node_id), sent.note)
                outages[node_id] = sent.note["flight"].copy()
                return Seen()
            self.memo.pop("sent", None)
            if node is None or not snapshot.is_outdated(node):
                self.memo["overtaken"] = True
                return Seen()  # someone else has updated or removed it
            outage = self._outage(snapshot, node)
            if not vpc and "pending" in node.version:
                outages[node_id] = outage  # an earlier run sent its update
                return Seen()
            if _is_busy(node):
                return Waiting(f"{node_id} is {node.state}")
            # A drain can take long, and another node may have failed meanwhile.
            failed = snapshot.update_outages() or snapshot.no_successor_for(node)
            if objection := failed or snapshot.no_room_for(node, self.max_unavailable):
                return objection
            self.memo["sent"] = {node_id: outage}
            return Send(self._call(node_id), {"flight": outage, "before": _status_of(node)})

        def progress() -> Readiness:
            # After `--assume done` no look has seen the write, yet its result must be awaited.
            for sent_id, outage in self.memo.pop("sent", {}).items():
                outages.setdefault(sent_id, outage)
            if node_id in outages and not outages[node_id]["successor"]:
                if broken := self._snapshot().update_outages():
                    return broken
                if node_id in outages and not outages[node_id]["successor"]:
                    return Waiting(f"the successor of {node_id} is not listed yet")
            return Ready()

        return Step(
            name=f"{'replace' if vpc else 'update'} worker {node_id}",
            look=look,
            progress=progress,
            key=key(self.cluster.region, "worker", self.cluster.id, node_id),
            repeatable=False,
            classify=_look_again_if_gone,
            typical_seconds=100 if vpc else 30,
        )

    def _outage(self, snapshot: NodeSnapshot, node: WorkerNode) -> Outage:
        outage: Outage = {
            "pool_id": node.pool_id,
            "pool_name": node.pool_name,
            "zone": node.zone,
            "version": node.version.partition(" ")[0],
            "successor": "" if self.cluster.vpc else node.id,
            "known": [],
        }
        outage["known"] = snapshot.neighbours(outage)
        if pool := snapshot.pool_of(outage):
            outage["size"] = pool.size
        return outage

    def _shows(self, snapshot: NodeSnapshot, node: WorkerNode, sent: Sent) -> bool:
        """Whether a node that is still listed bears a trace of our call."""
        if _status_of(node) == sent.note["before"]:
            return False
        reloading = node.state.startswith("reload") or "pending" in node.version
        return bool(node.pending_operation) or reloading or not snapshot.is_outdated(node)

    def _call(self, node_id: str) -> Call:
        if self.cluster.vpc:
            body = {"cluster": self.cluster.id, "workerID": node_id, "update": True}
            return write("POST", "/v2/vpc/replaceWorker", body)
        target = path("/v1/clusters/{}/workers/{}", self.cluster.id, node_id)
        return write("PUT", target, {"action": "update"})


def node_seconds(cluster: Cluster) -> float:
    """From a node's cordon until it, or its successor, is usually ready."""
    return 600 if cluster.vpc else 960


def _is_busy(node: WorkerNode) -> bool:
    """Still being made, or being reloaded by someone else, other than to update it."""
    return in_transit(node) and "pending" not in node.version


def _look_again_if_gone(answer: Answer) -> Outcome | None:
    """A drained node is the one that an autoscaler removes, which it may do at any moment."""
    return Outcome.NOT_TAKEN if answer.status == 404 else None


def _status_of(node: WorkerNode) -> list[str]:
    return [node.state, node.version, node.pending_operation]
