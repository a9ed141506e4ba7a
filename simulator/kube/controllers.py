"""What a cluster does by itself after a write: statuses that come late, and deletes that linger."""

from . import catalog
from .protocol import Object
from .store import Store, Stored, condition

WORKLOADS = ("deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch")
_BECOME_READY = (*WORKLOADS, "pods", "persistentvolumeclaims")


def react(store: Store, stored: Stored, created: bool) -> None:
    """Follow a write that made an object or changed its generation."""
    if stored.kind.resource in _BECOME_READY:
        _roll_out(store, stored)
    elif created and stored.kind is catalog.DEFINITION:
        _establish(store, stored)
    elif created:
        store.world.set_usable(stored, True)
        if stored.kind is catalog.NAMESPACE:
            store.amend(stored, status={"phase": "Active"})
        elif stored.kind.resource == "services" and "clusterIP" not in stored.spec:
            address = f"172.21.{store.revision // 250 % 256}.{store.revision % 250 + 1}"
            store.amend(stored, spec={"clusterIP": address}, status={"loadBalancer": {}})


def _establish(store: Store, definition: Stored) -> None:
    def identity(each: Stored) -> tuple[str, str]:
        return each.spec["group"], each.spec["names"]["kind"]

    def accept_names() -> None:
        rivals = [d for d in store.all(catalog.DEFINITION.resource) if d.holds("NamesAccepted")]
        if identity(definition) in map(identity, rivals):
            refusal = condition("NamesAccepted", False, "KindConflict")
            report(refusal, condition("Established", False, "NotAccepted"))
        else:
            report(accepted, condition("Established", False, "Installing"))
            store.world.after("kube.crd_established", establish)

    def establish() -> None:
        report(accepted, condition("Established", True, "InitialNamesAccepted"))
        store.world.set_usable(definition, not definition.terminating)

    def report(*conditions: Object) -> None:
        store.amend(definition, status={"conditions": list(conditions)})

    accepted = condition("NamesAccepted", True, "NoConflicts")
    store.save(definition, definition.document | {"status": {"conditions": None}})
    store.world.after("kube.crd_names_accepted", accept_names)


def _roll_out(store: Store, stored: Stored) -> None:
    """Until the delay is over, the status is that of the generation before, or empty."""
    world, generation = store.world, stored.metadata["generation"]
    ready = not world.faults.take("kube_workload_fails", stored.name)

    def report() -> None:
        if stored.metadata["generation"] == generation and not stored.terminating:
            store.amend(stored, status=_status(store, stored, ready))
            world.set_usable(stored, ready)

    store.amend(stored, status={})
    world.set_usable(stored, False)
    world.after("kube.workload_ready", report)


def _status(store: Store, stored: Stored, ready: bool) -> Object:
    generation = stored.metadata["generation"]
    wanted = stored.spec.get("replicas", 1)
    up = wanted if ready else 0
    replicas = {
        "observedGeneration": generation,
        "replicas": wanted,
        "updatedReplicas": wanted,
        "readyReplicas": up,
        "availableReplicas": up,
    }
    match stored.kind.name:
        case "Deployment":
            reason = "NewReplicaSetAvailable" if ready else "ProgressDeadlineExceeded"
            conditions = [condition("Available", ready), condition("Progressing", ready, reason)]
            return replicas | {"conditions": conditions}
        case "StatefulSet":
            revision = f"{stored.key[1]}-{generation}"
            current = {"currentReplicas": wanted, "currentRevision": revision}
            return replicas | current | {"updateRevision": revision}
        case "DaemonSet":
            nodes = sum(worker.is_node for worker in store.cluster.workers.values())
            return {
                "observedGeneration": generation,
                "desiredNumberScheduled": nodes,
                "currentNumberScheduled": nodes,
                "updatedNumberScheduled": nodes,
                "numberAvailable": nodes if ready else 0,
                "numberReady": nodes if ready else 0,
            }
        case "Job":
            return {
                "startTime": stored.metadata["creationTimestamp"],
                "succeeded" if ready else "failed": 1,
                "conditions": [condition("Complete" if ready else "Failed", True)],
            }
        case "Pod":
            return {"phase": "Running", "conditions": [condition("Ready", ready)]}
        case _:
            return {"phase": "Bound" if ready else "Pending"}


def delete(store: Store, stored: Stored) -> None:
    if stored.terminating:
        return
    world = store.world
    world.set_usable(stored, False)
    store.amend(stored, metadata={"deletionTimestamp": world.timestamp()})

    def empty() -> None:
        if store.has(stored):
            for each in store.contents(stored):
                delete(store, each)
            release(store, stored)

    if stored.kind is catalog.NAMESPACE:
        store.amend(stored, status={"phase": "Terminating"})
        world.after("kube.namespace_delete", empty)
    elif stored.kind is catalog.DEFINITION:
        conditions = stored.document["status"].get("conditions") or ()
        store.amend(stored, status={"conditions": [*conditions, condition("Terminating", True)]})
        world.after("kube.crd_delete", empty)
    elif stored.kind is catalog.POD:
        world.after("kube.pod_delete", empty)
    else:
        empty()


def release(store: Store, stored: Stored) -> None:
    """Let a deleted object go, unless a finalizer or its contents still hold it."""
    if not (store.has(stored) and stored.terminating):
        return
    if not stored.metadata.get("finalizers") and not store.contents(stored):
        store.remove(stored)
        for holder in store.holders(stored.kind, stored.key[0]):
            release(store, holder)
