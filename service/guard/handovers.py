"""Which objects one invocation of the guard may hand to its command, and which it has.

A retry and a `create_before_destroy` replacement send the same bytes. If the replacement were
given the object that the state holds, Terraform would go on to delete its only copy.
"""

import threading
from collections.abc import Callable, Collection

from ...digests import digest
from ...ledger import reading
from ...ledger.leases import LEASE_SECONDS
from ...ledger.ownership import Ownership
from ...ledger.store import Store
from ...ledger.transitions import guard
from ...sdk.steps import Seen
from ...workflows.model.ownership_errors import GUARD_OWNER
from .abandoned import end_abandoned_runs
from .receipts import Receipt, Words, open_receipts, receipt_of, spelled

# Gives the ids in Terraform's state, or None if that cannot be read.
ReadState = Callable[[], Collection[Words] | None]
Object = tuple[str, str]  # its account and its key


class Handovers:
    def __init__(self, store: Store, cloud: str, scope: str, invocation: str) -> None:
        self._store, self._cloud, self.scope = store, cloud, scope
        self._family = f"guard-{digest(scope)[:10]}-"
        self.guard, self.stack = self._family + invocation, GUARD_OWNER + scope
        self._state: Collection[Words] = ()
        self._earlier: set[str] = set()  # the guards that had ended before the state was read
        self._recovered: dict[Object, str] = {}  # from those, with their ids
        self._handed: dict[Object, str] = {}
        self._lock = threading.Lock()

    def begin(
        self, read_state: ReadState, time_scale: float, sleep: Callable[[float], object]
    ) -> None:
        """Before the command starts. Unless the state can be read, nothing is recovered."""
        self._outwait_the_killed(sleep)
        end_abandoned_runs(self._store, time_scale)
        # In this order, so that a guard which is still writing to the state is not among them.
        guards = {receipt.terms.guard for receipt in self.open_receipts()}
        ended = guards - reading.live_guards(self._store).keys()
        if ended and (state := read_state()) is not None:
            self._state, self._earlier = state, ended
            self._close(lambda each: each.terms.guard in ended and each.is_among(state))

    def end(self, succeeded: bool, read_state: ReadState) -> list[Receipt]:
        """After the command has ended. Gives the receipts that stay open."""
        if succeeded:
            self._close(lambda each: _object(each) in self._handed)
        if self.open_receipts() and (state := read_state()):
            self._close(lambda each: each.is_among(state))
        return self.open_receipts()

    def open_receipts(self) -> list[Receipt]:
        return open_receipts(self._store, self._cloud, self.scope)

    def may_take(self, receipt: Receipt, fingerprint: str, seen: Seen) -> bool:
        terms, ours = receipt.terms, receipt.terms.guard == self.guard
        agrees = terms.fingerprint == fingerprint and receipt.id in ("", seen.id)
        if not agrees or seen.mismatch or self._handed.get(_object(receipt)) == seen.id:
            return False
        if ours:
            return True
        # A receipt may lack the id under which someone has since imported its object.
        in_state = any(each in self._state for each in spelled(terms.spellings, seen.id))
        if terms.guard not in self._earlier or in_state:
            return False
        self._recovered[_object(receipt)] = seen.id
        return True

    def how_it_was_kept(self, receipt: Receipt) -> str:
        if _object(receipt) in self._recovered:
            return "was made by an earlier command, and was handed back"
        return "was made by an earlier try, and was handed back"

    def expect_new(self, owners: Ownership, object_key: str) -> None:
        """A successor can have the very id of the one that was deleted, as a zone does."""
        self._handed.pop((owners.account, object_key), None)
        self._recovered.pop((owners.account, object_key), None)

    def hand_over(self, account: str, object_key: str, object_id: str) -> bool:
        """False if this invocation has done so before."""
        with self._lock:
            is_first = self._handed.get((account, object_key)) != object_id
            self._handed[account, object_key] = object_id
        return is_first

    def refusal_to_delete(self, owners: Ownership, names: Collection[str]) -> str | None:
        """The last defence, for a state that was read wrongly."""
        for (account, object_key), object_id in self._recovered.copy().items():
            if account == owners.account and (object_key in names or object_id in names):
                return (
                    "this command has just recovered it from an earlier one, so the state may "
                    "hold it twice. Check `terraform state list`, then run the command again."
                )
        return None

    def close_deleted(self, owners: Ownership, names: Collection[str]) -> None:
        """Before the delete is sent: closing early costs a 409, and closing late can cost data."""
        named = [receipt_of(owners, owner) for owner in map(owners.owner, names) if owner]
        # While the delete waited its turn, a new object may have taken the name.
        if any(each and each.id and each.id not in names for each in named):
            return
        inside = [receipt_of(owners, owner) for owner in owners.contents(names).values()]
        for receipt in filter(None, named + inside):
            receipt.close(self._store)

    def _close(self, wanted: Callable[[Receipt], bool]) -> None:
        for receipt in filter(wanted, self.open_receipts()):
            receipt.close(self._store)

    def _outwait_the_killed(self, sleep: Callable[[float], object]) -> None:
        """A guard that was just killed looks alive until its heartbeat is missed."""
        involved = {receipt.terms.guard for receipt in self.open_receipts()}
        involved.update(guard.unfinished_runs(self._store).values())
        last_heard = {
            name: until
            for name, until in reading.live_guards(self._store).items()
            if name in involved and name.startswith(self._family)
        }
        deadline = self._store.now() + 2 * LEASE_SECONDS
        while last_heard.items() & reading.live_guards(self._store).items():
            if self._store.now() > deadline:
                return
            sleep(0.1)


def _object(receipt: Receipt) -> Object:
    return receipt.owners.account, receipt.owner.address
