from contextlib import ExitStack

import pytest

from support.api import serving, write_configuration
from support.console import Person


@pytest.fixture
def serve(world, redis_server, tmp_path):
    """Starts the API with these sections. `api.person(name)` is someone who is signed in to it."""
    world.sim.seed_cluster("dev")

    def serve(**sections):
        path = write_configuration(tmp_path, **sections)
        api = stack.enter_context(serving(world, redis_server, path))

        def person(name=None, **options):
            someone = stack.enter_context(Person(api.base_url, **options))
            return someone.sign_in(name) if name else someone

        api.person = person
        return api

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def api(serve):
    return serve(approvals={"required_for": ["delete", "replace"]})
