"""A cluster's name is unique in its account and region, and no further."""

import pytest

from moorage.errors import Conflict
from moorage.simulator import Simulator


def test_two_regions_may_each_be_seeded_with_a_cluster_of_one_name():
    sim = Simulator()
    ids = {sim.seed_cluster("shop"), sim.seed_cluster("shop", zones=["fra02"])}

    assert {cluster.id for cluster in sim.inventory("cluster")} == ids
    assert len(ids) == 2
    with pytest.raises(Conflict, match="in eu-de"):
        sim.seed_cluster("shop", "vpc-gen2", zones=["eu-de-1"])
