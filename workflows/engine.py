"""Runs one link for one operation. The clock, the ledger and the cloud are handed in, so the same
decisions run under Celery and in virtual time."""

import json
import logging
import time
from collections.abc import Callable
from copy import deepcopy

from ..errors import InvalidInput
from ..ledger.leases import PLAN, Lease, Leases
from ..ledger.store import LEDGER_FAILURES, Fenced, encode, explained_failures
from ..sdk.kind import ParentMissing
from ..transport.calls import CallFailed
from ..transport.session import Client
from .executor import consent, halting, links, waits, writes
from .executor.action_driver import ActionWork
from .executor.attempt import Result, Stop, Visit, unexpected
from .executor.driver import Work
from .executor.resource_driver import NotYet, ResourceWork
from .model import pacing
from .model.approvals import ApprovalRule
from .model.plan import Unstorable
from .planner.admission import Planning

log = logging.getLogger(__name__)

LINKS = {"submit": links.submit, "poll": links.poll, "verify": links.verify}
PHASES = tuple(LINKS)
MAX_SURPRISES = 3


def chain_from(phase: str) -> tuple[str, ...]:
    """The links that are left for an operation in this phase."""
    return (PLAN,) if phase == PLAN else PHASES[PHASES.index(phase) :]


class Engine:
    def __init__(
        self,
        leases: Leases,
        client: Client,
        *,
        time_scale: float = 1.0,
        approvals: ApprovalRule | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.leases, self.client = leases, client
        self._time_scale, self._clock = time_scale, clock
        self._approvals = approvals or ApprovalRule()

    def run(self, run_id: str, number: str, link: str) -> Result:
        """A message only says "look at this operation", so a late or doubled one is harmless."""
        asked_at = self._clock()
        try:
            with explained_failures(), self.leases.take(run_id, number, link) as lease:
                if not isinstance(lease, Lease):
                    ahead = lease in chain_from(link)
                    return Result("done", "nothing to do") if ahead else Result("skipped")
                if link == PLAN:
                    settings = (self._time_scale, self._approvals, self.leases.worker)
                    return Planning(lease, self.client, self._clock(), *settings).visit()
                try:
                    visit = Visit(lease, self.client, self._clock, asked_at, self._time_scale)
                except ValueError:
                    return _set_aside(lease)
                try:
                    return _visit(visit)
                except Stop as refused:  # by the ledger, as the visit was ending for another reason
                    return _fail(visit, str(refused), refused)
                except Unstorable as error:
                    visit.roll_back()
                    return _trouble(
                        visit, visit.progress.troubles, str(error), error, pacing.SETTLE_SECONDS
                    )
        except Fenced:
            return Result("skipped", "another worker has taken over")


def _visit(visit: Visit) -> Result:
    progress = visit.progress
    if int(visit.lease.op.get("crashes", 0)) >= pacing.MAX_CRASHES:
        return _pause_after_crashes(visit)
    troubles, progress.troubles = progress.troubles, 0
    work = None
    try:
        work = ResourceWork(visit) if visit.operation.kind else ActionWork(visit)
        return _advance(work)
    except consent.Unforeseen as more:
        return consent.ask_again(visit, more)
    except (Stop, InvalidInput) as error:
        return _fail(visit, str(error), error)
    except CallFailed as error:
        if error.lasting:
            return _trouble(visit, troubles, str(error), error, pacing.DENIAL_SECONDS)
        if visit.halted and not progress.undoing:
            return visit.park_for(str(error.answer), pacing.retry_gap(pacing.SETTLE_SECONDS))
        step = work.current_step() if work and progress.step else None  # for its deadline
        return waits.retry(visit, step, f"trying again: {error.answer}", error.answer)
    except (ParentMissing, NotYet) as error:
        return _trouble(visit, troubles, str(error), error, pacing.SETTLE_SECONDS)
    except (*LEDGER_FAILURES, Unstorable):
        raise
    except Exception as error:
        log.exception(
            "Unexpected error in run %s, %s", visit.lease.run_id, visit.operation.resource
        )
        text = unexpected(error)
        visit.log("operation.error", text)
        return _trouble(visit, troubles, text, error, 0)


def _advance(work: Work) -> Result:
    visit, progress = work.visit, work.visit.progress
    verdict = visit.lease.op.get("assume")
    if verdict and (step := links.enter_step(work)):
        writes.take_verdict(visit, step, verdict)
        return visit.park(f"taken as {verdict}", visit.lease.now)
    if visit.halted and not progress.undoing:
        return halting.wind_down(work)
    if not progress.begun:
        progress.memo = deepcopy(visit.operation.memo)
        work.begin()
        progress.begun = True
    if (name := work.write_lock()) and name != visit.lease.op.get("write_lock"):
        if held := visit.lease.call("write_lock", name=name):
            progress.counted_to = None
            text = f"waits for {held['label']} (run {held['holder']}, {held['state']}) to let go"
            return visit.park(text, visit.lease.now + pacing.LOCK_RECHECK_SECONDS)
        # What was read before the lock was ours may predate the last holder's write.
        visit.read_since(visit.lease.now)
        work.job.cloud = visit.cloud
    return LINKS[visit.phase](work)


def _trouble(visit: Visit, troubles: int, text: str, cause: Exception, patience: float) -> Result:
    """Something that may pass. It fails the operation once it has lasted."""
    progress = visit.progress
    if not troubles:
        progress.trouble_since = visit.lease.now
    waited = visit.seconds_since(progress.trouble_since)
    if troubles + 1 >= MAX_SURPRISES and waited >= patience:
        return _fail(visit, text, cause)
    progress.troubles = troubles + 1
    return visit.park_for(text, pacing.retry_gap(waited))


def _fail(visit: Visit, text: str, cause: Exception) -> Result:
    if visit.cancelled:
        halting.stop_watching(visit, cause)
        return visit.end("cancelled", f"could not tidy up after the cancel: {text}")
    return visit.rest(text) if visit.halted else visit.end("failed", text)


def _set_aside(lease: Lease) -> Result:
    """This worker cannot read the operation. Trying again would only fail in the same way."""
    log.error("Run %s has an operation that this worker cannot read", lease.run_id)
    text = (
        "This worker cannot read the operation, which a newer Moorage may have written. Upgrade "
        f"the workers and run `moorage resume {lease.run_id}`, or cancel the run."
    )
    state = "cancelled" if lease.run["state"] == "cancelled" else "paused"
    fields = {"detail": text, "pause_reason": "crashes"}
    if state == "cancelled" and "intent" in lease.op:  # or the next run would wait for it
        fields["intent"] = encode(json.loads(lease.op["intent"]) | {"in_doubt": True})
    events = [{"type": f"operation.{state}", "operation": lease.number, "text": text}]
    lease.call("commit", fields=fields, state=state, events=events, changes=[], counters={})
    return Result(state, text)


def _pause_after_crashes(visit: Visit) -> Result:
    text = (
        f"A worker died at this step {pacing.MAX_CRASHES} times in a row, so it is held back to "
        f"spare the others. See the workers' logs and memory, then run "
        f"`moorage resume {visit.lease.run_id}`."
    )
    if visit.cancelled and visit.intent:
        visit.intent.in_doubt = True
    return visit.end("cancelled" if visit.cancelled else "paused", text, "crashes")
