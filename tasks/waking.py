"""The loop that publishes whatever is due. Every worker runs one; there is no leader."""

import random
import time
from typing import Protocol

from ..ledger.leases import Leases
from .chains import Chains
from .threads import Threads

# Bounds how long a run that another process started, or woke, goes unnoticed.
IDLE_SECONDS = 0.1
# A busy worker lets a few threads come free first, so that one claim serves several.
GATHER_SECONDS = 0.01
# Few enough to be made, one after another, well within their claim.
POLLS_PER_THREAD = 8
SHARE_KEPT_FROM_POLLS = 1 / 8


class Identity(Protocol):
    @property
    def signing_in(self) -> bool: ...

    def lanes(self) -> list[str]: ...


class Waker:
    def __init__(
        self, leases: Leases, identity: Identity, threads: Threads, chains: Chains
    ) -> None:
        self._leases, self._identity = leases, identity
        self._threads, self._chains = threads, chains

    def wake_due(self) -> None:
        threads, pause = self._threads, IDLE_SECONDS
        if threads.free() < threads.total // 2:
            time.sleep(GATHER_SECONDS)
        threads.freed.clear()
        lanes = self._identity.lanes()
        # A claim serves them in order, and a busy account must not crowd out the others.
        random.shuffle(lanes)
        if (free := threads.free()) > 0:
            kept_free = int(threads.total * SHARE_KEPT_FROM_POLLS)
            claim = self._leases.claim(lanes, free, POLLS_PER_THREAD, kept_free)
            threads.behind = claim.seconds_to_next == 0
            if claim.due:
                self._chains.publish(claim.due, free - kept_free)
            if threads.behind and not claim.due:
                pause = IDLE_SECONDS / 2  # only polls are due, and they wait for a thread
            elif claim.seconds_to_next is not None:
                pause = min(pause, claim.seconds_to_next)
        # Once a key has signed in, its account's runs should not wait for the next round.
        threads.freed.wait(min(pause, GATHER_SECONDS) if self._identity.signing_in else pause)
