"""`kubernetes_manifest`: a set of Kubernetes objects, each owned under a key of its own."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Any, ClassVar

from ...errors import InvalidInput
from ...sdk.kind import Found, Job, Kind, OneOf, Place, key
from ...sdk.losses import Loss, deletion
from ...sdk.steps import Broken, Progress, Ready, Step, Waiting
from ...transport.calls import CallFailed
from ..ibm.iks.reads.clusters import require_cluster
from . import secrets
from .api import Route, at
from .documents import CRD, Document, documents_of, stage
from .drift import differences, digest_of
from .manifest_spec import ManifestSpec
from .objects import Identity, api_of, apply_step, cluster_is_gone, delete_step, uid_of
from .readiness import has_condition, readiness

if TYPE_CHECKING:
    from ...transport.session import Cloud

ManifestJob = Job[ManifestSpec]
_MOST_LISTED = 20
_AS_DECLARED = "(as declared)"


class Manifest(Kind[ManifestSpec]):
    """Kubernetes objects, by server-side apply. One that leaves the manifest is deleted."""

    name = "kubernetes_manifest"
    spec = ManifestSpec
    grouped = True
    outputs: ClassVar = {
        "id": "The uid of the first object applied.",
        "objects": "Each object's `api_version`, `kind`, `namespace`, `name` and `uid`.",
    }

    def locate(self, cloud: "Cloud", spec: ManifestSpec, resource_group_id: str | None) -> Place:
        cluster = require_cluster(cloud, spec.cluster)
        return Place(
            key=key(cluster.region, "manifests", cluster.id),
            facts=cluster.facts(),
            within=cluster.within,
            run_locks=cluster.locks(),
        )

    def read(self, job: ManifestJob) -> Found | None:
        try:
            return _read(job)
        except CallFailed as failure:
            if job.action not in ("read", "delete"):
                raise
            if not job.objects or cluster_is_gone(job):
                return None  # each step looks again, and refuses an object that is not ours
            # Planned as work to do: "no changes" would claim what nobody has checked.
            why = f"compare the objects when the cluster's API answers; now {failure.answer}"
            return _found(job, [(Identity.from_key(k), uid) for k, uid in job.objects.items()], why)

    def check(self, job: ManifestJob, found: Found | None) -> None:
        if job.action == "delete":
            return
        for document in job.spec.objects:
            if secrets.is_secret(document.body):
                secrets.encoded_data(document.body)
        _refuse_to_drop_what_is_in_use(job)
        with suppress(CallFailed):
            if job.objects and not job.adopt:
                _refuse_foreign(job)

    def losses(self, job: ManifestJob) -> Iterable[Loss]:
        # By what is owned, not by what was last applied: an update that failed half-way may have
        # taken objects over. An object has only one of its two possible keys.
        documents = () if job.action == "delete" else job.spec.objects
        kept = {Identity.of(d, scoped).key(job) for d in documents for scoped in (True, False)}
        return [
            deletion(object_key, job.objects[object_key], text)
            for object_key, text in self.takes(job).items()
            if object_key not in kept
        ]

    def takes(self, job: ManifestJob) -> Mapping[str, str]:
        contents = {"Namespace": " and all that is in it", CRD: " and all objects of that kind"}
        identities = {object_key: Identity.from_key(object_key) for object_key in job.objects}
        return {k: f"{each}{contents.get(each.kind, '')}" for k, each in identities.items()}

    def apply(self, job: ManifestJob) -> Iterator[Step]:
        applied: list[tuple[Document, Route]] = []
        routes: dict[str, list[Any]] = job.memo.setdefault("routes", {})
        crds = [document for document in job.spec.objects if document.is_crd]
        discovered: set[str] = set()
        for document in job.spec.objects:
            if (api_type := f"{document.kind} in {document.api_version}") not in discovered:
                discovered.add(api_type)
                yield _discovery(job, document, api_type, routes)
            applied.append((document, route := Route(*routes[api_type])))
            yield apply_step(job, document, route, job.spec.force_conflicts)
            if crds and document is crds[-1]:
                yield _wait(job, "the CRDs", [entry for entry in applied if entry[0].is_crd])
        # Only now: a workload may need a later document in order to start.
        yield _wait(job, "the objects", applied)
        keep = {Identity.of(document, route.namespaced).key(job) for document, route in applied}
        yield from _deletions(job, keep)

    def delete(self, job: ManifestJob) -> Iterator[Step]:
        return _deletions(job, keep=set())

    def shown(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        shown = secrets.masked({n: v for n, v in attributes.items() if n != "documents"})
        if isinstance(bodies := attributes.get("documents"), list):
            # Files can hold megabytes. A digest each shows what comes, goes and changes.
            documents = documents_of(bodies, default_namespace="")
            shown["documents"] = {str(Identity.of(d, True)): d.digest[:8] for d in documents}
        return shown

    def holds_secret(self, attributes: Mapping[str, Any]) -> bool:
        return secrets.holds_values(list(attributes.values()))

    def terraform_ids(self, outputs: Mapping[str, Any]) -> Mapping[str, str]:
        ids = {}
        for each in outputs["objects"]:
            namespace = f"namespace={each['namespace']}," if each["namespace"] else ""
            ids[f"{each['kind'].lower()} {each['namespace']} {each['name']}"] = (
                f"apiVersion={each['api_version']},kind={each['kind']},"
                f"{namespace}name={each['name']}"
            )
        return ids


def _live(job: ManifestJob) -> Iterator[tuple[Document, Identity, Any | None]]:
    api = api_of(job)
    for document in job.spec.objects:
        route = api.any_route(document.api_version, document.kind)
        identity = Identity.of(document, route is None or route.namespaced)
        yield document, identity, route and api.find(route.path(identity.namespace, identity.name))


def _read(job: ManifestJob) -> Found | None:
    present: list[tuple[Identity, str]] = []
    work: list[str] = []
    unlike: dict[str, tuple[str | None, str]] = {}  # never a value, which may be secret
    extra = set(job.objects)
    for document, identity, live in _live(job):
        extra.discard(identity.key(job))
        if live is None or at(live, "metadata", "deletionTimestamp"):
            work.append(f"create {identity}")
            unlike[str(identity)] = (None, _AS_DECLARED)
            continue
        present.append((identity, uid_of(live)))
        if job.objects.get(identity.key(job)) not in (uid_of(live), ""):
            work.append(f"take over {identity}")
            continue
        # A secret that this worker lacks stops an apply, in `check`, but never a destroy.
        with suppress(InvalidInput):
            if fields := differences(document.wanted(bool(identity.namespace)), live):
                work.append(f"update {identity} ({_few(fields, ', ')})")
                # A Secret also differs when a worker's environment has a new value for it.
                for path in () if secrets.is_secret(document.body) else fields:
                    unlike[f"{identity}: {path}"] = ("(changed)", _AS_DECLARED)
    if not (present or job.objects):
        return None
    declared = {(document.group, document.kind, document.name) for document in job.spec.objects}
    for identity in map(Identity.from_key, sorted(extra)):
        # With its CRD gone, an object's key cannot be worked out, since its scope is unknown.
        if identity.namespace or (identity.group, identity.kind, identity.name) not in declared:
            work.append(f"delete {identity}")
    return replace(_found(job, present, _few(work, "; ")), unlike_parts=unlike)


def _found(job: ManifestJob, present: list[tuple[Identity, str]], unfinished: str) -> Found:
    facts, versions = job.place.facts, _api_versions(job)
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
        {"cluster": OneOf(facts["cluster_id"], facts["cluster_name"])},
        {"id": uid, "objects": objects},
        unfinished=unfinished,
    )


def _refuse_foreign(job: ManifestJob) -> None:
    for _, identity, live in _live(job):
        there = live is not None and not at(live, "metadata", "deletionTimestamp")
        known = job.objects.get(identity.key(job))
        # One of our making that is not on record may be a lost write's; its step can tell.
        if there and known not in (uid_of(live), "") and (known or not digest_of(live)):
            raise InvalidInput(
                f"{identity} already exists, and this resource did not create it. "
                "Leave it out, or take it over with `adopt: true`; then apply again."
            )


def _dropped(job: ManifestJob) -> list[Document]:
    def identity(document: Document) -> Identity:
        return Identity.of(document, not document.is_crd and document.kind != "Namespace")

    kept = set(map(identity, job.spec.objects))
    return [d for d in job.previous.objects if identity(d) not in kept] if job.previous else []


def _refuse_to_drop_what_is_in_use(job: ManifestJob) -> None:
    for dropped in _dropped(job):
        spec = dropped.body.get("spec")
        defines = (at(spec, "group"), at(spec, "names", "kind")) if dropped.is_crd else None
        for document in job.spec.objects:
            inside = dropped.kind == "Namespace" and document.namespace == dropped.name
            if inside or (document.group, document.kind) == defines:
                raise InvalidInput(
                    f"{dropped.kind} {dropped.name} has left the manifest, and deleting it would "
                    f"take {document.kind} {document.name} along. Put it back, or remove both."
                )


def _discovery(
    job: ManifestJob, document: Document, api_type: str, routes: dict[str, list[Any]]
) -> Step:
    def progress() -> Progress:
        if route := api_of(job).route(document.api_version, document.kind):
            routes[api_type] = list(astuple(route))
            return Ready()
        if "." not in document.group:  # no CRD can have such a group
            other = api_of(job).any_route(document.api_version, document.kind)
            fix = f"Use {other.api_version}" if other else "Correct the kind or the apiVersion"
            return Broken(f"the cluster serves no {api_type}. {fix}")
        return Waiting(f"the cluster to serve {api_type}; is its CRD installed?")

    return Step(
        name=f"look up {api_type}", progress=progress, typical_seconds=10, timeout_seconds=10 * 60
    )


def _wait(job: ManifestJob, what: str, objects: list[tuple[Document, Route]]) -> Step:
    def verdicts(document: Document, live: Any) -> list[Progress]:
        if live is None:
            # A Job may delete itself when it ends.
            fleeting = at(document.body, "spec", "ttlSecondsAfterFinished") is not None
            return [] if fleeting else [Waiting("it is no longer there")]
        if document.is_crd:
            return [readiness(live)]
        named = [wanted for wanted in job.spec.wait_for if wanted.covers(document)]
        return [has_condition(live, w.condition, w.status) for w in named] or [readiness(live)]

    def progress() -> Progress:
        # Those seen ready are not read again, so that a long wait stays cheap.
        ready: list[str] = job.memo.setdefault("ready", [])
        waiting: list[str] = []
        for document, route in objects:
            identity = Identity.of(document, route.namespaced)
            named = any(wanted.covers(document) for wanted in job.spec.wait_for)
            if str(identity) in ready or not (job.spec.wait or named or document.is_crd):
                continue
            live = api_of(job).find(route.path(identity.namespace, identity.name))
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


def _deletions(job: ManifestJob, keep: set[str]) -> Iterator[Step]:
    documents = (job.previous or job.spec).objects
    positions = {(d.group, d.kind, d.name): index for index, d in enumerate(documents)}

    def order(object_key: str) -> tuple[int, int, str]:
        group, kind, _, name = astuple(Identity.from_key(object_key))
        return stage(group, kind), positions.get((group, kind, name), len(positions)), object_key

    # Kept in the memo, because `job.objects` shrinks as the steps are done.
    doomed = sorted(job.objects.keys() - keep, key=order, reverse=True)
    versions = _api_versions(job)
    for object_key, uid in job.memo.setdefault("doomed", [[k, job.objects[k]] for k in doomed]):
        identity = Identity.from_key(object_key)
        yield delete_step(job, object_key, uid, versions.get((identity.group, identity.kind)))


def _api_versions(job: ManifestJob) -> dict[tuple[str, str], str]:
    documents = [*(job.previous.objects if job.previous else ()), *job.spec.objects]
    return {(document.group, document.kind): document.api_version for document in documents}


def _few(texts: list[str], separator: str) -> str:
    more = len(texts) - _MOST_LISTED
    return separator.join(texts[:_MOST_LISTED] + ([f"and {more} more"] if more > 0 else []))
