import gc
import os
import signal

import pytest

from moorage import credentials
from support.browser import pytest_collection_modifyitems, pytest_terminal_summary  # noqa: F401
from support.fleet import Fleet
from support.redis_server import RedisServer
from support.shell import bare_shell  # noqa: F401
from support.surveys import listen  # noqa: F401
from support.world import World


def pytest_collection_finish():
    """Otherwise every full collection of garbage walks through all the tests and libraries."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True, scope="session")
def _no_real_cloud():
    """A developer's own key, Redis or configuration must never reach a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("IBMCLOUD_", "IC_", "BM_", "BLUEMIX_", "MOORAGE_", "SLACK_")):
                patch.delenv(name)
        # Output must not depend on the terminal that the tests were started from.
        for name in ("COLUMNS", "LINES", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_works():
    """A shell's background job ignores SIGINT, and so would every process that a test starts."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _no_earlier_tokens():
    """Every error and log line is searched for each token, so those of other tests cost time."""
    credentials._issued.clear()


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def world(redis_server):
    return World(redis_server.client)


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        yield fleet
