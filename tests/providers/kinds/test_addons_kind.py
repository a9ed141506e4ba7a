import json

import httpx
import pytest
import yaml

from moorage.simulator import Fault
from support.vpc_stacks import converge, said, stack, succeeded, writes


@pytest.fixture(autouse=True)
def cluster(world):
    world.sim.seed_cluster("shop")


def addons(*specs, name="shop", **attributes):
    listed = [dict(zip(("name", "version"), spec.split("@"), strict=False)) for spec in specs]
    resource = {"kind": "ibm_container_addons", "cluster": "shop", "addons": listed}
    return stack(name, extras=resource | attributes) | {"outputs": {"v": "${extras.versions}"}}


def installed(world):
    return {item.name for item in world.sim.inventory("addon") if item.usable}


def test_only_add_ons_that_are_or_were_declared_are_touched(world):
    converge(world, addons("static-route", name="other"))
    converge(world, addons("istio@1.22", "debug-tool"))
    assert installed(world) == {"static-route", "istio", "debug-tool"}

    assert len(converge(world, addons("istio@1.23"))) == 2
    assert world.apply(addons("istio@1.23")).outputs == {"v": {"istio": "1.23"}}
    assert installed(world) == {"static-route", "istio"}

    succeeded(world.destroy(addons("istio@1.23")))
    assert installed(world) == {"static-route"}


def test_a_lost_answer_installs_and_removes_once(world):
    world.sim.add_faults(Fault("error_after_commit", method="PATCH"))

    converge(world, addons("istio"))
    succeeded(world.destroy(addons("istio")))

    assert len(writes(world)) == 2
    assert world.sim.inventory("addon") == []


def test_an_installed_add_on_is_refused_unless_adopted(world):
    converge(world, addons("istio", name="first"))
    world.moorage.forget("first")

    assert "adopt: true" in said(world.apply(addons("istio")))
    assert converge(world, addons("istio", adopt=True)) == []
    succeeded(world.destroy(addons("istio", adopt=True)))
    assert installed(world) == set()


def test_a_version_that_needs_a_reinstall_is_refused(world):
    converge(world, addons("istio@1.23"))

    assert "cannot go from 1.23 to 1.22" in said(world.apply(addons("istio@1.22")))
    assert len(writes(world)) == 1


def test_a_critical_add_on_is_never_reported_done(world):
    world.sim.add_faults(Fault("addon_fails"))

    run = world.apply(addons("istio"))

    assert run.state == "paused"
    assert "add-on istio is critical" in said(run)


def test_parameters_are_filled_into_the_add_ons_own_template(world):
    template = {"content": "kind: ConfigMap\ndata: {size: 100Gi, disks: '1'}"}
    catalogue = [{"name": "istio", "version": "1.23", "installOptionsTemplate": template}]
    simulated, options = world.transport, []

    def answer(request):
        if request.url.path.endswith("/v1/addons"):
            return httpx.Response(200, json=catalogue)
        if request.method == "PATCH":
            options.append(json.loads(request.content)["addons"][0]["options"])
        return simulated.handle_request(request)

    def istio(**parameters):
        addon = {"name": "istio", "version": "1.23", "parameters_json": json.dumps(parameters)}
        return addons(addons=[addon])

    world.transport = httpx.MockTransport(answer)
    world.restart()

    assert "no option 'disk'" in said(world.apply(istio(disk=2)))
    converge(world, istio(disks=2))
    assert [yaml.safe_load(text)["data"] for text in options] == [{"size": "100Gi", "disks": "2"}]
    assert "read only on install" in said(world.apply(istio(disks=3)))
