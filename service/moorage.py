"""The public Python API: a thin class around `RunService`, with signatures that stay."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

from ..config.redis_url import REDIS_PATIENCE_SECONDS
from ..config.settings import Settings
from ..stacks.model import Stack
from ..stacks.rollouts.model import Rollout
from .inventory.models import ClusterStatus, Selection
from .runs.models import Event, OwnedStack, Run, RunState, RunSummary
from .runs.requests import action_request, stack_request
from .runs.run_service import RunService
from .runs.starting import Start


class Moorage:
    """Starts, watches and steers runs. Workers do the planning and the work.

    The methods that start a run answer at once. With `dry_run`, the run stops after planning,
    is not listed, and `Run.plan()` gives its plan. `confirmed_plan` is the hash of a plan that a
    person has seen: the run is refused if its own differs. `account` is a name from the service's
    configuration, or an id.
    """

    def __init__(self, redis_url: str | None = None) -> None:
        """Reads the same environment variables as the command line."""
        self._service = RunService.connect(Settings.from_env(), redis_url)

    @classmethod
    def _around(cls, service: RunService) -> Self:
        moorage = cls.__new__(cls)
        moorage._service = service
        return moorage

    def acting_as(self, name: str, via: str) -> Self:
        """The same connection, with another name in the history."""
        return self._around(self._service.acting_as(name, via))

    def apply(
        self,
        stack: Stack | Rollout,
        *,
        prune: bool = False,
        replace: Sequence[str] = (),
        account: str | None = None,
        dry_run: bool = False,
        idempotency_key: str | None = None,
        confirmed_plan: str | None = None,
    ) -> Run:
        request = stack_request("apply", stack, self._service.settings.region, prune, replace)
        how = Start(account, dry_run, idempotency_key, confirmed_plan)
        return self._service.start(request, how)

    def destroy(
        self,
        stack: Stack | Rollout,
        *,
        account: str | None = None,
        dry_run: bool = False,
        idempotency_key: str | None = None,
        confirmed_plan: str | None = None,
    ) -> Run:
        request = stack_request("destroy", stack, self._service.settings.region)
        how = Start(account, dry_run, idempotency_key, confirmed_plan)
        return self._service.start(request, how)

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
        request = action_request(
            action, params, region or self._service.settings.region, bool(region)
        )
        how = Start(account, dry_run, idempotency_key, confirmed_plan)
        return self._service.start(request, how)

    def run(self, run_id: str) -> Run:
        return self._service.run(run_id)

    def summary(self, run_id: str) -> RunSummary:
        """A run without its operations, at the same cost however many it has."""
        return self._service.summary(run_id)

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
        return self._service.runs(
            subject=subject, account=account, state=state, before=before, limit=limit
        )

    def events(self, run_id: str, after: int = 0) -> list[Event]:
        return self._service.events(run_id, after)

    def watch(self, run_id: str, interval: float = 0.25) -> Iterator[Run]:
        """The run as it stands, again and again, until it has stopped."""
        return self._service.watch(run_id, interval, REDIS_PATIENCE_SECONDS)

    def wait(self, run_id: str, timeout: float | None = None) -> Run:
        """The run once it has stopped, or as it stands when the timeout passes."""
        self._service.wait(run_id, timeout, 0.05, REDIS_PATIENCE_SECONDS)
        return self.run(run_id)

    def why_no_worker(self, run_id: str) -> str | None:
        """A sentence if no live worker can take the run, and otherwise None."""
        return self._service.why_no_worker(run_id)

    def pause(self, run_id: str) -> Run:
        """Stop new writes. One that is already out is watched until its outcome is known."""
        return self._service.pause(run_id)

    def cancel(self, run_id: str) -> Run:
        """Stop for good. Nothing is deleted, and what was made stays owned."""
        return self._service.cancel(run_id)

    def resume(
        self,
        run_id: str,
        *,
        assume: Literal["done", "not-done"] | None = None,
        operation: str | None = None,
    ) -> Run:
        """Continue a paused or failed run, perhaps with a verdict on one operation's lost write."""
        return self._service.resume(run_id, assume=assume, operation=operation)

    def approve(self, run_id: str, plan_hash: str | None = None) -> Run:
        """With `plan_hash`, only if that is still the run's plan."""
        return self._service.approve(run_id, plan_hash)

    def skip(self, run_id: str, cluster: str) -> Run:
        """Leave one cluster out of a rollout. If it is under way, its run is cancelled."""
        return self._service.order(run_id, "skip", cluster)

    def retry(self, run_id: str, cluster: str) -> Run:
        """Go on with one cluster of a rollout that failed or was skipped."""
        return self._service.order(run_id, "retry", cluster)

    def override(self, run_id: str, *, lasts: str, reason: str) -> Run:
        """Lift a run's window and freezes for a time such as `2h`. Health checks still hold."""
        return self._service.override(run_id, lasts, reason)

    def report(self, run_id: str) -> str:
        """What a rollout has done, and who decided what, in Markdown."""
        return self._service.report(run_id)

    def stacks(self, name: str | None = None, *, account: str | None = None) -> list[OwnedStack]:
        """What is owned in this cloud, or only by one stack or in one account."""
        return self._service.stacks(name, account=account)

    def clusters(
        self,
        name: str | None = None,
        *,
        account: str | None = None,
        region: str | None = None,
        version: str | None = None,
        tags: Sequence[str] = (),
        outdated: bool = False,
        with_tags: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[ClusterStatus]:
        """The clusters of every account, as workers read them now. It waits for them all.

        A `name` that is no pattern also gives pools and workers. What cannot be read is a row
        with an `error`. `progress` is told how many clusters are read, and of how many.
        """
        selection = Selection.checked(
            name=name,
            account=account,
            region=region,
            version=version,
            tags=tags,
            outdated=outdated,
            with_tags=with_tags,
        )
        return self._service.clusters(selection, progress)

    def forget(
        self, stack: str, resource: str | None = None, *, account: str | None = None
    ) -> list[str]:
        """Give up ownership without deleting anything. Answers with the resources given up."""
        return self._service.forget(stack, resource, account=account)
