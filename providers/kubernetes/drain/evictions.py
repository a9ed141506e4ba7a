"""Evicts the pods of cordoned nodes, all at once, and waits for them to stop."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import NotRequired, TypedDict

from ....sdk.bodies import at
from ....sdk.kind import key
from ....sdk.series import together
from ....sdk.steps import Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ....transport.calls import Answer, CallFailed, Outcome, path
from ..api.server import ApiServer, causes, look_again_if_stale
from ..budgets import obstacle
from .nodes import TIMING, Nodes, Pod, pods_to_move
from .pod_losses import refusal

# A pod that tolerates the cordon comes back after every eviction.
MOST_ROUNDS = 5
# How long a pod may outlast its grace period before it counts as stuck.
OVERTIME_SECONDS = 60


class Round(TypedDict):
    number: int
    uids: list[str]
    evicted_at: NotRequired[float]  # the `Cloud.moment` by which all had been evicted


class EvictionMemo(TypedDict, total=False):
    # By the drain's label, for each round: the namespace, name and uid of the pod after which its
    # step is named. Format 1 had a step, and so an entry, for every pod.
    evictions: dict[str, list[list[list[str]]]]
    evicting: dict[str, Round]  # by the drain's label: the round under way


def evict_steps(
    api: ApiServer, memo: EvictionMemo, nodes: Nodes, label: str, lossless: bool
) -> Iterator[Step]:
    """Evict in rounds, until a listing finds no pod that has to leave."""
    rounds = memo.setdefault("evictions", {}).setdefault(label, [])
    under_way = memo.setdefault("evicting", {})

    def list_pods(number: int) -> Step:
        def progress() -> Readiness:
            if len(rounds) > number:
                return Ready()
            last = under_way.setdefault(label, {"number": -1, "uids": []})
            waited = api.cloud.moment - last.setdefault("evicted_at", api.cloud.moment)
            pods = [pod for pod in pods_to_move(api, nodes) if not _abandoned(pod, waited)]
            if number and (stopping := [pod for pod in pods if pod.stopping]):
                return Waiting(f"{_named(stopping)} to stop{_why_stuck(stopping[0], waited)}")
            if pods and number >= MOST_ROUNDS:
                return Waiting(
                    f"{_named(pods)} to stop coming back to a cordoned node. Take away its "
                    "toleration of node.kubernetes.io/unschedulable, or its nodeName"
                )
            if lossless and (refused := refusal(pods)):
                return refused
            rounds.append([[pod.namespace, pod.name, pod.uid] for pod in pods[:1]])
            if not pods:
                del under_way[label]
                return Ready(f"drained {label}")
            under_way[label] = {"number": number, "uids": [pod.uid for pod in pods]}
            return Ready(f"{len(pods)} pods to evict")

        name = f"look again for pods on {label} ({number})" if number else f"list pods on {label}"
        return Step(name=name, progress=progress, **TIMING)

    def evictions() -> Iterator[Step]:
        uids = set(under_way[label]["uids"])
        return (_eviction(api, pod) for pod in pods_to_move(api, nodes) if pod.uid in uids)

    for number in count():
        yield list_pods(number)
        if len(rounds) <= number or not rounds[number]:
            return
        suffix = f" ({number})" if number else ""
        name = f"evict the pods of {label}{suffix}"
        for namespace, pod_name, _ in rounds[number]:
            step_id = f"evict pod {namespace}/{pod_name} from {label}{suffix}"
            if at(under_way, label, "number") == number:
                yield together(name, evictions, id=step_id, **TIMING)
            else:  # over, or begun by format 1: the next round takes whatever is left
                yield Step(name=name, id=step_id, look=lambda _: Seen(), idempotent=True)


def _eviction(api: ApiServer, pod: Pod) -> Step:
    def look(sent: Sent | None) -> Look:
        # Even if a budget is sure to refuse it: operators such as KubeVirt's and Strimzi's hold a
        # pod with a budget, and move it when their webhook sees the attempt.
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        target = path("/api/v1/namespaces/{}/pods/{}/eviction", pod.namespace, pod.name)
        return Seen() if pod.stopping else Send(api.harmless(api.call("POST", target, body)))

    def advise(answer: Answer) -> str:
        if _by_webhook(answer):
            return "Its operator should move it. If it does not, see that operator's log"
        with suppress(CallFailed):  # then the server's own words must do
            return obstacle(api, pod.body) if _is_held(answer) else ""
        return " ".join(str(at(cause, "message")) for cause in causes(answer))

    return Step(
        name=f"evict pod {pod}",
        look=look,
        key=key("eviction", pod.uid),
        idempotent=True,
        classify=lambda a: Outcome.NOT_TAKEN if _is_held(a) else look_again_if_stale(a),
        advise=advise,
    )


def _by_webhook(answer: Answer) -> bool:
    return answer.message.startswith("admission webhook")


def _is_held(answer: Answer) -> bool:
    """Whether the server has turned the eviction down for now, with whichever status."""
    return (
        answer.status == 429
        or _by_webhook(answer)
        or "more than one PodDisruptionBudget" in answer.message
        or any(at(cause, "reason") == "NamespaceTerminating" for cause in causes(answer))
    )


def _overdue(pod: Pod, waited: float) -> bool:
    grace = at(pod.body, "metadata", "deletionGracePeriodSeconds") or 0
    return waited > grace + OVERTIME_SECONDS


def _abandoned(pod: Pod, waited: float) -> bool:
    """With no kubelet to confirm it, a deleted pod is listed for ever.

    One that reports its node as not ready may still stop pods, so it is given the time to.
    """
    silent, sick = pod.node_ready == "Unknown", pod.node_ready == "False"
    return pod.stopping and (silent or (sick and _overdue(pod, waited)))


def _why_stuck(pod: Pod, waited: float) -> str:
    if not _overdue(pod, waited):
        return ""
    if finalizers := at(pod.body, "metadata", "finalizers"):
        return f". It is held by the finalizer {', '.join(finalizers)}: see to its controller"
    force = f"kubectl delete pod -n {pod.namespace} {pod.name} --force"
    return f". Its grace period is over; if it no longer runs, end it with `{force}`"


def _named(pods: list[Pod]) -> str:
    return f"pod {pods[0]}" + (f" and {len(pods) - 1} more" if pods[1:] else "")
