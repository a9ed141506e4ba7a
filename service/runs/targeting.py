"""Which cloud and account a caller means, and whether any worker serves it."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Self

from ...config.settings import Settings
from ...errors import Forbidden, InvalidInput
from ...ledger import reading
from ...ledger.ownership import Ownership
from ...ledger.store import Store
from ...ledger.target import NO_ACCOUNT, Target
from ...sdk.registry import APIS
from ...stacks.model import Stack
from ...transport.calls import CallFailed
from ...workflows.model.request import Request
from ..access.accounts import is_account_id, no_such_account
from .keyless import keyless_account

if TYPE_CHECKING:
    from ...transport.session import Client
    from ..configuration.loading import Configuration

Within = Collection[str] | None  # the ids of the accounts that a limited caller may reach


class Targeting:
    def __init__(self, settings: Settings, store: Store, client: "Client | None") -> None:
        self._settings, self._store = settings, store
        self._client = cache(lambda: client or _new_client(settings))
        self.serves_others = False
        self.any_account = Target(settings.cloud_id, settings.read_only)

    @cached_property
    def configuration(self) -> "Configuration":
        """Read on first use, so that a broken file keeps nobody from stopping a run."""
        from ..configuration.loading import load_configuration

        return load_configuration(self._settings.config_path)

    def for_others(self, configuration: "Configuration") -> Self:
        """In such a process, its own key does not say which account a request means."""
        other = copy(self)
        other.serves_others, other.configuration = True, configuration
        return other

    @property
    def has_own_key(self) -> bool:
        return self._settings.credentials is not None

    def own_account(self) -> str:
        """That of this process's key. Raises CallFailed if IAM does not confirm it."""
        return self._client().account_id()

    def accounts(self) -> set[str]:
        """The ids of those that are configured, served, or were lately one of several."""
        configured = {each.id for each in self.configuration.accounts.values()}
        recent = reading.recent_accounts(self._store, self.any_account.lane)
        return self.served() | configured | recent

    def served(self) -> set[str]:
        targets = (Target.of_lane(worker.lane) for worker in reading.live_workers(self._store))
        served = {each.account for each in targets if replace(each, account="") == self.any_account}
        return served - {""}

    def target_of(self, request: Request, account: str | None, within: Within = None) -> Target:
        """As `target`, but a request that needs no key is given the lane that all workers serve."""
        stack = request.stack
        if request.rollout:  # only its children need keys
            return self.any_account.without_key()
        if not request.needs_account:
            if account is not None or (stack and stack.account):
                named = self.target(account, stack, within).account
            else:
                named = stack.account_id if stack else None
            if kept := keyless_account(self._store, self.any_account.cloud, request, named):
                if kept != NO_ACCOUNT:
                    self._require_within(kept, within)
                return self.any_account.without_key(kept)
        return self.target(account, stack, within)

    def target(
        self, account: str | None = None, stack: Stack | None = None, within: Within = None
    ) -> Target:
        """An account that is named wins. Then the caller's own key decides, so that a worker which
        happens to hold another account's never takes the run. Then the stack's `account_id` does.

        Raises CallFailed if it depends on a key that IAM does not confirm.
        """
        declared = stack.account_id if stack else None
        names = [name for name in (account, stack and stack.account) if name is not None]
        if named := [self.account_id(name, within) for name in names]:
            if stack:
                self._require_one(stack, [*named, *filter(None, [declared])], within)
            chosen = named[0]
        else:
            chosen = self._implied(stack, within)
        self._require_within(chosen, within)
        return replace(self.any_account, account=chosen)

    def account_id(self, name_or_id: str, within: Within = None) -> str:
        """Raises for what is neither, so that a misspelt name never waits for a worker."""
        named = self.configuration.accounts
        account = self.configuration.account_id(name_or_id)
        self._require_within(account, within)
        known = (
            account in self.accounts()
            or is_account_id(account)
            or any(
                e.account == account for e in Ownership.all_in(self._store, self.any_account.cloud)
            )
            or (account and self.has_own_key and self._is_own(account))
        )
        if not known:
            raise InvalidInput(no_such_account(name_or_id, named))
        return account

    def account_name(self, account_id: str) -> str:
        """Its id, if it has no name or the configuration cannot be read. Empty for none."""
        if account_id == NO_ACCOUNT:
            return ""
        try:
            has_file = self.serves_others or self._settings.config_path
            return self.configuration.account_name(account_id) if has_file else account_id
        except InvalidInput:
            return account_id

    def why_no_worker(self, lane: str, cloud_label: str, *, name_others: bool = True) -> str | None:
        wanted = Target.of_lane(lane)
        if wanted.guard:
            alive = wanted.guard in reading.live_guards(self._store)
            return None if alive else "Its `moorage guard` has stopped. Run that command again."
        workers = reading.live_workers(self._store)
        problems = set[str]()
        for worker in workers:
            served = Target.of_lane(worker.lane)
            if replace(served, account="") != replace(wanted, account=""):
                continue
            if wanted.keyless:
                return None
            if worker.problem:
                problems.add(f"Worker {worker.name} cannot sign in: {worker.problem}")
            elif served == wanted or "" in (served.account, wanted.account):
                return None
        needed = self._describe(wanted, cloud_label)
        text = f"No worker can take this run. Start `moorage worker` for {needed}."
        if not name_others:
            return text
        others = {
            self._describe(Target.of_lane(w.lane), w.cloud_label) for w in workers if not w.problem
        }
        running = [f"Those running serve {'; '.join(sorted(others))}."] if others else []
        return " ".join([text, *running, *sorted(problems)])

    def _implied(self, stack: Stack | None, within: Within) -> str:
        declared = stack and stack.account_id
        if self.has_own_key and not self.serves_others:
            own = self.own_account()
            if stack and declared and declared != own and self.accounts() - {own}:
                raise InvalidInput(
                    f"Stack {stack.name} is for account {self.account_name(declared)}, but the API "
                    f"key belongs to {self.account_name(own)}. Unset the key, or give --account."
                )
            return own
        accounts = self.accounts()
        if self.has_own_key and len(accounts) < 2:
            own = self.own_account()
            if accounts <= {own}:
                return own
            accounts.add(own)
        if declared:
            return declared
        if len(accounts) == 1 or (not accounts and within is None):
            return next(iter(accounts), "")
        how = "give `account`" if self.serves_others else "give --account, set IBMCLOUD_API_KEY"
        if within is not None:
            raise InvalidInput(f"Say which account is meant: {how}. {self._reachable(within)}")
        raise InvalidInput(
            f"There are several accounts ({self._listed(accounts)}). Say which is meant: {how}, "
            "or put `account` in the stack."
        )

    def _is_own(self, account: str) -> bool:
        try:
            return self.own_account() == account
        except CallFailed:
            return False

    def _require_one(self, stack: Stack, accounts: list[str], within: Within) -> None:
        for other in accounts[1:]:
            self._require_within(other, within)
            if other != accounts[0]:
                raise InvalidInput(
                    f"Account {self.account_name(accounts[0])} is named, but stack {stack.name} "
                    f"is for account {self.account_name(other)}. Correct one of the two."
                )

    def _require_within(self, account: str, within: Within) -> None:
        """In the same words whether or not the account exists."""
        if within is not None and account not in within:
            raise Forbidden(f"That account is out of your reach. {self._reachable(within)}")

    def _reachable(self, within: Collection[str]) -> str:
        return (
            f"Your `accounts` in the service's configuration are: {self._listed(within) or 'none'}."
        )

    def _listed(self, accounts: Collection[str]) -> str:
        return ", ".join(sorted(map(self.account_name, accounts)))

    def _describe(self, target: Target, cloud_label: str) -> str:
        account = (
            f", account {self.account_name(target.account)}"
            if target.account and not target.keyless
            else ""
        )
        return f"{cloud_label}{account}{', read-only' if target.read_only else ''}"


def _new_client(settings: Settings) -> "Client":
    from ...transport.session import Client

    return Client(settings, APIS)
