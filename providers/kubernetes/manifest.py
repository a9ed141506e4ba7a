"""`kubernetes_manifest`: a set of Kubernetes objects, each owned under a key of its own."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from ...errors import InvalidInput
from ...sdk.bodies import at
from ...sdk.declaring import HasTerraformIds
from ...sdk.kind import Found, Place
from ...sdk.losses import Loss, deletion
from ...sdk.secrets import TakesSecrets
from ...sdk.steps import Step
from ...transport.calls import CallFailed
from . import secrets
from .cluster_address import OnCluster, address_attributes, cluster_is_gone, key_at
from .documents import documents_of, flattened
from .drift import EDITED
from .manifest_files import ManifestFiles
from .manifest_spec import ManifestSpec
from .objects import once, planning, waves
from .objects.contents import CONTENTS, warn_of_contents
from .objects.declared import Declared
from .objects.deleting import api_versions
from .objects.identity import ObjectId, few
from .objects.memo import ManifestContext
from .objects.rehearsal import Rehearsal
from .printed import why_left_out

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
        doomed = _doomed(context)
        if context.action != "delete":
            for document in context.spec.objects:
                if secrets.is_secret(document.body):
                    secrets.encoded_data(document.body)
            planning.refuse_to_drop_what_is_in_use(context, doomed)
            planning.warn_of_files(context)
            with suppress(CallFailed):
                planning.check_with_cluster(context)
        warn_of_contents(context, doomed)

    def losses(self, context: ManifestContext) -> Iterable[Loss]:
        texts = self.cascade_deletes(context)
        losses = [deletion(key, context.objects[key], texts[key]) for key in _doomed(context)]
        if context.objects and context.action not in ("read", "delete"):
            with suppress(CallFailed):  # the step asks, if it finds one to be made again
                changes = planning.changes_among(planning.survey(context))
                losses += [loss for each in changes if each.remakes for loss in each.losses]
        return losses

    def cascade_deletes(self, context: ManifestContext) -> Mapping[str, str]:
        identities = {object_key: ObjectId.from_key(object_key) for object_key in context.objects}
        return {k: f"{each}{CONTENTS.get(each.kind, '')}" for k, each in identities.items()}

    def declared_objects(self, place: Place, attributes: Mapping[str, Any]) -> Collection[str]:
        keys: set[str] = set()
        for body in flattened([attributes.get("manifest"), *(attributes.get("documents") or ())]):
            version, kind = at(body, "apiVersion"), at(body, "kind")
            name, namespace = at(body, "metadata", "name"), at(body, "metadata", "namespace")
            if all(isinstance(each, str) for each in (version, kind, name)):
                scopes = ("", namespace or attributes.get("namespace", "default"))
                for scope in () if why_left_out(body) else scopes:
                    keys.add(key_at(place, version.rpartition("/")[0], kind, str(scope), name))
        return keys

    def describe_object(self, object_key: str) -> str:
        return str(ObjectId.from_key(object_key))

    def apply(self, context: ManifestContext) -> Iterator[Step]:
        return waves.apply_steps(context)

    def delete(self, context: ManifestContext) -> Iterator[Step]:
        return waves.delete_steps(context, keep=set())

    def shown(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        shown = secrets.masked({n: v for n, v in attributes.items() if n != "documents"})
        if isinstance(bodies := attributes.get("documents"), list):
            # Files can hold megabytes. A digest each shows what comes, goes and changes.
            documents = [d for d in documents_of(bodies, default_namespace="") if not d.left_out]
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


def _doomed(context: ManifestContext) -> list[str]:
    """By what is owned, not by what was last applied: an update that failed half-way may have
    taken objects over. An object has only one of its two possible keys."""
    documents = context.spec.objects if context.objects and context.action != "delete" else ()
    kept = {ObjectId.of(d, scoped).key(context) for d in documents for scoped in (True, False)}
    return [object_key for object_key in context.objects if object_key not in kept]


def _read(context: ManifestContext) -> Found | None:
    objects = planning.survey(context)
    present: list[tuple[ObjectId, str]] = []
    work: list[str] = []
    unlike: dict[str, tuple[str | None, str]] = {}  # never a value, which may be secret
    rehearsals: dict[str, Rehearsal] = {}
    # A secret that this worker lacks stops an apply, in `check`, but never a destroy.
    with suppress(InvalidInput):
        if context.action == "read":
            rehearsals = {each.of.key: each for each in planning.changes_among(objects)}
    for each in objects:
        if once.has_run_and_gone(each) or not once.is_due(each):
            if each.key in context.objects:
                present.append((each.identity, context.objects[each.key]))
        elif not each.exists:
            work.append(f"create {each.identity}")
            unlike[str(each.identity)] = (None, _AS_DECLARED)
        else:
            present.append((each.identity, each.uid))
            if not each.is_ours:
                work.append(f"take over {each.identity}")
            elif context.action == "read" and (fields := _differences(each)):
                work.append(_change(each, rehearsals.get(each.key)))
                # A Secret also differs when a worker's environment has a new value for it.
                for path in () if secrets.is_secret(each.document.body) else fields:
                    unlike[f"{each.identity}: {path}"] = ("(changed)", _AS_DECLARED)
    if not (present or context.objects or context.previous or context.operation_id):
        return None
    work += [f"delete {ObjectId.from_key(object_key)}" for object_key in _doomed(context)]
    return replace(_found(context, present, few(work, "; ")), unlike_parts=unlike)


def _differences(each: Declared) -> list[str]:
    with suppress(InvalidInput):
        return each.differences
    return []


def _change(each: Declared, rehearsal: Rehearsal | None) -> str:
    if rehearsal and rehearsal.remakes:
        return f"replace {each.identity} ({few(rehearsal.immutable)})"
    told = rehearsal.changes if rehearsal and each.differences == [EDITED] else []
    return f"update {each.identity} ({few(told or each.differences)})"


def _found(context: ManifestContext, present: list[tuple[ObjectId, str]], unfinished: str) -> Found:
    versions = api_versions(context)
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
