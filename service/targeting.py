"""Which cloud and account a caller means, and whether any worker serves it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ..config.settings import Settings
from ..errors import InvalidInput
from ..ledger import reading
from ..ledger.store import Store
from ..ledger.target import Target

if TYPE_CHECKING:
    from ..cloud.session import Client


class Targeting:
    def __init__(self, settings: Settings, store: Store, client: "Client | None") -> None:
        self._settings, self._store, self._client = settings, store, client
        self.any_account = Target(settings.cloud_id, settings.read_only)

    @property
    def has_own_key(self) -> bool:
        return self._settings.credentials is not None

    def target(self, declared_account: str | None = None) -> Target:
        """Raises CallFailed if the caller has a key and IAM does not confirm it.

        A caller's own key decides the account, so that a worker which happens to hold another
        account's never takes the run. Without one, the stack or the workers decide.
        """
        if self.has_own_key:
            return replace(self.any_account, account=self._own_account())
        accounts = sorted({target.account for target in self._served()} - {""})
        if declared_account or len(accounts) < 2:
            return replace(self.any_account, account=declared_account or next(iter(accounts), ""))
        raise InvalidInput(
            f"Workers serve several accounts ({', '.join(accounts)}). Say which is meant: "
            "set IBMCLOUD_API_KEY, or put `account_id` in the stack."
        )

    def why_no_worker(self, lane: str, cloud_label: str) -> str | None:
        wanted = Target.of_lane(lane)
        workers = reading.live_workers(self._store)
        for worker in workers:
            served = Target.of_lane(worker.lane)
            if served == wanted or (
                replace(served, account="") == replace(wanted, account="")
                and "" in (served.account, wanted.account)
            ):
                return None
        needed = _describe(wanted, cloud_label)
        others = sorted({_describe(Target.of_lane(w.lane), w.cloud_label) for w in workers})
        running = f" Those running serve {'; '.join(others)}." if others else ""
        return f"No worker can take this run. Start `moorage worker` for {needed}.{running}"

    def _served(self) -> list[Target]:
        targets = (Target.of_lane(worker.lane) for worker in reading.live_workers(self._store))
        return [target for target in targets if replace(target, account="") == self.any_account]

    def _own_account(self) -> str:
        if self._client is None:
            from ..cloud.session import Client

            self._client = Client(self._settings)
        return self._client.account_id()


def _describe(target: Target, cloud_label: str) -> str:
    account = f", account {target.account}" if target.account else ""
    return f"{cloud_label}{account}{', read-only' if target.read_only else ''}"
