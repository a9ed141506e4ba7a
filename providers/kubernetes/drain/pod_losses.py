"""What a drain would lose for good: pods that nothing makes again, and data in emptyDir volumes."""

from collections.abc import Iterable, Iterator

from ....sdk.bodies import at
from ....sdk.steps import Broken, Readiness, Ready, Step
from ..api.server import ApiServer
from .nodes import TIMING, Nodes, Pod, pods_to_move

# The cluster autoscaler's annotations, by which a pod's author has already answered this question.
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
MOST_NAMED = 30
CURE = f"Move or save what matters, and annotate what may go with {SAFE_TO_EVICT}=true."


def pod_losses(pods: Iterable[Pod]) -> Iterator[str]:
    """A sentence for each of the two kinds of loss that there is."""
    at_risk = [pod for pod in pods if not pod.stopping and _annotation(pod, "") != "true"]
    if bare := [str(pod) for pod in at_risk if not _has_controller(pod)]:
        yield f"The drain would end pods that no controller makes again: {_listed(bare)}."
    if data := [f"{pod} ({', '.join(names)})" for pod in at_risk if (names := _empty_dirs(pod))]:
        yield f"The drain would delete the emptyDir data of: {_listed(data)}."


def refusal(pods: Iterable[Pod]) -> Broken | None:
    lost = " ".join(pod_losses(pods))
    return Broken(f"{lost} `refuse_pod_loss` forbids that. {CURE}") if lost else None


def loss_check(api: ApiServer, nodes: Nodes, label: str) -> Step:
    """Pods come and go after a plan is made. This asks again before a node is touched."""

    def progress() -> Readiness:
        return refusal(pods_to_move(api, nodes)) or Ready()

    return Step(name=f"check that {label} can be drained without loss", progress=progress, **TIMING)


def _annotation(pod: Pod, suffix: str) -> str:
    return at(pod.body, "metadata", "annotations", SAFE_TO_EVICT + suffix) or ""


def _has_controller(pod: Pod) -> bool:
    return any(each.get("controller") for each in at(pod.body, "metadata", "ownerReferences") or ())


def _empty_dirs(pod: Pod) -> list[str]:
    safe = _annotation(pod, "-local-volumes").replace(",", " ").split()
    volumes = at(pod.body, "spec", "volumes") or ()
    names = (str(at(each, "name")) for each in volumes if at(each, "emptyDir") is not None)
    return [name for name in names if name not in safe]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else ""
    return ", ".join(names[:MOST_NAMED]) + more
