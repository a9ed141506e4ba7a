"""The order of a manifest's steps. The objects of one wave need nothing from each other, so they
are written concurrently."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import groupby

from ....sdk.losses import Loss
from ....sdk.series import together
from ....sdk.steps import Look, Seen, Sent, Step, Waiting
from ....transport.calls import Outcome
from ..api.server import Route
from ..documents import CRD, OTHER_KINDS, Document, stage
from . import answers, applying, deleting, once
from .declared import Declared, declared
from .discovery import look_up_step
from .identity import ObjectId
from .memo import ManifestContext, Preparations, memo_of
from .rehearsal import Rehearsal, rehearse
from .waiting import wait_step

_DEFINITIONS = stage("apiextensions.k8s.io", CRD)
_BEFORE, _MAIN, _AFTER = 1, 2, 3  # Namespaces and CRDs come before even Helm's first hooks


def waves_of(documents: list[Document]) -> list[list[Document]]:
    waves: dict[tuple[int, ...], list[Document]] = defaultdict(list)
    kinds: dict[tuple[str, str], int] = {}
    for document in documents:
        number = stage(document.group, document.kind)
        # Nothing tells what one custom kind needs of another, so they keep their files' order.
        kind = kinds.setdefault((document.group, document.kind), len(kinds))
        weight = document.hook.weight if document.hook and _phase(document) else 0
        order = (kind, 0) if number == OTHER_KINDS else (0, document.is_job)
        waves[_phase(document), weight, number, *order].append(document)
    return [waves[order] for order in sorted(waves)]


def _phase(document: Document) -> int:
    if stage(document.group, document.kind) <= _DEFINITIONS:
        return 0
    if not document.hook:
        return _MAIN
    return _BEFORE if document.hook.phase == "before" else _AFTER


def apply_steps(context: ManifestContext) -> Iterator[Step]:
    memo = memo_of(context)
    in_waves = memo.get("in_waves")
    may_exist = memo.setdefault("may_exist", bool(context.objects or context.adopt))
    routes = memo.setdefault("routes", {})
    route = cache(lambda api_type: Route(*routes[api_type]))

    def look_at(documents: list[Document]) -> list[Declared]:
        return declared(context, documents, lambda document: route(document.api_type))

    documents = context.spec.objects if in_waves else context.spec.given
    waves = waves_of(documents) if in_waves else [[document] for document in documents]
    crds = [document for document in documents if document.is_crd]
    applied: list[Document] = []
    looked_up: set[str] = set()
    awaited = False
    for number, wave in enumerate(waves, 1):
        if in_waves and _phase(wave[0]) == _AFTER and not awaited:
            awaited = True
            yield wait_step(context, "the objects", list(applied), look_at)
        for document in wave:
            if document.api_type not in looked_up:
                looked_up.add(document.api_type)
                yield look_up_step(context, document)
        applied += wave
        if in_waves and wave[0].hook:
            wave = _due(look_at(wave)) if _phase(wave[0]) else wave
        label = _label(wave, number)
        if wave and in_waves and may_exist:
            yield from _preparations(context, label, partial(look_at, wave))
        if wave and (wave[0].is_job or not wave[1:]):
            yield from (applying.apply_step(*look_at([document])) for document in wave)
        elif wave:
            parts = partial(lambda wave: map(applying.apply_step, look_at(wave)), wave)
            yield _together(f"apply {label}", parts)
        if wave and crds and wave[-1] is crds[-1]:
            yield wait_step(context, "the CRDs", crds, look_at)
        elif wave and in_waves and wave[0].hook and wave[0].is_job:
            yield wait_step(context, label, wave, look_at)
    # Only now: a workload may need a later document in order to start.
    yield wait_step(context, "the hooks" if awaited else "the objects", applied, look_at)
    kept = () if "doomed" in memo else look_at(applied)
    yield from delete_steps(context, keep={each.key for each in kept})


def _due(hooks: list[Declared]) -> list[Document]:
    for hook in hooks:
        if not once.is_due(hook):
            once.pass_over(hook)
    return [hook.document for hook in hooks if once.is_due(hook)]


def _label(wave: list[Document], number: int) -> str:
    kinds = {document.kind for document in wave}
    what = f"{kinds.pop()} object" if len(kinds) == 1 else "object"
    return f"{len(wave)} {what}{'s' * (len(wave) > 1)} of wave {number}"


def _together(name: str, parts: Callable[[], Iterator[Step]]) -> Step:
    times = {
        "typical_seconds": applying.TYPICAL_SECONDS,
        "timeout_seconds": applying.TIMEOUT_SECONDS,
    }
    return together(name, parts, **times)


def _preparations(
    context: ManifestContext, label: str, wave: Callable[[], list[Declared]]
) -> Iterator[Step]:
    """What has to happen to objects that exist before their apply can do what it says."""
    prepared = memo_of(context).setdefault("prepared", {})

    @cache
    def rehearsals() -> dict[str, Rehearsal]:
        ours = (each for each in wave() if each.exists and (each.is_ours or context.adopt))
        return {r.of.key: r for r in rehearse([each for each in ours if each.differences])}

    def try_out(name: str) -> Step:
        def look(_: Sent | None) -> Look:
            for rehearsal in rehearsals().values():
                answer = rehearsal.answer
                unclear = answer and answer.outcome in (Outcome.UNKNOWN, Outcome.NOT_TAKEN)
                if answer and unclear and not answers.is_typo(answer):
                    return Waiting(f"a dry run of {rehearsal.of.identity}: {answer}")
            prepared[name] = Preparations(
                hand_over=[key for key, r in rehearsals().items() if r.managed_fields],
                remake={key: r.of.uid for key, r in rehearsals().items() if r.remakes},
            )
            return Seen()

        return Step(name=name, look=look, typical_seconds=10, timeout_seconds=15 * 60)

    def handovers(keys: set[str]) -> Iterator[Step]:
        for each in wave():
            if each.key in keys:
                yield applying.hand_over_step(
                    each, partial(lambda k: rehearsals().get(k), each.key)
                )

    yield try_out(name := f"try {label}")
    if keys := prepared[name]["hand_over"]:
        yield _together(f"take over fields of {label}", partial(handovers, set(keys)))
        yield try_out(name := f"try {label} again")
    if uids := prepared[name]["remake"]:

        def losses() -> list[Loss]:
            found = rehearsals()
            return [loss for key in uids if key in found for loss in found[key].losses]

        parts = partial(deleting.delete_steps, context, uids)
        yield together(f"delete what cannot change in place of {label}", parts, losses=losses)


def delete_steps(context: ManifestContext, keep: set[str]) -> Iterator[Step]:
    """In the reverse of the order in which they were applied."""
    memo = memo_of(context)
    if "doomed" not in memo:  # kept, because `context.objects` shrinks as the steps are done
        keys = _last_first(context, context.objects.keys() - keep)
        memo["doomed"] = [[object_key, context.objects[object_key]] for object_key in keys]

    def wave_of(entry: list[str]) -> object:
        group, kind, _, _ = ObjectId.from_key(entry[0])
        if not memo.get("in_waves"):
            return entry
        return (group, kind) if stage(group, kind) == OTHER_KINDS else stage(group, kind)

    for number, (_, entries) in enumerate(groupby(memo.get("doomed", []), wave_of), 1):
        uids = {entry[0]: entry[1] for entry in entries}
        if len(uids) == 1:
            yield from deleting.delete_steps(context, uids)
        else:
            yield together(
                f"delete {len(uids)} objects of wave {number}",
                partial(deleting.delete_steps, context, uids),
                typical_seconds=deleting.TYPICAL_SECONDS,
                timeout_seconds=deleting.TIMEOUT_SECONDS,
            )


def _last_first(context: ManifestContext, keys: set[str]) -> list[str]:
    positions: dict[tuple[str, str], int] = {}
    for document in (context.previous or context.spec).given:
        positions.setdefault((document.group, document.kind), len(positions))

    def order(object_key: str) -> tuple[int, int, str]:
        group, kind, _, _ = ObjectId.from_key(object_key)
        return stage(group, kind), positions.get((group, kind), len(positions)), object_key

    return sorted(keys, key=order, reverse=True)
