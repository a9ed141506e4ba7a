"""`kubernetes_manifest`: a set of Kubernetes objects, each owned under a key of its own."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, replace
from typing import Any, ClassVar

from ...errors import InvalidInput
from ...sdk.bodies import at
from ...sdk.declaring import HasTerraformIds
from ...sdk.kind import Found, StepContext
from ...sdk.losses import Loss, deletion
from ...sdk.secrets import TakesSecrets
from ...sdk.steps import Broken, Readiness, Ready, Step, Waiting
from ...transport.calls import CallFailed
from . import secrets
from .api.server import Route
from .cluster_address import OnCluster, address_attributes, api_of, cluster_is_gone
from .documents import CRD, Document, documents_of, stage
from .drift import differences, digest_of
from .manifest_files import ManifestFiles
from .manifest_spec import ManifestSpec
from .objects import (
    ManifestMemo,
    ObjectId,
    apply_step,
    delete_step,
    uid_of,
)
from .readiness import has_condition, readiness

ManifestContext = StepContext[ManifestSpec]
_MOST_LISTED = 20
_AS_DECLARED = "(as declared)"


class Manifest(OnCluster[ManifestSpec], ManifestFiles, TakesSecrets, HasTerraformIds):
    """Kubernetes objects, by server-side apply. One that leaves the manifest is deleted."""

    name = "kubernetes_manifest"
    spec = ManifestSpec
    grouped = True
    outputs: ClassVar = {
        "id": "The uid of the first object applied.",
        "objects": "Each object's `api_version`, `kind`, `namespace`, `name` and `uid`.",
    }
    secret_attributes = frozenset({"manifest"})

    def takes_secret(self, attributes: Mapping[str, Any], path: tuple[Any, ...]) -> bool:
        match path:
            case ("manifest", field, str()) if field in secrets.VALUE_FIELDS:
                return secrets.is_secret(attributes["manifest"])
        return False

    def read(self, context: ManifestContext) -> Found | None:
        try:
            return _read(context)
        except CallFailed as failure:
            if context.action not in ("read", "delete"):
                raise
            if not context.objects or cluster_is_gone(context):
                return None  # each step looks again, and refuses an object that is not ours
            # Planned as work to do: "no changes" would claim what nobody has checked.
            why = f"compare the objects when the cluster's API answers; now {failure.answer}"
            return _found(
                context, [(ObjectId.from_key(k), uid) for k, uid in context.objects.items()], why
            )

    def check(self, context: ManifestContext, found: Found | None) -> None:
        if context.action == "delete":
            return
        for document in context.spec.objects:
            if secrets.is_secret(document.body):
                secrets.encoded_data(document.body)
        _refuse_to_drop_what_is_in_use(context)
        with suppress(CallFailed):
            if context.objects and not context.adopt:
                _refuse_foreign(context)

    def losses(self, context: ManifestContext) -> Iterable[Loss]:
        # By what is owned, not by what was last applied: an update that failed half-way may have
        # taken objects over. An object has only one of its two possible keys.
        documents = () if context.action == "delete" else context.spec.objects
        kept = {ObjectId.of(d, scoped).key(context) for d in documents for scoped in (True, False)}
        return [
            deletion(object_key, context.objects[object_key], text)
            for object_key, text in self.cascade_deletes(context).items()
            if object_key not in kept
        ]

    def cascade_deletes(self, context: ManifestContext) -> Mapping[str, str]:
        contents = {"Namespace": " and all that is in it", CRD: " and all objects of that kind"}
        identities = {object_key: ObjectId.from_key(object_key) for object_key in context.objects}
        return {k: f"{each}{contents.get(each.kind, '')}" for k, each in identities.items()}

    def apply(self, context: ManifestContext) -> Iterator[Step]:
        applied: list[tuple[Document, Route]] = []
        memo: ManifestMemo = context.memo
        routes = memo.setdefault("routes", {})
        crds = [document for document in context.spec.objects if document.is_crd]
        discovered: set[str] = set()
        for document in context.spec.objects:
            if (api_type := f"{document.kind} in {document.api_version}") not in discovered:
                discovered.add(api_type)
                yield _discovery(context, document, api_type, routes)
            applied.append((document, route := Route(*routes[api_type])))
            yield apply_step(context, document, route, context.spec.force_conflicts)
            if crds and document is crds[-1]:
                yield _wait(context, "the CRDs", [entry for entry in applied if entry[0].is_crd])
        # Only now: a workload may need a later document in order to start.
        yield _wait(context, "the objects", applied)
        keep = {ObjectId.of(document, route.namespaced).key(context) for document, route in applied}
        yield from _deletions(context, keep)

    def delete(self, context: ManifestContext) -> Iterator[Step]:
        return _deletions(context, keep=set())

    def shown(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        shown = secrets.masked({n: v for n, v in attributes.items() if n != "documents"})
        if isinstance(bodies := attributes.get("documents"), list):
            # Files can hold megabytes. A digest each shows what comes, goes and changes.
            documents = documents_of(bodies, default_namespace="")
            shown["documents"] = {str(ObjectId.of(d, True)): d.digest[:8] for d in documents}
        return shown

    def terraform_ids(self, outputs: Mapping[str, Any]) -> Mapping[str, str]:
        ids = {}
        for each in outputs["objects"]:
            namespace = f"namespace={each['namespace']}," if each["namespace"] else ""
            ids[f"{each['kind'].lower()} {each['namespace']} {each['name']}"] = (
                f"apiVersion={each['api_version']},kind={each['kind']},"
                f"{namespace}name={each['name']}"
            )
        return ids


def _live(context: ManifestContext) -> Iterator[tuple[Document, ObjectId, Any | None]]:
    api = api_of(context)
    for document in context.spec.objects:
        route = api.any_route(document.api_version, document.kind)
        identity = ObjectId.of(document, route is None or route.namespaced)
        yield document, identity, route and api.find(route.path(identity.namespace, identity.name))


def _read(context: ManifestContext) -> Found | None:
    present: list[tuple[ObjectId, str]] = []
    work: list[str] = []
    unlike: dict[str, tuple[str | None, str]] = {}  # never a value, which may be secret
    extra = set(context.objects)
    for document, identity, live in _live(context):
        extra.discard(identity.key(context))
        if live is None or at(live, "metadata", "deletionTimestamp"):
            work.append(f"create {identity}")
            unlike[str(identity)] = (None, _AS_DECLARED)
            continue
        present.append((identity, uid_of(live)))
        if context.objects.get(identity.key(context)) not in (uid_of(live), ""):
            work.append(f"take over {identity}")
            continue
        # A secret that this worker lacks stops an apply, in `check`, but never a destroy.
        with suppress(InvalidInput):
            if fields := differences(document.wanted(bool(identity.namespace)), live):
                work.append(f"update {identity} ({_few(fields, ', ')})")
                # A Secret also differs when a worker's environment has a new value for it.
                for path in () if secrets.is_secret(document.body) else fields:
                    unlike[f"{identity}: {path}"] = ("(changed)", _AS_DECLARED)
    if not (present or context.objects):
        return None
    declared = {(document.group, document.kind, document.name) for document in context.spec.objects}
    for identity in map(ObjectId.from_key, sorted(extra)):
        # With its CRD gone, an object's key cannot be worked out, since its scope is unknown.
        if identity.namespace or (identity.group, identity.kind, identity.name) not in declared:
            work.append(f"delete {identity}")
    return replace(_found(context, present, _few(work, "; ")), unlike_parts=unlike)


def _found(context: ManifestContext, present: list[tuple[ObjectId, str]], unfinished: str) -> Found:
    versions = _api_versions(context)
    objects = [
        {
            "api_version": versions.get((identity.group, identity.kind)),
            "kind": identity.kind,
            "namespace": identity.namespace,
            "name": identity.name,
            "uid": uid,
        }
        for identity, uid in present
    ]
    identity, uid = present[0] if present else ("", "")
    return Found(
        f"{uid} ({identity})",
        # The documents are left out, so that they are compared with the last applied ones.
        address_attributes(context),
        {"id": uid, "objects": objects},
        members={each.key(context): its_uid for each, its_uid in present},
        unfinished=unfinished,
    )


def _refuse_foreign(context: ManifestContext) -> None:
    for _, identity, live in _live(context):
        there = live is not None and not at(live, "metadata", "deletionTimestamp")
        known = context.objects.get(identity.key(context))
        # An unrecorded object with our digest may come from a write whose answer was lost. Its
        # step decides that.
        if there and known not in (uid_of(live), "") and (known or not digest_of(live)):
            raise InvalidInput(
                f"{identity} already exists, and this resource did not create it. "
                "Leave it out, or take it over with `adopt: true`; then apply again."
            )


def _dropped(context: ManifestContext) -> list[Document]:
    def identity(document: Document) -> ObjectId:
        return ObjectId.of(document, not document.is_crd and document.kind != "Namespace")

    kept = set(map(identity, context.spec.objects))
    earlier = context.previous.objects if context.previous else []
    return [document for document in earlier if identity(document) not in kept]


def _refuse_to_drop_what_is_in_use(context: ManifestContext) -> None:
    for dropped in _dropped(context):
        spec = dropped.body.get("spec")
        defines = (at(spec, "group"), at(spec, "names", "kind")) if dropped.is_crd else None
        for document in context.spec.objects:
            inside = dropped.kind == "Namespace" and document.namespace == dropped.name
            if inside or (document.group, document.kind) == defines:
                raise InvalidInput(
                    f"{dropped.kind} {dropped.name} has left the manifest, and deleting it would "
                    f"take {document.kind} {document.name} along. Put it back, or remove both."
                )


def _discovery(
    context: ManifestContext, document: Document, api_type: str, routes: dict[str, list[Any]]
) -> Step:
    def progress() -> Readiness:
        if route := api_of(context).route(document.api_version, document.kind):
            routes[api_type] = list(astuple(route))
            return Ready()
        if "." not in document.group:  # no CRD can have such a group
            other = api_of(context).any_route(document.api_version, document.kind)
            fix = f"Use {other.api_version}" if other else "Correct the kind or the apiVersion"
            return Broken(f"the cluster serves no {api_type}. {fix}")
        return Waiting(f"the cluster to serve {api_type}; is its CRD installed?")

    return Step(
        name=f"look up {api_type}", progress=progress, typical_seconds=10, timeout_seconds=10 * 60
    )


def _wait(context: ManifestContext, what: str, objects: list[tuple[Document, Route]]) -> Step:
    def verdicts(document: Document, live: Any) -> list[Readiness]:
        if live is None:
            # A Job may delete itself when it ends.
            fleeting = at(document.body, "spec", "ttlSecondsAfterFinished") is not None
            return [] if fleeting else [Waiting("it is no longer there")]
        if document.is_crd:
            return [readiness(live)]
        named = [wanted for wanted in context.spec.wait_for if wanted.covers(document)]
        return [has_condition(live, w.condition, w.status) for w in named] or [readiness(live)]

    def progress() -> Readiness:
        memo: ManifestMemo = context.memo
        # Those seen ready are not read again, so that a long wait stays cheap.
        ready = memo.setdefault("ready", [])
        waiting: list[str] = []
        for document, route in objects:
            identity = ObjectId.of(document, route.namespaced)
            named = any(wanted.covers(document) for wanted in context.spec.wait_for)
            if str(identity) in ready or not (context.spec.wait or named or document.is_crd):
                continue
            live = api_of(context).find(route.path(identity.namespace, identity.name))
            unmet = [v for v in verdicts(document, live) if not isinstance(v, Ready)]
            if broken := next((v for v in unmet if isinstance(v, Broken)), None):
                return Broken(f"{identity} failed: {broken.text}. Correct it, then apply again")
            if unmet:
                waiting.append(f"{identity}: {unmet[0].text}")
            else:
                ready.append(str(identity))
        if waiting:
            return Waiting(f"{len(objects) - len(waiting)} of {len(objects)} ready; {waiting[0]}")
        return Ready(f"{len(objects)} of {len(objects)} objects applied")

    return Step(
        name=f"wait for {what}", progress=progress, typical_seconds=30, timeout_seconds=20 * 60
    )


def _deletions(context: ManifestContext, keep: set[str]) -> Iterator[Step]:
    documents = (context.previous or context.spec).objects
    positions = {(d.group, d.kind, d.name): index for index, d in enumerate(documents)}

    def order(object_key: str) -> tuple[int, int, str]:
        group, kind, _, name = astuple(ObjectId.from_key(object_key))
        return stage(group, kind), positions.get((group, kind, name), len(positions)), object_key

    # Kept in the memo, because `context.objects` shrinks as the steps are done.
    doomed = sorted(context.objects.keys() - keep, key=order, reverse=True)
    versions = _api_versions(context)
    memo: ManifestMemo = context.memo
    for object_key, uid in memo.setdefault("doomed", [[k, context.objects[k]] for k in doomed]):
        identity = ObjectId.from_key(object_key)
        yield delete_step(context, object_key, uid, versions.get((identity.group, identity.kind)))


def _api_versions(context: ManifestContext) -> dict[tuple[str, str], str]:
    documents = [*(context.previous.objects if context.previous else ()), *context.spec.objects]
    return {(document.group, document.kind): document.api_version for document in documents}


def _few(texts: list[str], separator: str) -> str:
    more = len(texts) - _MOST_LISTED
    return separator.join(texts[:_MOST_LISTED] + ([f"and {more} more"] if more > 0 else []))
