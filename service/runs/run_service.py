"""Starts, reads and steers runs. The Python API, the command line, the HTTP API, chat, the Celery
task, schedules and notifications all use this one class, which is not public."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial, wraps
from itertools import islice
from math import inf
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, get_args

from ...config.settings import Settings
from ...errors import InvalidInput, NotFound, Unavailable
from ...ledger import reading
from ...ledger.connection import connect
from ...ledger.reading import StoredRun
from ...ledger.states import PauseReason
from ...ledger.store import Store, explained_failures
from ...ledger.transitions import replicas
from ...ledger.transitions.rollouts import OrderVerb
from ...ledger.transitions.runs import SteeringVerb
from ...suggestions import quoted
from ...workflows.model.request import Request
from ...workflows.model.rollouts.progress import ROLLOUT
from ..admin.approval_rules import ApprovalRules
from ..inventory import asking
from ..inventory.models import ClusterStatus, Selection
from ..rollouts import steering as rollout_steering
from ..rollouts.views import progress_of
from ..rollouts.wording import change_report
from . import owned_stacks, steering, views
from .models import Event, OwnedStack, Run, RunState, RunSummary
from .plugin_needs import why_none_has
from .starting import Caller, Start, start
from .targeting import Targeting

if TYPE_CHECKING:
    from ...transport.session import Client
    from ..configuration.loading import Configuration

P = ParamSpec("P")
R = TypeVar("R")

log = logging.getLogger(__name__)

# Long enough to outlast a hiccup, and short enough for a person who waits for the answer.
REPLICA_SECONDS = 5.0
UNREPLICATED = (
    "Redis's replicas have not confirmed this request, so a failover now could undo it. "
    "See `moorage replicas`."
)
RETRY_SECONDS = 0.5


def explained(method: Callable[P, R]) -> Callable[P, R]:
    """Turns a failure of Redis into an error that says what to do."""

    @wraps(method)
    def explaining(*args: P.args, **kwargs: P.kwargs) -> R:
        with explained_failures():
            return method(*args, **kwargs)

    return explaining


def _patiently(read: Callable[[], R], seconds: float) -> R:
    """Reads again while Redis is away, for up to that long."""
    end = time.monotonic() + seconds
    while True:
        try:
            return read()
        except Unavailable:
            if (left := end - time.monotonic()) <= 0:
                raise
            time.sleep(min(RETRY_SECONDS, left))


@dataclass(frozen=True)
class RunService:
    store: Store
    settings: Settings
    targeting: Targeting
    caller: Caller

    @classmethod
    def connect(cls, settings: Settings, redis_url: str | None = None) -> Self:
        if not (url := redis_url or settings.redis_url):
            raise InvalidInput("Give a Redis URL, or set MOORAGE_REDIS_URL.")
        return cls.on(Store(connect(url)), settings)

    @classmethod
    def on(cls, store: Store, settings: Settings, client: "Client | None" = None) -> Self:
        """`client` tells which account this process's key is for. By default one is made."""
        store.check_format()
        return cls(store, settings, Targeting(settings, store, client), Caller.local("python"))

    def acting_as(self, name: str, via: str) -> Self:
        return replace(self, caller=Caller(name, via))

    def for_others(self, configuration: "Configuration") -> Self:
        """For a process that takes other people's requests, as the API and a worker do."""
        return replace(self, targeting=self.targeting.for_others(configuration))

    @property
    def configuration(self) -> "Configuration":
        return self.targeting.configuration

    @property
    def rules(self) -> ApprovalRules:
        own, target = self.configuration.approval_rule, self.targeting.any_account
        return ApprovalRules(self.store, target, own, str(self.caller))

    @explained
    def start(self, request: Request, how: Start, **options: Any) -> Run:
        """`options` are those of `starting.start`."""
        if not how.dry_run:
            self._give_rules()
        run_id = start(self, request, how, **options)
        # A schedule's slot is stored with its run, so it would fire again.
        return self.run(run_id) if how.dry_run or options.get("turn") else self._kept(run_id)

    @explained
    def twin(self, request: Request, how: Start) -> Run | None:
        """The run that this request would join, if any."""
        run_id = start(self, request, how, peek=True)
        return self.run(run_id) if run_id else None

    @explained
    def stored(self, run_id: str) -> StoredRun:
        """A run as the ledger holds it. Raises NotFound."""
        if not (run_id.isascii() and (stored := reading.run(self.store, run_id))):
            raise steering.no_such_run(run_id)
        return stored

    @explained
    def run(self, run_id: str) -> Run:
        stored = self.stored(run_id)
        return views.run_of(self.store, stored, self.summary_of(stored))

    @explained
    def summary(self, run_id: str) -> RunSummary:
        return self.summary_of(self.stored(run_id))

    def summary_of(self, stored: StoredRun) -> RunSummary:
        """With what the ledger may lack: the account's name, and an old run's region."""
        account = self.targeting.account_name(stored.account)
        region = stored.region or reading.requested_region(self.store, stored.id)
        return views.summary_of(stored, account, region)

    @explained
    def runs(
        self,
        *,
        subject: str | None = None,
        account: str | None = None,
        state: RunState | None = None,
        before: str | None = None,
        limit: int = 20,
    ) -> list[RunSummary]:
        found = self.each_run(subject, account, state, before, page_size=limit)
        return list(islice(found, max(limit, 0)))

    def each_run(
        self,
        subject: str | None,
        account: str | None,
        state: RunState | None,
        before: str | None,
        page_size: int,
    ) -> Iterator[RunSummary]:
        """Newest first. Bad arguments are refused at once, and runs are read as they are needed."""
        if state is not None and state not in (states := get_args(RunState)):
            raise InvalidInput(
                f"There is no state {quoted(state)}. Use one of {', '.join(states)}."
            )
        account_id = None if account is None else self.targeting.account_id(account)
        serial = self.stored(before).serial or 0 if before else None
        ids = reading.run_ids(self.store, subject=subject, state=state, before=serial)
        return (
            self.summary_of(each)
            for page in iter(lambda: list(islice(ids, page_size)), [])
            for each in reading.runs(self.store, page)
            if state in (None, each.state)
            if account_id in (None, each.account)
        )

    @explained
    def events(self, run_id: str, after: int = 0) -> list[Event]:
        return views.events_of(self.store, self.stored(run_id).id, after)

    def watch(self, run_id: str, interval: float = 0.25, patience: float = 0) -> Iterator[Run]:
        """`patience` is for how many seconds at a stretch Redis may be away."""

        def timed_read() -> tuple[Run, float]:
            began = time.monotonic()
            return self.run(run_id), time.monotonic() - began

        pause = min(interval, 0.02)
        while True:
            run, took = _patiently(timed_read, patience)
            yield run
            if run.stopped:
                return
            with suppress(Unavailable) if patience else nullcontext():
                # A large run takes long to read, and watching must not slow it down.
                self.wait(run_id, max(pause, 10 * took), min(interval, 0.1))
            pause = min(pause * 2, interval)

    def wait(
        self, run_id: str, timeout: float | None, interval: float, patience: float = 0
    ) -> None:
        end = time.monotonic() + (inf if timeout is None else timeout)
        read = partial(self.summary, run_id)
        while not _patiently(read, min(patience, end - time.monotonic())).stopped:
            if (left := end - time.monotonic()) <= 0:
                return
            time.sleep(min(interval, left))

    @explained
    def why_no_worker(self, run_id: str, *, name_others: bool = True) -> str | None:
        """Without `name_others`, it says nothing of the workers for other accounts."""
        run = self.stored(run_id)
        awaited = progress_of(self.store, run.id).at_work if run.action == ROLLOUT else []
        by_lane = {each.lane: each for each in (run, *reading.runs(self.store, awaited))}
        for lane, each in by_lane.items():
            why = self.targeting.why_no_worker(lane, run.cloud_label, name_others=name_others)
            if why := why or why_none_has(self.store, each):
                return why
        return None

    def pause(self, run_id: str, reason: PauseReason = PauseReason.PERSON) -> Run:
        return self._steer(run_id, "pause", reason=reason)

    def cancel(self, run_id: str) -> Run:
        return self._steer(run_id, "cancel")

    def resume(
        self, run_id: str, *, assume: str | None = None, operation: str | None = None
    ) -> Run:
        run = self.run(run_id)
        if run.rollout and assume and operation:
            child, resource = rollout_steering.child_in_doubt(self, run, operation)
            self.resume(child, assume=assume, operation=resource)
            assume = operation = None
        number = steering.operation_in_doubt(run, assume, operation)
        target = steering.target_on_resume(self.targeting, self.stored(run_id))
        self._give_rules()
        return self._steer(run_id, "resume", assume=assume, op=number, target=target)

    def approve(self, run_id: str, plan_hash: str | None = None) -> Run:
        return self._steer(run_id, "approve", plan_hash=plan_hash)

    @explained
    def order(self, run_id: str, verb: OrderVerb, cluster: str) -> Run:
        """Skip or retry one cluster of a rollout."""
        self._give_rules()
        rollout_steering.order(self, run_id, verb, cluster)
        return self._kept(run_id)

    @explained
    def override(self, run_id: str, lasts: str, reason: str) -> Run:
        rollout_steering.override(self, run_id, lasts, reason)
        return self._kept(run_id)

    def report(self, run_id: str) -> str:
        if not (run := self.run(run_id)).rollout:
            raise InvalidInput(f"Run {run.id} is not a rollout, and only a rollout has a report.")
        return change_report(run, self.events(run_id))

    @explained
    def stacks(self, name: str | None = None, *, account: str | None = None) -> list[OwnedStack]:
        return owned_stacks.owned_stacks(self, name, account)

    @explained
    def clusters(
        self,
        selection: Selection,
        progress: asking.Progress | None = None,
        starting: Collection[str] = (),
    ) -> list[ClusterStatus]:
        return asking.clusters(self, selection, asking.Viewer(), progress, starting)

    @explained
    def forget(self, stack: str, resource: str | None, *, account: str | None) -> list[str]:
        forgotten = owned_stacks.forget(self, stack, resource, account)
        self._replicate()  # or after a failover, a destroy could delete what was to be spared
        return forgotten

    def _steer(self, run_id: str, verb: SteeringVerb, **details: Any) -> Run:
        steering.refuse_if_guarded(stored := self.stored(run_id), verb)
        steering.steer(self.store, stored.id, verb, self.caller, **details)
        return self._kept(run_id)

    def _kept(self, run_id: str) -> Run:
        """The run, once the replicas have what was just asked of it, or else with a warning."""
        warnings = self._replicate()
        try:
            run = self.run(run_id)  # only now, so that it shows what a failover in between has left
        except NotFound:
            raise Unavailable("Redis has lost this run, as a failover can. Ask again.") from None
        return run.model_copy(update={"warnings": run.warnings + warnings}) if warnings else run

    def _replicate(self) -> list[str]:
        awaited = replicas.replication(self.store).awaited
        if not (awaited and replicas.confirm(self.store, awaited, REPLICA_SECONDS).lack):
            return []
        log.warning("%s", UNREPLICATED)
        return [UNREPLICATED]

    def _give_rules(self) -> None:
        """Puts this process's approval rules in the ledger: the planning worker may lack them."""
        self.rules.tighten(once=self.targeting.serves_others)
