from contextlib import ExitStack

import pytest

from support.api import serving, write_configuration


@pytest.fixture
def serve(world, redis_server, tmp_path):
    """Starts the API with these sections in its configuration."""
    world.sim.seed_cluster("dev")
    with ExitStack() as stack:
        yield lambda **sections: stack.enter_context(
            serving(world, redis_server, write_configuration(tmp_path, **sections))
        )


@pytest.fixture
def api(serve):
    return serve(approvals={"required_for": ["delete", "replace"]})
