import pytest

from support.iks_stacks import classic_pool


@pytest.fixture
def shell(bare_shell):
    bare_shell.world.sim.seed_cluster("shop")
    return bare_shell


@pytest.fixture
def pool(shell):
    """A stack with one pool in one zone, on the cluster that the shell's cloud starts with."""
    return shell.stack(edge=classic_pool())
