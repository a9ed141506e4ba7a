import json

import pytest

from moorage.errors import InvalidInput
from moorage.simulator import Fault
from support.sim_user import SimUser

POOLS = "/v1/clusters/shop/workerpools"


def answers(way=None, seed=0):
    user = SimUser(seed=seed)
    user.sim.seed_cluster("shop")
    clean = user.get(POOLS).json()
    user.sim.add_faults(Fault("spoiled", state=way))
    return clean, [user.get(POOLS).json() for _ in range(200)]


def test_the_seed_decides_what_is_spoiled():
    assert answers() == answers()
    assert len({json.dumps(body) for body in answers()[1]}) > 20


def test_each_way_spoils_whole_bodies_and_single_fields():
    [pool], nulls = answers("null")
    without_zones = {name: value for name, value in pool.items() if name != "zones"}

    assert all(body in nulls for body in (None, [None], [pool | {"zones": None}]))
    assert all(body in answers("missing")[1] for body in ({}, [without_zones]))
    assert [pool | {"zones": "spoiled"}] in answers("wrong_type")[1]


def test_an_unknown_way_is_refused():
    with pytest.raises(InvalidInput, match="Did you mean 'null'"):
        answers("nul")
