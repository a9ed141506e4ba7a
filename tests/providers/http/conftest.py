import pytest

from support.widget_api import WidgetApi


@pytest.fixture
def api(world):
    """The widget API, as the only thing that `world` can reach."""
    world.transport = WidgetApi(world.clock)
    world.restart()
    return world.transport
