"""Which runs Flower reads from the ledger, round after round.

Each round reads those that are at work, have changed state or have sent an event. A slow sweep
over all the others builds the rows at the start, and finds what changes without notice: a run
that expires, a restore, a failover.
"""

import logging
from collections import deque
from collections.abc import Collection, Sequence
from functools import cache

from ...config.links import run_page
from ...ledger import reading
from ...ledger.reading import Standing, StoredRun
from ...ledger.states import ENDED, STOPPED
from ...ledger.store import explained_failures
from ...service.runs import views
from ...service.runs.models import RunSummary
from ...service.runs.run_service import RunService
from ...service.runs.stranding import why_stranded, with_stranding
from .flower_readings import Reading, run_row

log = logging.getLogger(__name__)

SWEPT_IN_A_ROUND = 100


class Follower:
    def __init__(self, service: RunService, most_runs: int, console_url: str) -> None:
        self._service, self._store = service, service.store
        self._most_runs, self._console_url = most_runs, console_url
        self._account_name = cache(service.targeting.account_name)
        self._due: set[str] = set()  # to be read in full; kept if a round fails
        self._seen: dict[str, int] = {}  # a hash of each run as it was last read
        self._sweep: deque[str] = deque()
        self._sweeps_begun = 0
        self._last_change: str | None = None

    @property
    def is_rebuilding(self) -> bool:
        return self._sweeps_begun == 1 and bool(self._sweep)

    def read(self, heard_of: Collection[str], horizon: float) -> list[Reading]:
        """Of the runs that may have changed. Steps that ended up to `horizon` are not wanted."""
        self._due.update(heard_of)
        with explained_failures():
            changed, self._last_change = reading.changed_runs(self._store, self._last_change)
            self._due |= changed
            leaving = set() if self._sweep else self._begin_sweep()
            swept = [self._sweep.popleft() for _ in range(min(SWEPT_IN_A_ROUND, len(self._sweep)))]
            asked = list({*self._due, *leaving, *swept})
            found = {run.id: run for run in reading.runs(self._store, asked)}
            wanted = [
                run
                for run in found.values()
                if run.id in self._due or run.id in leaving or self._seen.get(run.id) != _hash(run)
            ]
            readings = self._readings(wanted, leaving, horizon)
        readings += (Reading(run_id) for run_id in asked if run_id not in found)
        self._due = {each.id for each in readings if not each.stopped}
        for each in readings:
            if each.run and each.id not in leaving:
                self._seen[each.id] = _hash(each.run)
            else:
                self._seen.pop(each.id, None)
        return readings

    def _begin_sweep(self) -> set[str]:
        """Gives the runs that are to have no row any longer."""
        self._sweep.extend(reading.newest_and_unfinished(self._store, self._most_runs))
        self._sweeps_begun += 1
        return self._seen.keys() - {*self._sweep}

    def _readings(self, runs: list[StoredRun], leaving: set[str], horizon: float) -> list[Reading]:
        recent = [
            run
            for run in runs
            if run.id in self._due or run.id in self._seen or (run.stopped_at or horizon) >= horizon
        ]
        operations = reading.standings(self._store, recent)
        stranded: dict[tuple[str, str], str] = {}
        readings = []
        for run in runs:
            standings = operations.get(run.id, ())
            try:
                summary = self._summary(run, stranded)
                shown = not (run.dry_run or run.id in leaving)
                row = self._row(run, summary, standings) if shown else None
            except ValueError as error:  # a newer release wrote it
                log.warning("Flower cannot show run %s: %s", run.id, error)
                readings.append(Reading(run.id, run, operations=standings))
            else:
                unserved = bool(why_stranded(summary))
                readings.append(Reading(run.id, run, summary.stopped, standings, row, unserved))
        return readings

    def _summary(self, run: StoredRun, stranded: dict[tuple[str, str], str]) -> RunSummary:
        """`stranded` has the answers so far, which are the same for runs of the same needs."""
        summary = views.summary_of(run, self._account_name(run.account), run.region)
        if not summary.stopped:
            if (needs := (run.lane, run.needs)) not in stranded:
                judged = with_stranding(self._service, summary)
                stranded[needs] = judged.detail if why_stranded(judged) else ""
            summary.detail = stranded[needs] or summary.detail
        return summary

    def _row(self, run: StoredRun, summary: RunSummary, operations: Sequence[Standing]) -> dict:
        if run.state in STOPPED and run.state not in ENDED:
            summary = views.run_of(self._store, run, summary)
        return run_row(run, summary, operations, run_page(self._console_url, run.id))


def _hash(run: StoredRun) -> int:
    return hash(tuple(vars(run).values()))
