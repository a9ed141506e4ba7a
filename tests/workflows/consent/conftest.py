import pytest

from support.consent import edge
from support.running_clusters import INSTANT, seed
from support.world import World


@pytest.fixture
def bare(redis_server):
    return World(redis_server.client, durations=INSTANT)


@pytest.fixture
def world(bare):
    """Stack shop owns pool edge, with 3 workers in one zone."""
    seed(bare, "classic", zones=1, version="1.35")
    assert bare.apply(edge(3)).state == "succeeded"
    bare.clock.sleep(400)
    return bare
