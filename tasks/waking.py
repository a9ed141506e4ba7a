"""The loop that publishes whatever is due. Every worker runs one; there is no leader."""

import random
import time

from ..ledger.leases import Leases
from .chains import Chains
from .identity import WorkerIdentity
from .slots import Slots

# Bounds how long a run that another process started, or woke, goes unnoticed.
IDLE_SECONDS = 0.1
# A busy worker lets a few threads come free first, so that one claim serves several.
GATHER_SECONDS = 0.01
# Few enough to be made, one after another, well within their claim.
POLLS_PER_THREAD = 8
SHARE_KEPT_FROM_POLLS = 1 / 8


class Waker:
    def __init__(
        self, leases: Leases, identity: WorkerIdentity, slots: Slots, chains: Chains
    ) -> None:
        self._leases, self._identity, self._slots, self._chains = leases, identity, slots, chains

    def wake_due(self) -> None:
        slots, pause = self._slots, IDLE_SECONDS
        if slots.free() < slots.threads // 2:
            time.sleep(GATHER_SECONDS)
        slots.freed.clear()
        lanes = self._identity.lanes()
        # A claim serves them in order, and a busy account must not crowd out the others.
        random.shuffle(lanes)
        if not lanes:
            pause = GATHER_SECONDS
        elif (free := slots.free()) > 0:
            kept_free = int(slots.threads * SHARE_KEPT_FROM_POLLS)
            claim = self._leases.claim(lanes, free, POLLS_PER_THREAD, kept_free)
            slots.behind = claim.seconds_to_next == 0
            if claim.due:
                self._chains.publish(claim.due, free - kept_free)
            if slots.behind and not claim.due:
                pause = IDLE_SECONDS / 2  # only polls are due, and they wait for a thread
            elif claim.seconds_to_next is not None:
                pause = min(pause, claim.seconds_to_next)
        slots.freed.wait(pause)
