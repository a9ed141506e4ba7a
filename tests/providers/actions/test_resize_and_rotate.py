import pytest

from moorage.simulator import Fault
from support.running_clusters import PROVIDERS, TROUBLES, cancel_after, seed, versions

both = pytest.mark.parametrize("provider", PROVIDERS)
DEFAULT = {"cluster": "shop", "pool": "default"}
ROTATION = {"cluster": "shop", "secret": "shop-tls", "crn": "crn:v1:new"}
CERTIFICATE = """\
stack: certs
resources:
  tls:
    kind: ibm_container_alb_cert
    cluster_id: shop
    secret_name: shop-tls
    cert_crn: crn:v1:old
"""


@both
@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_resize_is_done_at_the_real_count(world, provider, trouble):
    seed(world, provider)
    TROUBLES[trouble](world)
    for size in (3, 2):
        run = world.act("resize-pool", size=size, **DEFAULT)
        assert run.operations[0].destructive == (size == 2)
        assert [worker.usable for worker in world.sim.inventory("worker")] == [True] * 2 * size
    assert world.sim.count(route="iks.*pool", write=True) == 2
    attribute = "size_per_zone" if provider == "classic" else "worker_count"
    assert f"{attribute} = 2\n" in run.next_steps[0]
    assert f"ignore_changes = [{attribute}]" in run.next_steps[0]
    assert not world.act("resize-pool", size=2, **DEFAULT).operations


def test_a_size_that_reads_back_before_its_workers_is_still_awaited(world):
    seed(world, "vpc-gen2")
    cancel_after(world, world.moorage.act("resize-pool", DEFAULT | {"size": 2}), 1)
    world.act("resize-pool", size=2, **DEFAULT)
    assert world.sim.capacity("shop").ready == 4


@pytest.mark.parametrize(
    ("version", "params", "reason"),
    [
        ("", {"size": 0}, "0 of the 1 worker"),
        ("4.21_openshift", {"size": 1}, "1 of the 2 workers"),
        ("", {"size": 1, "pool": "scaled"}, "is autoscaled"),
        ("", {"size": 1, "pool": "defualt"}, "no pool 'defualt'. Did you mean 'default'?"),
        ("", {"size": 1, "pool": "x"}, "no pool 'x'. Known: 'default', 'scaled'."),
        ("", {"size": 1, "cluster": "shpo"}, "no cluster 'shpo'"),
    ],
)
def test_a_resize_that_cannot_work_is_refused_with_the_reason(world, version, params, reason):
    seed(world, "classic", zones=1, size=2, version=version)
    world.sim.seed_pool("shop", "scaled", size=0, autoscale=True)
    run = world.act("resize-pool", **DEFAULT | params)
    assert run.refused
    assert reason in run.error
    assert not world.sim.effects()


def test_a_pool_that_becomes_autoscaled_does_not_pass_for_resized(world):
    seed(world, "classic")
    run = world.moorage.act("resize-pool", DEFAULT | {"size": 2})
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    world.sim.autoscale("shop", "default")
    world.clock.sleep(5)
    assert "is autoscaled" in world.finish(run).error


def test_a_disruptive_action_has_its_cluster_to_itself(world):
    seed(world, "vpc-gen2", version="1.35")
    first = world.moorage.act("upgrade-cluster", {"cluster": "shop", "version": "1.36"})
    world.work_until(world.sim.effects)
    second = world.moorage.act("resize-pool", DEFAULT | {"size": 2})
    world.work_for(60)
    assert first.id in world.moorage.summary(second.id).detail
    assert world.finish(second).state == "succeeded"
    assert world.sim.effects()[-1].verb == "resize"
    assert versions(world) == (36, {36})


@both
@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_certificate_is_rotated_in_place_once(world, provider, trouble):
    seed(world, provider)
    world.apply(CERTIFICATE)
    TROUBLES[trouble](world)
    run = world.act("rotate-certificate", **ROTATION)
    assert run.state == "succeeded"
    assert [effect.verb for effect in world.sim.effects()] == ["create", "update"]
    [advice] = run.next_steps
    assert '`cert_crn: "crn:v1:new"` under tls' in advice
    assert "line 7" in advice
    assert not world.plan(CERTIFICATE.replace("old", "new")).operations
    assert not world.act("rotate-certificate", **ROTATION).operations


def test_a_certificate_that_the_cloud_cannot_fetch_fails_the_rotation(world):
    seed(world, "classic")
    assert "no Ingress secret" in world.act("rotate-certificate", **ROTATION).error
    world.apply(CERTIFICATE)
    world.moorage.forget("certs")
    world.sim.add_faults(Fault("secret_fails", times=1))
    run = world.act("rotate-certificate", **ROTATION)
    assert "update_failed" in run.error
    run = world.resume(run)
    assert run.state == "succeeded"
    assert 'cert_crn = "crn:v1:new"' in run.next_steps[0]
