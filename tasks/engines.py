"""Gives each task to the engine whose API key is for its run's account."""

from collections.abc import Callable

from ..config.settings import Settings
from ..errors import InvalidInput
from ..ledger import reading
from ..ledger.leases import PLAN
from ..ledger.store import Store, explained_failures
from ..ledger.target import NO_ACCOUNT, Target
from ..service.runs.targeting import Targeting
from ..transport.session import Client
from ..workflows.engine import Engine
from ..workflows.model.results import Result
from .identity import WorkerIdentity

_MOST_REMEMBERED = 10_000


class _NoAccount(Client):
    """The planner asks for the account first, and fails the run with this answer."""

    def account_id(self) -> str:
        raise InvalidInput(
            "There are several accounts, and this request does not say which is meant. "
            "Ask again with --account, or put `account` in the stack."
        )


class Engines:
    def __init__(
        self,
        identity: WorkerIdentity,
        targeting: Targeting,
        store: Store,
        engine_with: Callable[[Client], Engine],
        keyless: Client,
    ) -> None:
        self._identity, self._targeting, self._store = identity, targeting, store
        self._engines = {key: engine_with(key.client) for key in identity.keys}
        self._refusing = engine_with(_NoAccount(Settings(), {}))
        self._keyless = engine_with(keyless)
        self._accounts: dict[str, str] = {}  # by run: once it has one, it never changes

    def run(self, run_id: str, number: str, link: str) -> Result:
        with explained_failures():
            engine = self._engine_for(self._account_of(run_id), link)
        return engine.run(run_id, number, link) if engine else Result("skipped")

    def _engine_for(self, account: str, link: str) -> Engine | None:
        if account == NO_ACCOUNT:
            return self._keyless
        if not account:  # it was requested while no worker was up to say which accounts exist
            if link != PLAN:
                return None
            own = {target.account for target in self._identity.targets()}
            if len(own | self._targeting.accounts()) > 1:
                return self._refusing
        key = self._identity.key_for(account, plans=link == PLAN)
        return key and self._engines[key]

    def _account_of(self, run_id: str) -> str:
        if account := self._accounts.get(run_id):
            return account
        if len(self._accounts) >= _MOST_REMEMBERED:
            self._accounts.clear()
        lane = reading.lane_of(self._store, run_id)
        account = self._accounts[run_id] = lane and Target.of_lane(lane).account
        return account
