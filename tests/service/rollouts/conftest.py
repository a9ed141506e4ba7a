from functools import partial

import pytest

from support.rollouts import seed_fleet


@pytest.fixture
def seeded(world, tmp_path, monkeypatch):
    """Takes the fleet's size, and sections of the service's file."""
    return partial(seed_fleet, world, tmp_path, monkeypatch)


@pytest.fixture
def five(seeded):
    return seeded()
