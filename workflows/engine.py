"""Runs one link for one operation. The clock, the ledger and the cloud are handed in, so the same
decisions run under Celery and in virtual time."""

import logging
import time
from collections.abc import Callable, Sequence
from copy import deepcopy

from ..errors import InvalidInput
from ..ledger import needs
from ..ledger.leases import PLAN, Lease, Leases
from ..ledger.states import OperationState, PauseReason, Phase, RunState
from ..ledger.store import LEDGER_FAILURES, Fenced, explained_failures
from ..ledger.transitions import operations
from ..sdk.kind import ParentMissing
from ..sdk.registry import NotInstalled
from ..transport.calls import CallFailed
from ..transport.session import Client
from .executor import consent, halting, links, waits, writes
from .executor.action_driver import ActionDriver
from .executor.attempt import Attempt, OperationFailed
from .executor.driver import OperationDriver
from .executor.resource_driver import NotVisibleYet, ResourceDriver
from .executor.write_protocol import doubt_unread
from .model import pacing
from .model.approvals import ApprovalRule
from .model.connections import Connections
from .model.hooks import Hook
from .model.results import Result, unexpected
from .model.rollouts.progress import LISTING, ROLLOUT
from .model.stored import Unstorable
from .planner.admission import Admission
from .rollouts.admission import RolloutAdmission
from .rollouts.listing import ListingAdmission

log = logging.getLogger(__name__)

LINKS: dict[str, Callable[[OperationDriver], Result]] = {
    Phase.SUBMIT: links.submit,
    Phase.POLL: links.poll,
    Phase.VERIFY: links.verify,
}
PHASES = tuple(map(str, LINKS))
MAX_SURPRISES = 3
_OF_ROLLOUTS = {ROLLOUT: RolloutAdmission, LISTING: ListingAdmission}


def chain_from(phase: str) -> tuple[str, ...]:
    """The links that are left for an operation in this phase."""
    return (PLAN,) if phase == PLAN else PHASES[PHASES.index(phase) :]


class Engine:
    admission: Callable[..., Admission] = Admission

    def __init__(
        self,
        leases: Leases,
        client: Client,
        *,
        time_scale: float = 1.0,
        approvals: ApprovalRule | None = None,
        hooks: Sequence[Hook] = (),
        clock: Callable[[], float] = time.monotonic,
        connections: Connections | None = None,
    ) -> None:
        self.leases, self.client, self.hooks = leases, client, hooks
        self._time_scale, self._clock = time_scale, clock
        self._approvals = approvals or ApprovalRule()
        self.connections = connections or Connections()

    def run(self, run_id: str, number: str, link: str) -> Result:
        """A message only says "look at this operation", so a late or doubled one is harmless."""
        asked_at = self._clock()
        try:
            with explained_failures(), self.leases.take(run_id, number, link) as lease:
                if not isinstance(lease, Lease):
                    ahead = lease in chain_from(link)
                    return Result("done", "nothing to do") if ahead else Result("skipped")
                if link == PLAN:
                    settings = (
                        self._time_scale,
                        self._approvals,
                        self.leases.worker,
                        self.connections,
                        self.hooks,
                    )
                    admission = _OF_ROLLOUTS.get(lease.run.action, self.admission)
                    return admission(lease, self.client, self._clock(), *settings).attempt()
                try:
                    attempt = Attempt(
                        lease,
                        self.client,
                        self._clock,
                        asked_at,
                        self._time_scale,
                        self.connections,
                    )
                except ValueError:
                    return _set_aside(lease)
                try:
                    return _attempt(attempt, self.driver)
                except OperationFailed as refused:  # by the ledger, in an error handler's commit
                    return _fail(attempt, str(refused), refused)
                except Unstorable as error:
                    attempt.roll_back()
                    return _trouble(
                        attempt, attempt.progress.troubles, str(error), error, pacing.SETTLE_SECONDS
                    )
        except Fenced:
            return Result("skipped", "another worker has taken over")

    def driver(self, attempt: Attempt) -> OperationDriver:
        return ResourceDriver(attempt) if attempt.operation.kind else ActionDriver(attempt)


def _attempt(attempt: Attempt, driver_for: Callable[[Attempt], OperationDriver]) -> Result:
    progress = attempt.progress
    if attempt.lease.op.crashes >= pacing.MAX_CRASHES:
        return _pause_after_crashes(attempt)
    troubles, progress.troubles = progress.troubles, 0
    driver = None
    try:
        driver = driver_for(attempt)
        return _advance(driver)
    except consent.Unforeseen as more:
        return consent.ask_again(attempt, more)
    except NotInstalled as lack:
        needs.raise_to(attempt.lease.store, attempt.lease.run_id, lack.needs)
        return attempt.retry_in(f"waits for a worker with {needs.in_words(lack.needs)}", 1)
    except (OperationFailed, InvalidInput) as error:
        return _fail(attempt, str(error), error)
    except CallFailed as error:
        if error.permanent:
            return _trouble(
                attempt, troubles, str(error), error, error.answer.call.api.denial_seconds
            )
        if attempt.halted and not progress.undoing:
            return attempt.retry_in(str(error.answer), pacing.retry_gap(pacing.SETTLE_SECONDS))
        step = driver.current_step() if driver and progress.step else None  # for its deadline
        return waits.retry(attempt, step, f"trying again: {error.answer}", error.answer)
    except (ParentMissing, NotVisibleYet) as error:
        return _trouble(attempt, troubles, str(error), error, pacing.SETTLE_SECONDS)
    except (*LEDGER_FAILURES, Unstorable):
        raise
    except Exception as error:
        log.exception(
            "Unexpected error in run %s, %s", attempt.lease.run_id, attempt.operation.resource
        )
        text = unexpected(error)
        attempt.log("operation.error", text)
        return _trouble(attempt, troubles, text, error, 0)


def _advance(driver: OperationDriver) -> Result:
    attempt, progress = driver.attempt, driver.attempt.progress
    verdict = attempt.lease.op.assume
    if verdict and (step := links.enter_step(driver)):
        writes.take_verdict(attempt, step, verdict)
        return attempt.retry_at(f"taken as {verdict}", attempt.lease.now)
    if attempt.halted and not progress.undoing:
        return halting.wind_down(driver)
    if not progress.begun:
        progress.memo = deepcopy(attempt.operation.memo)
        driver.begin()
        progress.begun = True
    if (name := driver.write_lock()) and name != attempt.lease.op.write_lock:
        if held := operations.write_lock(attempt.lease, name):
            progress.counted_to = None
            text = f"waits for {held.label} (run {held.run}, {held.state}) to let go"
            return attempt.retry_at(text, attempt.lease.now + pacing.LOCK_RECHECK_SECONDS)
        # What was read before the lock was ours may predate the last holder's write.
        attempt.read_since(attempt.lease.now)
        driver.context.cloud = attempt.cloud
    return LINKS[attempt.write.phase](driver)


def _trouble(
    attempt: Attempt, troubles: int, text: str, cause: Exception, patience: float
) -> Result:
    """An error that may go away. It fails the operation once it has lasted `patience` seconds."""
    progress = attempt.progress
    if not troubles:
        progress.trouble_since = attempt.lease.now
    waited = attempt.seconds_since(progress.trouble_since)
    if troubles + 1 >= MAX_SURPRISES and waited >= patience:
        return _fail(attempt, text, cause)
    progress.troubles = troubles + 1
    return attempt.retry_in(text, pacing.retry_gap(waited))


def _fail(attempt: Attempt, text: str, cause: Exception) -> Result:
    if attempt.cancelled:
        halting.stop_watching(attempt, cause)
        return attempt.finish(
            OperationState.CANCELLED, f"could not tidy up after the cancel: {text}"
        )
    return attempt.suspend(text) if attempt.halted else attempt.finish(OperationState.FAILED, text)


def _set_aside(lease: Lease) -> Result:
    """This worker cannot read the operation. Trying again would only fail in the same way."""
    log.error("Run %s has an operation that this worker cannot read", lease.run_id)
    text = (
        "This worker cannot read the operation, which a newer Moorage may have written. Upgrade "
        f"the workers and run `moorage resume {lease.run_id}`, or cancel the run."
    )
    cancelled = lease.run.state == RunState.CANCELLED
    state = OperationState.CANCELLED if cancelled else OperationState.PAUSED
    fields: operations.Fields = {"detail": text, "pause_reason": PauseReason.CRASHES}
    if cancelled and lease.op.intent:  # or the next run would wait for it
        fields["intent"] = doubt_unread(lease.op.intent)
    events = [{"type": f"operation.{state}", "operation": lease.number, "text": text}]
    operations.commit(lease, fields, events, state=state)
    return Result("cancelled" if cancelled else "paused", text)


def _pause_after_crashes(attempt: Attempt) -> Result:
    text = (
        f"A worker died at this step {pacing.MAX_CRASHES} times in a row, so it is held back to "
        f"spare the others. See the workers' logs and memory, then run "
        f"`moorage resume {attempt.lease.run_id}`."
    )
    if attempt.cancelled and attempt.intent:
        attempt.write.doubt()
    state = OperationState.CANCELLED if attempt.cancelled else OperationState.PAUSED
    return attempt.finish(state, text, PauseReason.CRASHES)
