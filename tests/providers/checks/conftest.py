import pytest

from support.running_clusters import INSTANT
from support.world import World


@pytest.fixture
def world(redis_server):
    return World(redis_server.client, durations=INSTANT)
