import threading
from functools import partial

import pytest

from moorage.ledger.leases import Leases
from moorage.sdk.registry import APIS
from moorage.tasks import surveys
from moorage.tasks.identity import WorkerIdentity, worker_keys
from moorage.transport.session import Client


@pytest.fixture
def listen(world, monkeypatch):
    """Starts what answers `clusters` on a worker, for the world as it is now configured.

    That gives its heartbeat, to be called again once virtual time has passed.
    """
    monkeypatch.setattr(surveys, "LISTEN_SECONDS", 0.02)
    stop, threads = threading.Event(), []

    def start():
        configuration = world.service.configuration
        connect = partial(Client, apis=APIS, transport=world.transport, sleep=lambda _: None)
        keys = worker_keys(world.settings, configuration, connect)
        identity = WorkerIdentity("surveyor", world.settings, configuration, keys, world.store)
        for key in keys:
            identity.sign_in(key)
        heartbeat = partial(Leases(world.store, "surveyor").heartbeat, *identity.infos())
        heartbeat()

        def serve():
            while not stop.is_set():
                surveys.take_survey(world.store, identity)

        threads.append(threading.Thread(target=serve))
        threads[-1].start()
        return heartbeat

    yield start
    stop.set()
    for thread in threads:
        thread.join()
