"""What is behind the Python API. Moorage's own doors may use it too; it is not public."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from ...config.settings import Settings
from ...errors import NotFound
from ...ledger import reading
from ...ledger.store import Store, explained_failures
from ...ledger.target import Target
from ...workflows.model.plan import Request
from ..admin.approval_rules import ApprovalRules
from . import steering, views
from .models import Run
from .starting import Caller, start
from .targeting import Targeting

if TYPE_CHECKING:
    from ..configuration.loading import Configuration

P = ParamSpec("P")
R = TypeVar("R")


def explained(method: Callable[P, R]) -> Callable[P, R]:
    @wraps(method)
    def explaining(*args: P.args, **kwargs: P.kwargs) -> R:
        with explained_failures():
            return method(*args, **kwargs)

    return explaining


@dataclass(frozen=True)
class RunService:
    store: Store
    settings: Settings
    targeting: Targeting
    caller: Caller

    @property
    def configuration(self) -> "Configuration":
        return self.targeting.configuration

    @property
    def rules(self) -> ApprovalRules:
        own, target = self.configuration.approval_rule, self.targeting.any_account
        return ApprovalRules(self.store, target, own, str(self.caller))

    @explained
    def start(self, request: Request, **options: Any) -> Run:
        """`options` are those of `starting.start`."""
        if not options.get("dry_run"):
            self._give_rules()
        return self.run(self._run_id_for(request, **options))

    @explained
    def twin(
        self, request: Request, idempotency_key: str | None, account: str | None = None
    ) -> Run | None:
        """The run that this request would join, if any."""
        run_id = self._run_id_for(
            request, account=account, idempotency_key=idempotency_key, peek=True
        )
        return self.run(run_id) if run_id else None

    def steer(self, run_id: str, verb: str, **arguments: Any) -> Run:
        self.fields(run_id)
        if verb == "resume":
            self._give_rules()
        steering.steer(self.store, run_id, verb, self.caller, arguments)
        return self.run(run_id)

    def interrupt(self, run_id: str) -> Run:
        """A pause that the same request lifts, for a command whose own worker is about to stop."""
        return self.steer(run_id, "pause", reason="interrupted")

    @explained
    def run(self, run_id: str) -> Run:
        return views.run_of(self.store, self.fields(run_id))

    @explained
    def fields(self, run_id: str) -> dict[str, Any]:
        """A run as the ledger holds it. Raises NotFound."""
        fields = run_id.isascii() and reading.run_fields(self.store, [run_id])[0]
        if not fields:
            raise no_such_run(run_id)
        return self.described(fields)

    def described(self, fields: dict[str, Any]) -> dict[str, Any]:
        """With what the ledger may lack: the account's name, and an old run's region."""
        return fields | {
            "account_name": self.targeting.account_name(Target.of_lane(fields["lane"]).account),
            "region": fields.get("region") or reading.requested_region(self.store, fields["id"]),
        }

    def _give_rules(self) -> None:
        """The worker that plans the run may have no file."""
        self.rules.tighten(once=self.targeting.is_hosted)

    def _run_id_for(self, request: Request, **options: Any) -> str:
        return start(self.store, self.settings, self.targeting, self.caller, request, **options)


def no_such_run(run_id: str) -> NotFound:
    return NotFound(f"There is no run {run_id[:40]!r}. `moorage runs` lists them.")
