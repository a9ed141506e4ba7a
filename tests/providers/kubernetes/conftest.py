import pytest

from support.kube_apiserver import kube_apiserver


@pytest.fixture(scope="package")
def server():
    with kube_apiserver() as running:
        yield running


@pytest.fixture
def namespace(server):
    return server.new_namespace()
