"""Which plug-ins a request needs, and whether a live worker has them."""

import json
from dataclasses import replace

from ...ledger import needs, reading
from ...ledger.store import Store, encode
from ...ledger.target import Target
from ...sdk.registry import ACTIONS, KINDS
from ...workflows.model.request import Request


def needs_of(request: Request) -> str:
    """As a run stores them. Every worker has the built-in parts, so those are left out."""
    found: dict[str, int] = {}
    action = (request.rollout or request).action
    for kind in {each.kind for stack in request.stacks for each in stack.resources.values()}:
        if not KINDS.is_built_in(kind):
            found[KINDS.label(kind)] = request.versions.get(kind, 1)
    if action in ACTIONS and not ACTIONS.is_built_in(action):
        found[ACTIONS.label(action)] = 1
    return encode(dict(sorted(found.items()))) if found else ""


def why_none_has(store: Store, run: reading.StoredRun) -> str | None:
    """For a run whose lane some worker serves."""
    if not run.needs:
        return None
    wanted, lane = json.loads(run.needs), Target.of_lane(run.lane)
    names = [w.name for w in reading.live_workers(store) if _serves(Target.of_lane(w.lane), lane)]
    lacks = [needs.unmet(wanted, has) for has in needs.of_workers(store, names).values()]
    if not (fewest := min(lacks, key=len, default=wanted)):
        return None
    return (
        f"No worker that could take this run has {needs.in_words(fewest)}. Install the plug-in "
        "where the workers run, and restart them. `moorage plugins` shows what each has."
    )


def _serves(worker: Target, lane: Target) -> bool:
    same_cloud = replace(worker, account="") == replace(lane, account="")
    return same_cloud and (lane.keyless or lane.account in ("", worker.account))
