import pytest

from support.kube_apiserver import RoutingTransport, kube_apiserver
from support.kube_stacks import stack_of


@pytest.fixture(scope="package")
def server():
    with kube_apiserver() as running:
        yield running


@pytest.fixture
def namespace(server):
    return server.new_namespace()


@pytest.fixture
def sent(world, server):
    """The writes that reach the API server, which the simulated cluster `shop` now points at."""
    world.sim.set_kubeconfig(world.sim.seed_cluster("shop"), server.kubeconfig)
    world.transport = RoutingTransport(server, world.transport)
    world.restart()
    yield world.transport.writes
    world.transport.close()


@pytest.fixture
def app(namespace, sent):
    return lambda *documents, **attributes: stack_of(*documents, namespace=namespace, **attributes)


@pytest.fixture
def settings(namespace):
    return f"/api/v1/namespaces/{namespace}/configmaps/settings"
