"""Which runs a worker may take: those for its own cloud and mode, in the accounts of its keys."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..config.settings import Settings
from ..errors import ONLY_KEYLESS, InvalidInput
from ..ledger import reading
from ..ledger.leases import WorkerInfo
from ..ledger.store import Store
from ..ledger.target import Target
from ..service.access.accounts import AccountKey, account_keys
from ..service.configuration.loading import Configuration
from ..transport.calls import CallFailed
from ..transport.session import Client

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Key:
    """One set of credentials, and what signing in with them has shown."""

    client: Client
    named: AccountKey | None = None  # None for the key in the worker's own settings
    account: str = ""  # once signing in has confirmed it
    problem: str = ""
    rejected: bool = False  # the problem lasts until a person acts
    misplaced: bool = False  # it is of another account than the configuration says

    def sign_in(self) -> None:
        if self.account or self.misplaced:
            return
        try:
            account = self.client.account_id()
            if self.named:
                self.misplaced = account != self.named.account
                self.named.require_account(account)
        except (CallFailed, InvalidInput) as error:
            source = f"With {self.named.variable}: " if self.named and not self.misplaced else ""
            if self.misplaced or not self.problem:
                log.error("Cannot sign in: %s%s", source, error)
            self.problem = f"{source}{error}"
            self.rejected = not isinstance(error, CallFailed) or error.permanent
        else:
            self.account, self.problem = account, ""


def worker_keys(
    settings: Settings, configuration: Configuration, connect: Callable[[Settings], Client]
) -> list[Key]:
    """A worker with no key at all still has one entry, whose problem says so."""
    named = account_keys(configuration)
    keys = [Key(connect(each.settings(settings)), each) for each in named]
    own = settings.credentials
    is_named = own and not own.profile_id and own.api_key in (each.value for each in named)
    return keys if is_named or (keys and not own) else [Key(connect(settings)), *keys]


class WorkerIdentity:
    """A lane is the ledger's line of due runs for one cloud, mode and account."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        configuration: Configuration,
        keys: Sequence[Key],
        store: Store,
    ) -> None:
        self.keys, self._store = keys, store
        self.queue = f"moorage.{name}"
        self._unassigned = Target(settings.cloud_id, settings.read_only)
        self._info = WorkerInfo(name, self._unassigned.lane, self.queue, settings.cloud_label)
        self._configured = {account.id for account in configuration.accounts.values()}
        self._unserved: dict[Key, list[str]] = {}

    def infos(self) -> list[WorkerInfo]:
        """One for each account, and one without an account for the keys that have none."""
        infos = [replace(self._info, lane=target.lane) for target in self.targets()]
        if lacking := [key.problem for key in self.keys if not key.account]:
            infos.append(replace(self._info, problem=" ".join(filter(None, lacking))))
        return infos or [replace(self._info, problem=ONLY_KEYLESS)]

    def targets(self) -> list[Target]:
        accounts = dict.fromkeys(key.account for key in self.keys if key.account)
        return [replace(self._unassigned, account=account) for account in accounts]

    def target(self) -> Target:
        return next(iter(self.targets()), self._unassigned)

    @property
    def signing_in(self) -> bool:
        return any(not (key.account or key.problem) for key in self.keys)

    def lanes(self) -> list[str]:
        lanes = [target.lane for target in self.targets()]
        if lanes and all(key.account or key.problem for key in self.keys):
            lanes.append(self._unassigned.lane)
        lanes += (
            lane for key in self.keys if not key.account for lane in self._unserved.get(key, ())
        )
        return list(dict.fromkeys([*lanes, self._unassigned.without_key().lane]))

    def sign_in(self, key: Key) -> None:
        """Called until it succeeds."""
        key.sign_in()
        if not key.account:
            self._unserved[key] = self._unserved_lanes(key)

    def key_for(self, account: str, *, plans: bool) -> Key | None:
        """The key to work with in this account, or any if a run has no account yet.

        One that cannot sign in is given only where it would fail the run with its reason.
        """
        for key in self.keys:
            if key.account and account in ("", key.account):
                return key
        for key in self.keys:
            if self._fails_for(key, account):
                key.sign_in()
                # It may yet sign in, to another account. A planner would notice; a step would not.
                if self._fails_for(key, account) and (plans or key.rejected):
                    return key
        return None

    def _fails_for(self, key: Key, account: str) -> bool:
        """Whether the key has no token, and may have been meant for this account."""
        if key.account or key.misplaced:
            return False
        return account == key.named.account if key.named else account not in self._configured

    def _unserved_lanes(self, key: Key) -> list[str]:
        """For a key that cannot sign in, and so cannot write: the lanes that no worker serves.
        Their runs then fail with the reason instead of waiting in silence."""
        served = {
            lane
            for worker in reading.live_workers(self._store)
            if (target := Target.of_lane(worker.lane)).account
            for lane in (worker.lane, replace(target, account="").lane)
        }
        return [
            lane
            for lane in reading.busy_lanes(self._store)
            if lane not in served and lane.startswith(self._unassigned.lane)
            if not Target.of_lane(lane).keyless
            if self._fails_for(key, Target.of_lane(lane).account)
        ]
