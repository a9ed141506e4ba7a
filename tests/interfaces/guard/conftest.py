import pytest

from simulation.direct_redis import DirectRedis
from simulation.guards import Bench


@pytest.fixture
def bench(redis_server):
    with DirectRedis(redis_server.url) as client:
        bench = Bench(client)
        bench.sim.seed_cluster("shop")
        yield bench
