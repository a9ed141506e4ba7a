"""Tells one destination when a run ends or needs a person, at least once."""

import logging
import random
from datetime import UTC, datetime

from ...digests import digest
from ...errors import NotFound
from ...ledger import reading
from ...ledger.outbox import Change, Message, Outbox
from ...ledger.states import FOLLOWS_CHILD, STOPPED, PauseReason, RunState
from ...ledger.target import Target
from ...workflows.model.rollouts.progress import ROLLOUT
from ..configuration.sections import DAY
from ..runs.models import Run, RunSummary
from ..runs.run_service import RunService
from .destinations import Destination, Gone, Happening, NotDelivered
from .notices import Notice

log = logging.getLogger(__name__)

_TROUBLES = ("run.failed", "run.paused", "run.awaiting_approval", "run.stranded")
_CHILDS_OWN_PAUSES = (*FOLLOWS_CHILD, PauseReason.CRASHES)
# Longer than a delivery can take; after it, a dead worker's message goes to another.
CLAIM_SECONDS = 60
FIRST_RETRY_SECONDS = 2
LONGEST_RETRY_SECONDS = 900
JITTER = 0.2  # the share by which a wait may be shorter, so that a backlog comes back spread out
GIVE_UP_SECONDS = 7 * DAY


class Notifier:
    """Each has an outbox and a thread of its own, so a dead destination delays no other."""

    def __init__(self, service: RunService, destination: Destination) -> None:
        self._service, self._store, self._destination = service, service.store, destination
        self._cloud = service.settings.cloud_id
        # A digest, because an address may have a token in its path or query.
        self._outbox = Outbox(service.store, digest([self._cloud, destination.address])[:16])
        self._quiet_until, self._gone = 0.0, False

    def tick(self) -> None:
        if self._gone:
            return
        self._fill()
        send = self._destination.sender()  # a worker that lacks the secret claims nothing
        while not self._quiet() and (message := self._outbox.claim(CLAIM_SECONDS)):
            try:
                send(message, self._store)
            except Gone as failure:
                self._gone = True
                log.error(
                    "%s gets no more from this process, as %s. Remove it from the configuration, "
                    "or restart to send what waits.",
                    self._destination.label,
                    failure,
                )
                self._outbox.postpone(message, 0)
                return
            except NotDelivered as failure:
                self._try_later(message, failure)
            else:
                self._outbox.remove(message)
            self._fill()

    def _quiet(self) -> bool:
        """`Retry-After` speaks for the destination, so the other messages wait too."""
        return bool(self._quiet_until) and self._store.now() < self._quiet_until

    def _fill(self) -> None:
        while self._outbox.fill(self._message_for):
            pass

    def _message_for(self, change_id: str, change: Change) -> Message | None:
        if Target.of_lane(change["lane"]).cloud != self._cloud:
            return None  # a rehearsal on the same Redis is no news for production's channel
        if Target.of_lane(change["lane"]).guard:
            return None  # one call of a Terraform run, which tells of its own result
        at = datetime.fromtimestamp(float(change["at"]), UTC)
        if "notice" in change:
            notice = Notice.model_validate_json(change["notice"])
            notice.data = self._place_of(change) | notice.data
            happening = Happening(at, notice)
        elif self._is_told(change):
            happening = self._of_run(at, change)
            if happening.run and self._is_no_news(happening.run, change["state"]):
                return None
        else:
            return None
        # Ids sort as their changes do, so a backlog goes out in order.
        milliseconds, _, sequence = change_id.partition("-")
        message_id = f"msg_{milliseconds}_{int(sequence):04}_{digest(change)[:8]}"
        return Message(message_id, self._destination.body(happening), at.timestamp())

    def _is_told(self, change: Change) -> bool:
        state, may_be_rollout = change["state"], Target.of_lane(change["lane"]).keyless
        if state not in STOPPED and not (may_be_rollout and self._destination.follows_rollouts):
            return False
        run = reading.run(self._store, change["run"])
        if run and run.parent:  # its rollout tells of the rest
            own_pause = state == RunState.PAUSED and run.pause_reason in _CHILDS_OWN_PAUSES
            return own_pause or state in (RunState.FAILED, RunState.AWAITING_APPROVAL)
        return state in STOPPED or bool(run and run.action == ROLLOUT and run.operations)

    def _of_run(self, at: datetime, change: Change) -> Happening:
        run_id, state = change["run"], change["state"]
        try:
            run = self._service.run(run_id)
            data = run.model_dump(include={*RunSummary.model_fields, "error"})
        except NotFound:
            run, data = None, {"id": run_id, "state": state} | self._place_of(change)
        text = f"Run {run_id}: {state.replace('_', ' ')}"
        return Happening(at, Notice(type=f"run.{state}", text=text, data=data), run)

    def _place_of(self, change: Change) -> dict[str, str | None]:
        account = Target.of_lane(change["lane"]).account
        name = self._service.targeting.account_name(account)
        return {"account": name or None, "region": None}

    def _is_no_news(self, run: Run, state: str) -> bool:
        """It had nothing to do. But those who heard of its trouble are owed the ending."""
        if state != RunState.SUCCEEDED or run.operations_total:
            return False
        earlier = {event["type"] for event in reading.events(self._store, run.id)}
        return earlier.isdisjoint(_TROUBLES)

    def _try_later(self, message: Message, failure: NotDelivered) -> None:
        label = self._destination.label
        if failure.retry_after:
            self._quiet_until = self._store.now() + min(failure.retry_after, LONGEST_RETRY_SECONDS)
        if self._store.now() - message.at > GIVE_UP_SECONDS:
            log.error("Gave up on %s to %s after 7 days: %s", message.id, label, failure)
            return self._outbox.remove(message)
        doubled = FIRST_RETRY_SECONDS * 2 ** min(message.attempts - 1, 20)
        chance = random.Random(f"{message.id} {message.attempts}").random()
        back_off = min(doubled, LONGEST_RETRY_SECONDS) * (1 - JITTER * chance)
        wait = min(max(back_off, failure.retry_after), LONGEST_RETRY_SECONDS)
        log.warning("%s did not take %s: %s. Next try in %.0f s", label, message.id, failure, wait)
        return self._outbox.postpone(message, wait)
