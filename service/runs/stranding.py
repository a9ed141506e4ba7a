"""Runs that have work to do, and no live worker that can do it."""

import logging
from collections.abc import Iterator
from typing import TypeVar

from ...ledger import needs, reading, stranded
from ...ledger.target import Target
from ..notifications.notices import Notice
from . import views
from .models import RunSummary
from .plugin_needs import why_none_has
from .run_service import RunService
from .wording import headline

log = logging.getLogger(__name__)

R = TypeVar("R", bound=RunSummary)

# A worker that is back within this time has only restarted, which is no news.
PATIENCE_SECONDS = 30
_STRANDED = "stranded: "


def stranded_runs(service: RunService) -> Iterator[tuple[reading.StoredRun, str]]:
    """Each one, and why. Of this cloud, and without plans, which expire by themselves."""
    store, settings = service.store, service.settings
    for lane in reading.busy_lanes(store):
        if Target.of_lane(lane).cloud != settings.cloud_id:
            continue
        unserved = service.targeting.why_no_worker(lane, settings.cloud_label)
        by_needs: dict[str, str | None] = {}
        for page in stranded.waiting_in(store, lane):
            for run in reading.runs(store, page if unserved else needs.having_any(store, page)):
                if run.needs not in by_needs:
                    by_needs[run.needs] = unserved or why_none_has(store, run)
                why = by_needs[run.needs]
                if why and not (run.dry_run or views.summary_of(run).stopped):
                    yield run, why


def with_stranding(service: RunService, run: R, *, name_others: bool = True) -> R:
    """The same run, whose `detail` says so if it is stranded.

    Without `name_others`, it says nothing of the workers for other accounts.
    """
    stored = not run.stopped and reading.run(service.store, run.id)
    why = stored and (
        service.targeting.why_no_worker(stored.lane, run.cloud, name_others=name_others)
        or why_none_has(service.store, stored)
    )
    return run.model_copy(update={"detail": _STRANDED + why}) if why else run


def why_stranded(run: RunSummary) -> str | None:
    """Of a run that `with_stranding` gave."""
    return run.detail.removeprefix(_STRANDED) if run.detail.startswith(_STRANDED) else None


def tell_of_stranded_runs(service: RunService) -> None:
    """Any number of processes may call this. Each stranding of a run is told of once."""
    store, cloud = service.store, service.settings.cloud_id
    found = {run.id: (run, why) for run, why in stranded_runs(service)}
    now = store.now()
    for run_id, since in stranded.note(store, cloud, found).items():
        if run_id in found and now - since >= PATIENCE_SECONDS:
            stored, why = found[run_id]
            run = service.summary_of(stored).model_copy(update={"detail": _STRANDED + why})
            notice = Notice(
                type="run.stranded",
                text=f"Stranded: {headline(run)}\n{why}",
                data=run.model_dump() | {"error": why},
            )
            stranded.tell(store, cloud, run_id, since, why, notice.model_dump_json())
            log.warning("Run %s is stranded. %s", run_id, why, extra={"run": run_id})
