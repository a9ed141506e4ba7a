"""PodDisruptionBudgets that would hold up a drain."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from .....sdk.bodies import at
from .....sdk.checks import Check, Concern, warn
from .....transport.calls import path
from ....kubernetes.api.server import ApiServer
from ....kubernetes.budgets import selects
from ....kubernetes.drain import WORKER_ID_LABEL
from ..reads.clusters import Cluster
from ..reads.nodes import WorkerNode
from .kubernetes_access import api_server

if TYPE_CHECKING:
    from .....transport.session import Cloud


def node_names(api: ApiServer, nodes: Sequence[WorkerNode]) -> set[str]:
    """What Kubernetes calls these workers. A CoreOS one is not named after its address."""
    ids = {node.id for node in nodes}
    listed = (node["metadata"] for node in api.items("/api/v1/nodes"))
    return {node.ip for node in nodes} | {
        each["name"] for each in listed if at(each, "labels", WORKER_ID_LABEL) in ids
    }


@dataclass(frozen=True)
class Budgets(Check):
    """Only a warning: whoever owns a budget can loosen it while the drain waits."""

    name = "disruption-budgets"
    cluster: Cluster
    nodes: Sequence[WorkerNode] = field(compare=False)

    def question(self) -> str:
        return f"whether a PodDisruptionBudget blocks the drain in {self.cluster.name}"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        api = api_server(cloud, self.cluster)
        by_namespace: dict[str, list[Any]] = defaultdict(list)
        for budget in api.items("/apis/policy/v1/poddisruptionbudgets"):
            by_namespace[budget["metadata"]["namespace"]].append(budget)
        for namespace, budgets in sorted(by_namespace.items()):
            if len(budgets) > 1 or not at(budgets[0], "status", "disruptionsAllowed"):
                drained = node_names(api, [node for each in together for node in each.nodes])
                pods = api.items(path("/api/v1/namespaces/{}/pods", namespace))
                yield from _in_namespace(namespace, budgets, pods, drained)


def _in_namespace(
    namespace: str, budgets: list[Any], pods: list[Any], drained: set[str]
) -> Iterator[Concern]:
    covered: dict[str, int] = defaultdict(int)
    in_the_way: set[tuple[str, ...]] = set()
    for pod in pods:
        if at(pod, "status", "phase") in ("Succeeded", "Failed"):
            continue
        labels = at(pod, "metadata", "labels") or {}
        names = [
            b["metadata"]["name"] for b in budgets if selects(at(b, "spec", "selector"), labels)
        ]
        for name in names:
            covered[name] += 1
        owners = at(pod, "metadata", "ownerReferences") or []
        stays = any(owner.get("kind") == "DaemonSet" for owner in owners)
        if names and not stays and at(pod, "spec", "nodeName") in drained:
            in_the_way.add(tuple(sorted(names)))
    for names in sorted(in_the_way):
        if len(names) > 1:
            yield warn(
                f"PodDisruptionBudgets {' and '.join(f'{namespace}/{n}' for n in names)} select "
                "the same pod, which Kubernetes then never evicts. The drain would wait there.",
                "Change their selectors, so that each pod has one budget.",
            )
        else:
            for budget in budgets:
                if (name := budget["metadata"]["name"]) in names:
                    yield from _blocking(f"{namespace}/{name}", budget, covered[name])


def _blocking(name: str, budget: Any, pods: int) -> Iterator[Concern]:
    spec, status = budget.get("spec") or {}, budget.get("status") or {}
    if status.get("disruptionsAllowed"):
        return
    expected, least = status.get("expectedPods") or pods, spec.get("minAvailable")
    if (
        spec.get("maxUnavailable") in (0, "0%")
        or least == "100%"
        or max(least if isinstance(least, int) else 0, status.get("desiredHealthy", 0)) >= expected
    ):
        yield warn(
            f"PodDisruptionBudget {name} can never allow an eviction, since it wants all of its "
            f"{expected} pods available. The drain would wait there.",
            "Add a replica, lower its `minAvailable` or raise its `maxUnavailable`.",
        )
    elif status.get("expectedPods"):  # otherwise its controller has not counted yet
        yield warn(
            f"PodDisruptionBudget {name} allows no eviction now: {status.get('currentHealthy', 0)} "
            f"of its {expected} pods are healthy. The drain would wait there.",
            "Repair its other pods first.",
        )
