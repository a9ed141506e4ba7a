"""The steps that delete objects. Each goes by uid: one that has since taken a name is not ours."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from ....sdk.steps import Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ....transport.calls import Answer, CallFailed, Outcome
from ..api.server import Route, look_again_if_stale
from ..cluster_address import api_of, cluster_is_gone
from . import answers
from .identity import ObjectId, is_leaving, uid_of
from .memo import ManifestContext
from .reading import Reader

TYPICAL_SECONDS, TIMEOUT_SECONDS = 20, 20 * 60


def api_versions(context: ManifestContext) -> dict[tuple[str, str], str]:
    """By group and kind."""
    documents = [*(context.previous.given if context.previous else ()), *context.spec.given]
    return {(document.group, document.kind): document.api_version for document in documents}


def delete_steps(context: ManifestContext, uids: Mapping[str, str]) -> list[Step]:
    """`uids` are by object key. The objects are read together."""
    api, identities = api_of(context), {key: ObjectId.from_key(key) for key in uids}

    @cache
    def route_of(group: str, kind: str) -> Route | None:
        """None once its CRD has gone, and taken it along."""
        version = api_versions(context).get((group, kind)) or f"{group}/v1".removeprefix("/")
        return api.any_route(version, kind)

    reader = Reader(
        api, lambda: ((i, route) for i in identities.values() if (route := route_of(*i[:2])))
    )

    def step(object_key: str, identity: ObjectId) -> Step:
        def ours() -> Any | None:
            try:
                live = reader[identity] if object_key in context.objects else None
            except CallFailed:
                if cluster_is_gone(context):
                    return None
                raise
            return live if live is not None and uids[object_key] in ("", uid_of(live)) else None

        def look(sent: Sent | None) -> Look:
            live = ours()
            if live is None or is_leaving(live) or not (route := route_of(*identity[:2])):
                context.notes.pop(object_key, None)
                return Seen()
            options = {
                "apiVersion": "v1",
                "kind": "DeleteOptions",
                "preconditions": {"uid": uid_of(live)},
                "propagationPolicy": "Background",  # the default would orphan a Job's pods
            }
            return Send(api.harmless(api.call("DELETE", route.path(*identity[2:]), options)))

        def progress() -> Readiness:
            if (live := ours()) is None:
                return Ready()
            return Waiting(f"{identity} to finish deleting{answers.held_by(live)}")

        return Step(
            name=f"delete {identity}",
            key=object_key,
            look=look,
            progress=progress,
            effect=Effect.DELETE,
            idempotent=True,
            reads_lag=not api.connection and object_key not in context.notes,
            classify=_classify,
            typical_seconds=TYPICAL_SECONDS,
            timeout_seconds=TIMEOUT_SECONDS,
        )

    return [step(*entry) for entry in identities.items()]


def _classify(answer: Answer) -> Outcome | None:
    return Outcome.NOT_TAKEN if answers.webhook_is_down(answer) else look_again_if_stale(answer)
