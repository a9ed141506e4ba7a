"""`ignore_changes` keeps what was applied earlier, which may be somebody else's secret."""

import pytest

from support.api import applying, problem
from support.kube_stacks import config_map, secret, stack_of


@pytest.fixture(params=["${secret.DB}", "a literal"])
def value(request, world, monkeypatch):
    monkeypatch.setenv("MOORAGE_SECRET_DB", "canary")
    world.sim.seed_cluster("shop")
    applied = world.apply(stack_of(secret(password=request.param), namespace="kube-system"))
    assert applied.state == "succeeded"
    return request.param


def keeping(**attributes):
    return stack_of(secret(password="dummy"), ignore_changes=["manifest"], **attributes)


def test_a_kept_secret_cannot_be_moved(world, value):
    before = len(world.sim.effects())

    run = world.apply(keeping(namespace="default"))

    assert (run.refused, len(world.sim.effects())) == (True, before)
    assert "namespace cannot change" in run.error
    assert world.apply(keeping(namespace="kube-system")).state == "succeeded"


def test_a_kept_secret_cannot_be_copied_by_a_reference(world, value):
    disguised = config_map() | {"stringData": {"password": "dummy"}}
    stack = stack_of(disguised, ignore_changes=["manifest"], namespace="kube-system")
    copy = stack_of(config_map("copy", password="${app.manifest.stringData.password}"))
    stack["resources"]["copy"] = copy["resources"]["app"]

    assert "cannot copy a Secret" in world.apply(stack).error


@pytest.mark.parametrize("value", ["${secret.DB}"], indirect=True)
def test_only_an_administrator_may_keep_a_workers_secret(api, value):
    answer = api.ask("jenkins", "/runs", applying(keeping(namespace="default")))

    assert "takes admin" in problem(answer, 403)
