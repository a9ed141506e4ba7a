"""The steps that apply and delete one Kubernetes object."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import Any, Self, TypedDict

from ...sdk.bodies import at
from ...sdk.kind import StepContext, key_parts
from ...sdk.steps import Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ...transport.calls import Answer, CallFailed, Outcome
from .api.server import Route, causes, condition, look_again_if_stale
from .cluster_address import api_of, cluster_is_gone, key_in_cluster
from .documents import CRD, Document
from .drift import differences, digest_of

# How often a refused apply is tried. The engine waits longer between each try and the next.
TRIES_WHILE_FORBIDDEN = 14  # about two minutes
TRIES_AFTER_A_CRD_CHANGE = 5  # a few seconds
_TYPO = "failed to create typed patch object"


class ManifestMemo(TypedDict, total=False):
    routes: dict[str, list[Any]]  # by "KIND in API_VERSION": the fields of its `Route`
    crd_changed: bool  # this operation has applied a CRD
    tries: dict[str, int]  # by object key: how often its apply has been refused
    ready: list[str]  # the objects that have been seen ready
    doomed: list[list[str]]  # the key and uid of each object to delete, in order


@dataclass(frozen=True)
class ObjectId:
    """Names an object in a cluster. It has no version, as every version serves the same object."""

    group: str
    kind: str
    namespace: str  # "" for a cluster-wide object
    name: str

    @classmethod
    def of(cls, document: Document, namespaced: bool) -> Self:
        namespace = document.namespace if namespaced else ""
        return cls(document.group, document.kind, namespace, document.name)

    @classmethod
    def from_key(cls, object_key: str) -> Self:
        return cls(*key_parts(object_key)[-4:])

    def key(self, context: StepContext[Any]) -> str:
        return key_in_cluster(context, *astuple(self))

    def __str__(self) -> str:
        # Two API groups may share a kind's name, as cert-manager and Knative share Certificate.
        custom = "." in self.group and not self.group.endswith(".k8s.io")
        kind = f"{self.kind}.{self.group}" if custom else self.kind
        return f"{kind} {self.namespace}/{self.name}" if self.namespace else f"{kind} {self.name}"


def uid_of(live: Any) -> str:
    return at(live, "metadata", "uid") or ""


def apply_step(context: StepContext[Any], document: Document, route: Route, force: bool) -> Step:
    memo: ManifestMemo = context.memo
    api, identity = api_of(context), ObjectId.of(document, route.namespaced)
    object_key, path = identity.key(context), route.path(identity.namespace, identity.name)

    def look(sent: Sent | None) -> Look:
        live, wanted = api.find(path), document.wanted(route.namespaced)
        if at(live, "metadata", "deletionTimestamp"):
            # The server would accept the apply, and then delete the object all the same.
            return Waiting(f"an earlier {identity} to finish deleting{_held_by(live)}")
        if live is not None:
            uid = uid_of(live)
            ours = context.objects.get(object_key) in (uid, "") or (sent and digest_of(live))
            if not (ours or context.adopt):
                return Seen(uid, mismatch="something else made it meanwhile" if sent else "")
            # A value that a webhook rewrites never reads back as sent, so do not send it again.
            taken = sent and sent.accepted and digest_of(live) == document.digest
            if taken or not differences(wanted, live):
                return Seen(uid)
        if document.is_crd:
            memo["crd_changed"] = True
        return Send(api.apply(path, wanted, force))

    def retry_up_to(most: int) -> Outcome:
        tries = memo.setdefault("tries", {})
        tries[object_key] = tries.get(object_key, 0) + 1
        if tries[object_key] < most:
            return Outcome.NOT_TAKEN
        del tries[object_key]  # so that a resumed run gets all its tries again
        return Outcome.REFUSED

    def classify(answer: Answer) -> Outcome | None:
        if answer.status == 500 and _TYPO in answer.message:
            # For a moment after a CRD changes, objects are still checked against its old schema.
            return retry_up_to(TRIES_AFTER_A_CRD_CHANGE if "crd_changed" in memo else 1)
        if _webhook_is_down(answer):
            return Outcome.NOT_TAKEN
        if answer.status == 403 and "denied the request" not in answer.message:
            # Permissions in a new cluster, and a new namespace's ServiceAccount, arrive late.
            return retry_up_to(TRIES_WHILE_FORBIDDEN)
        if answer.status == 409 and not _conflicts(answer) and "conflict" not in answer.message:
            return Outcome.NOT_TAKEN
        return None

    return Step(
        name=f"apply {identity}",
        key=object_key,
        look=look,
        effect=Effect.CREATE,
        within=tuple(container.key(context) for container in _containers(identity, route)),
        idempotent=True,
        id_from=uid_of,
        classify=classify,
        advise=_advice,
        typical_seconds=10,
        timeout_seconds=15 * 60,
    )


def _containers(identity: ObjectId, route: Route) -> Iterator[ObjectId]:
    """The Namespace and the CRD whose deletion would take the object along."""
    if identity.namespace:
        yield ObjectId("", "Namespace", "", identity.namespace)
    if "." in identity.group:
        yield ObjectId("apiextensions.k8s.io", CRD, "", f"{route.plural}.{identity.group}")


def delete_step(
    context: StepContext[Any], object_key: str, uid: str, last_version: str | None
) -> Step:
    api, identity = api_of(context), ObjectId.from_key(object_key)
    api_version = last_version or f"{identity.group}/v1".removeprefix("/")

    def ours() -> tuple[str, Any] | None:
        """The object's path and body. One that has since taken its name is not ours to delete."""
        try:
            if not (route := api.any_route(api_version, identity.kind)):
                return None  # its CRD has gone, and taken it along
            live = api.find(path := route.path(identity.namespace, identity.name))
        except CallFailed:
            if cluster_is_gone(context):
                return None
            raise
        return (path, live) if live is not None and uid in ("", uid_of(live)) else None

    def look(sent: Sent | None) -> Look:
        if not (found := ours()) or at(found[1], "metadata", "deletionTimestamp"):
            return Seen()
        options = {
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": {"uid": uid_of(found[1])},
            "propagationPolicy": "Background",  # the default would orphan a Job's pods
        }
        return Send(api.call("DELETE", found[0], options))

    def progress() -> Readiness:
        found = ours()
        return Waiting(f"{identity} to finish deleting{_held_by(found[1])}") if found else Ready()

    def classify(answer: Answer) -> Outcome | None:
        return Outcome.NOT_TAKEN if _webhook_is_down(answer) else look_again_if_stale(answer)

    return Step(
        name=f"delete {identity}",
        key=object_key,
        look=look,
        progress=progress,
        effect=Effect.DELETE,
        idempotent=True,
        classify=classify,
        typical_seconds=20,
        timeout_seconds=20 * 60,
    )


def _held_by(live: Any) -> str:
    finalizers = at(live, "metadata", "finalizers") or []
    reasons = [f"held by finalizer {', '.join(finalizers)}"] if finalizers else []
    for name in ("NamespaceContentRemaining", "NamespaceFinalizersRemaining"):
        if condition(live, name).get("status") == "True":
            reasons.append(str(condition(live, name).get("message")))
    return f" ({'; '.join(reasons)})" if reasons else ""


def _webhook_is_down(answer: Answer) -> bool:
    return answer.status == 500 and "failed calling webhook" in answer.message


def _conflicts(answer: Answer) -> list[Any]:
    return [cause for cause in causes(answer) if at(cause, "reason") == "FieldManagerConflict"]


def _advice(answer: Answer) -> str:
    if answer.status == 409:
        # The message is cut to one line, so a long list of conflicts may have lost its owners.
        owners = sorted({str(at(cause, "message")) for cause in _conflicts(answer)})
        return (
            f"Another manager owns those fields ({'; '.join(owners) or 'see above'}). Leave them "
            "out of the manifest, or take them with `force_conflicts: true`."
        )
    if _TYPO in answer.message:
        return "Correct that field's name or type in the manifest."
    if at(answer.body, "details", "kind") == "namespaces" and answer.status == 404:
        return "Add the Namespace to the manifest, or `depends_on` the resource that makes it."
    if "immutable" in answer.message:
        return "That field cannot change in place: rename the object, or apply with --replace."
    return "Correct the manifest." if answer.status in (400, 422) else ""
