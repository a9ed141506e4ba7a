"""The Python API. Every door (shell, HTTP, schedules, chat) goes through it."""

import dataclasses
import getpass
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from ..config.redis_connection import connect
from ..config.settings import Settings
from ..errors import Conflict, InvalidInput
from ..ledger import reading
from ..ledger.store import Store
from ..ledger.target import Target
from ..stacks.model import Stack
from ..suggestions import quoted
from .runs import owned_stacks, steering, views
from .runs.models import Event, OwnedStack, Run, RunState, RunSummary
from .runs.requests import action_request, stack_request
from .runs.run_service import RunService, explained
from .runs.starting import Caller
from .runs.targeting import Targeting

if TYPE_CHECKING:
    from ..transport.session import Client
    from .configuration.loading import Configuration


class Moorage:
    """Starts, watches and steers runs. Workers do the planning and the work.

    The methods that start a run answer at once. With `dry_run`, the run stops after planning,
    is not listed, and `Run.plan()` gives its plan. `confirmed_plan` is the hash of a plan that a
    person has seen: the run is refused if its own differs. `account` is a name from the service's
    configuration, or an id.
    """

    def __init__(
        self,
        redis_url: str | None = None,
        *,
        _settings: Settings | None = None,
        _store: Store | None = None,
        _client: "Client | None" = None,
    ) -> None:
        """Reads the same environment variables as the command line."""
        self._settings = _settings or Settings.from_env()
        if _store is None:
            url = redis_url or self._settings.redis_url
            if not url:
                raise InvalidInput("Give a Redis URL, or set MOORAGE_REDIS_URL.")
            _store = Store(connect(url))
        self._store = _store
        self._store.check_format()
        targeting = Targeting(self._settings, _store, _client)
        self._backend = RunService(
            _store, self._settings, targeting, Caller(login_name(), "python")
        )

    def acting_as(self, name: str, via: str) -> Self:
        """The same connection, with another name in the history."""
        other = copy(self)
        other._backend = dataclasses.replace(self._backend, caller=Caller(name, via))
        return other

    def apply(
        self,
        stack: Stack,
        *,
        prune: bool = False,
        replace: Sequence[str] = (),
        account: str | None = None,
        dry_run: bool = False,
        idempotency_key: str | None = None,
        confirmed_plan: str | None = None,
    ) -> Run:
        request = stack_request("apply", stack, self._settings.region, prune, replace)
        return self._backend.start(
            request,
            account=account,
            dry_run=dry_run,
            idempotency_key=idempotency_key,
            confirmed_plan=confirmed_plan,
        )

    def destroy(
        self,
        stack: Stack,
        *,
        account: str | None = None,
        dry_run: bool = False,
        idempotency_key: str | None = None,
        confirmed_plan: str | None = None,
    ) -> Run:
        request = stack_request("destroy", stack, self._settings.region)
        return self._backend.start(
            request,
            account=account,
            dry_run=dry_run,
            idempotency_key=idempotency_key,
            confirmed_plan=confirmed_plan,
        )

    def act(
        self,
        action: str,
        params: Mapping[str, Any],
        *,
        region: str | None = None,
        account: str | None = None,
        dry_run: bool = False,
        idempotency_key: str | None = None,
        confirmed_plan: str | None = None,
    ) -> Run:
        request = action_request(action, params, region or self._settings.region, bool(region))
        return self._backend.start(
            request,
            account=account,
            dry_run=dry_run,
            idempotency_key=idempotency_key,
            confirmed_plan=confirmed_plan,
        )

    def run(self, run_id: str) -> Run:
        return self._backend.run(run_id)

    @explained
    def summary(self, run_id: str) -> RunSummary:
        """A run without its operations, at the same cost however many it has."""
        return views.summary_of(self._backend.fields(run_id))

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
        """Newest first. `subject` is a stack, or an action's cluster; `before` is a run's id."""
        if state is not None and state not in (states := get_args(RunState)):
            raise InvalidInput(
                f"There is no state {quoted(state)}. Use one of {', '.join(states)}."
            )
        account_id = None if account is None else self._backend.targeting.account_id(account)
        serial = int(self._backend.fields(before).get("serial", 0)) if before else None
        ids = reading.run_ids(self._store, subject=subject, state=state, before=serial)
        found: list[RunSummary] = []
        while len(found) < limit and (page := list(islice(ids, limit))):
            stored = filter(None, reading.run_fields(self._store, page))
            found += (
                views.summary_of(self._backend.described(each))
                for each in stored
                if state in (None, each["state"])
                if account_id in (None, Target.of_lane(each["lane"]).account)
            )
        return found[:limit]

    @explained
    def events(self, run_id: str, after: int = 0) -> list[Event]:
        self._backend.fields(run_id)
        return views.events_of(self._store, run_id, after)

    def watch(self, run_id: str, interval: float = 0.25) -> Iterator[Run]:
        """The run as it stands, again and again, until it has stopped."""
        pause = min(interval, 0.02)
        while True:
            began = time.monotonic()
            run = self.run(run_id)
            # A large run takes long to read, and watching must not slow it down.
            rest = max(pause, 10 * (time.monotonic() - began))
            yield run
            if run.stopped:
                return
            self._wait(run_id, rest, min(interval, 0.1))
            pause = min(pause * 2, interval)

    def wait(self, run_id: str, timeout: float | None = None) -> Run:
        """The run once it has stopped, or as it stands when the timeout passes."""
        self._wait(run_id, timeout, 0.05)
        return self.run(run_id)

    @explained
    def why_no_worker(self, run_id: str) -> str | None:
        """A sentence if no live worker can take the run, and otherwise None."""
        fields = self._backend.fields(run_id)
        return self._backend.targeting.why_no_worker(fields["lane"], fields["cloud_label"])

    def pause(self, run_id: str) -> Run:
        """Stop new writes. One that is already out is watched until its outcome is known."""
        return self._backend.steer(run_id, "pause", reason="person")

    def cancel(self, run_id: str) -> Run:
        """Stop for good. Nothing is deleted, and what was made stays owned."""
        return self._backend.steer(run_id, "cancel")

    def resume(
        self,
        run_id: str,
        *,
        assume: Literal["done", "not-done"] | None = None,
        operation: str | None = None,
    ) -> Run:
        """Continue a paused or failed run, perhaps with a verdict on one operation's lost write."""
        number = steering.operation_in_doubt(self.run(run_id), assume, operation)
        targeting, fields = self._backend.targeting, self._backend.fields(run_id)
        if not Target.of_lane(fields["lane"]).account and len(targeting.accounts()) > 1:
            raise Conflict(
                f"Run {run_id} never learned its account, and there are several. "
                f"End it with `moorage cancel {run_id}`, and ask again, naming the account."
            )
        target = steering.target_on_resume(targeting, fields)
        return self._backend.steer(
            run_id, "resume", assume=assume, op=number, **target.script_arguments()
        )

    def approve(self, run_id: str, plan_hash: str | None = None) -> Run:
        """With `plan_hash`, only if that is still the run's plan."""
        return self._backend.steer(run_id, "approve", plan_hash=plan_hash)

    @explained
    def stacks(self, name: str | None = None, *, account: str | None = None) -> list[OwnedStack]:
        """What is owned in this cloud, or only by one stack or in one account."""
        return owned_stacks.owned_stacks(self._store, self._backend.targeting, name, account)

    @explained
    def forget(
        self, stack: str, resource: str | None = None, *, account: str | None = None
    ) -> list[str]:
        """Give up ownership without deleting anything. Answers with the resources given up."""
        return owned_stacks.forget(
            self._store, self._backend.targeting, self._backend.caller, stack, resource, account
        )

    def _wait(self, run_id: str, timeout: float | None, interval: float) -> None:
        end = None if timeout is None else time.monotonic() + timeout
        while not self.summary(run_id).stopped:
            left = interval if end is None else end - time.monotonic()
            if left <= 0:
                return
            time.sleep(min(interval, left))


def backend_of(moorage: Moorage) -> RunService:
    """For Moorage's own doors. A function, since a method or an attribute would be a promise."""
    return moorage._backend


def hosted(moorage: Moorage, configuration: "Configuration") -> Moorage:
    """The same connection, for requests that come from others through this process."""
    other = copy(moorage)
    targeting = moorage._backend.targeting.hosted(configuration)
    other._backend = dataclasses.replace(moorage._backend, targeting=targeting)
    return other


def login_name() -> str:
    with suppress(OSError, KeyError):  # a container may run as a user with no name
        return getpass.getuser()
    return "unknown"
