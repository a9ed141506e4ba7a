"""Takes the questions of `moorage clusters` that are for this worker's accounts."""

import logging
import threading
import time
from functools import partial

from ..ledger import surveys
from ..ledger.store import LEDGER_FAILURES, Store
from ..ledger.target import Target
from ..service.inventory.survey import answer
from .identity import WorkerIdentity

log = logging.getLogger(__name__)

# Bounds how long an account that has just signed in goes unheard.
LISTEN_SECONDS = 0.5
SIGNING_IN_SECONDS = 0.05


def take_survey(store: Store, identity: WorkerIdentity) -> None:
    """Each gets a thread outside Celery's pool, so that a long list holds up no run."""
    if not (lanes := [target.lane for target in identity.targets() if target.account]):
        time.sleep(SIGNING_IN_SECONDS)
    elif taken := surveys.take(store, lanes, LISTEN_SECONDS):
        threading.Thread(target=_answer, args=[store, identity, *taken], daemon=True).start()


def _answer(store: Store, identity: WorkerIdentity, lane: str, survey: str) -> None:
    key = identity.key_for(Target.of_lane(lane).account, plans=False)
    assert key, "it listens only for accounts that it has signed in to"
    try:
        session = partial(key.client.session, since=time.monotonic(), patient=True)
        answer(store, lane, survey, session)
    except LEDGER_FAILURES as error:  # the caller asks again
        log.warning("A list of clusters was cut short: %s", error)
