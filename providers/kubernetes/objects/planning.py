"""What a plan refuses, warns of and loses, for a manifest that is to be applied."""

from collections import Counter
from collections.abc import Iterator

from ....errors import InvalidInput
from ....sdk.bodies import at
from ....transport.calls import Outcome
from ..cluster_address import api_of
from ..documents import Document
from ..drift import digest_of
from . import answers, once
from .declared import Declared, declared
from .discovery import any_routes, is_built_in, serves, why_not_served
from .identity import ObjectId, few
from .managers import left_by_tools
from .memo import ManifestContext
from .rehearsal import Rehearsal, rehearse
from .waiting import conditions_for

# Each change is tried. Trying each new object too would double the time of a first apply.
NEW_TRIED_PER_KIND = 10
# Polls can be a minute apart.
_SHORTEST_LIFETIME_SECONDS = 120


def survey(context: ManifestContext) -> list[Declared]:
    return declared(context, context.spec.objects, any_routes(api_of(context)))


def changes_among(objects: list[Declared]) -> list[Rehearsal]:
    """Raises InvalidInput if one names a secret that this worker lacks."""
    ours = (each for each in objects if each.exists and (each.is_ours or each.context.adopt))
    return rehearse([each for each in ours if once.is_due(each) and each.differences])


def refuse_to_drop_what_is_in_use(context: ManifestContext, doomed: list[str]) -> None:
    going = set(doomed)
    for dropped in context.previous.objects if context.previous else []:
        if ObjectId.of(dropped, False).key(context) not in going:
            continue
        spec = dropped.body.get("spec")
        defines = (at(spec, "group"), at(spec, "names", "kind")) if dropped.is_crd else None
        for document in context.spec.objects if defines or dropped.kind == "Namespace" else ():
            inside = dropped.kind == "Namespace" and document.namespace == dropped.name
            if inside or (document.group, document.kind) == defines:
                raise InvalidInput(
                    f"{dropped.kind} {dropped.name} has left the manifest, and deleting it would "
                    f"take {document.kind} {document.name} along. Put it back, or remove both."
                )


def warn_of_files(context: ManifestContext) -> None:
    spec = context.spec
    for text, path in zip(spec.ignored_fields, spec.ignored, strict=True):
        if not any(path.is_in(document.body) for document in spec.objects):
            context.warn(f"no object declares {text}, which `ignore_changes` names.")
    for job in (document for document in spec.objects if document.is_job):
        seconds = once.lifetime(job.body)
        brief = isinstance(seconds, int) and seconds < _SHORTEST_LIFETIME_SECONDS
        if brief and conditions_for(spec, job):
            context.warn(
                f"Job {job.name} deletes itself {seconds} s after its end. If it is not seen in "
                "that time, the run fails. Give it a ttlSecondsAfterFinished of 300 or more."
            )


def check_with_cluster(context: ManifestContext) -> None:
    objects = survey(context)
    for document in {each.api_type: each for each in context.spec.objects}.values():
        _check_served(context, document)
    for each in objects if context.objects and not context.adopt else ():
        _refuse_foreign(each)
    for each in objects:
        if each.exists and not each.is_ours and (left := left_by_tools(each.live, each.wanted)):
            context.warn(f"{each.identity} keeps {few(left, most=5)}, which its document lacks.")
    for rehearsal in [*changes_among(objects), *rehearse(list(_some_new(objects)))]:
        _report(rehearsal)


def _check_served(context: ManifestContext, document: Document) -> None:
    if not (why := why_not_served(api_of(context), document)):
        return
    if is_built_in(document.group):
        raise InvalidInput(f"{document.kind} {document.name}: {why}.")
    # Another resource may update its CRD first.
    if not any(serves(each.body, document) for each in context.spec.objects if each.is_crd):
        context.warn(f"{why}.")


def _refuse_foreign(each: Declared) -> None:
    known = each.context.objects.get(each.key)
    # An unrecorded object with our digest may come from a write whose answer was lost. Its step
    # decides that.
    foreign = each.exists and not each.is_ours and (known or not digest_of(each.live))
    if foreign and once.is_due(each):
        raise InvalidInput(
            f"{each.identity} already exists, and this resource did not create it. "
            "Leave it out, or take it over with `adopt: true`; then apply again."
        )


def _some_new(objects: list[Declared]) -> Iterator[Declared]:
    tried: Counter[str] = Counter()
    for each in objects:
        served = each.route and each.route.api_version == each.document.api_version
        new = each.live is None and once.is_due(each) and not once.has_run_and_gone(each)
        if served and new and tried[each.document.api_type] < NEW_TRIED_PER_KIND:
            tried[each.document.api_type] += 1
            yield each


def _report(rehearsal: Rehearsal) -> None:
    each, answer = rehearsal.of, rehearsal.answer
    warn, previous = each.context.warn, each.previous
    before, after = (at(d and d.body, "spec", "replicas") for d in (previous, each.document))
    if each.exists and before is not None and after is None and each.scales:
        warn(
            f"spec.replicas has left {each.identity}, which stays at "
            f"{at(each.live, 'spec', 'replicas')} until something else scales it."
        )
    if answer is None:
        return
    for warning in answers.warnings_in(answer):
        warn(f"{each.identity}: {warning}")
    if answer.outcome is Outcome.ACCEPTED or rehearsal.remakes:
        return
    why = f"{answer.brief}: {answer.message.rstrip('.')}. {answers.advice(answer)}"
    text = f"the cluster would refuse {each.identity} with {why}"
    # What comes earlier in the run may change a custom kind's rules, or free a port.
    certain = is_built_in(each.identity.group) and "already allocated" not in answer.message
    # Drift is still to be shown as a plan.
    edited = previous is None or previous.digest != each.document.digest
    if certain and edited and (rehearsal.invalid or rehearsal.immutable):
        raise InvalidInput(text[0].upper() + text[1:])
    if rehearsal.invalid or rehearsal.immutable or answers.is_conflict(answer):
        warn(f"as things stand, {text}")
