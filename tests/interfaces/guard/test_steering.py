"""What people, stacks and the ledger's own commands do to a guarded write."""

from functools import partial

import pytest

from moorage.config.settings import Settings
from moorage.errors import Conflict
from moorage.ledger.transitions import guard
from moorage.service.admin.backup import back_up, restore
from moorage.service.guard.receipts import open_receipts
from moorage.service.runs.run_service import RunService
from moorage.simulator import Fault
from moorage.simulator.terraform import configurations
from moorage.simulator.terraform.resources import TYPES, Type
from simulation.guards import Command, Folder
from support.world import World

POOL = "ibm_container_worker_pool.pool0"


@pytest.fixture
def service(bench):
    return RunService.on(bench.store, Settings.from_env(bench.env))


def while_its_create_is_looked_for(bench, act):
    """`act` is given the run, whose first send has answered 500 without effect."""
    bench.sim.add_faults(Fault("error", route="iks.create_pool", times=1))
    command = Command(bench, Folder(configurations.pools(1, [])))

    def person():
        while not bench.sim.count("iks.create_pool"):
            bench.scheduler.sleep(1)
        bench.scheduler.sleep(5)
        act(*guard.unfinished_runs(bench.store))

    bench.run(partial(bench.together, [partial(command.run, "apply"), person]))
    return command


def test_a_cancelled_write_is_not_sent_again_by_the_providers_retry(bench, service):
    command = while_its_create_is_looked_for(bench, service.cancel)

    assert command.errors[POOL].startswith("423") and "cancelled" in command.errors[POOL]
    assert bench.sim.count("iks.create_pool") == 1


def test_pause_and_resume_say_what_to_do_instead(bench, service):
    said = []

    def steer(run_id):
        for verb in (service.pause, service.resume):
            try:
                verb(run_id)
            except Conflict as error:
                said.append(str(error))

    command = while_its_create_is_looked_for(bench, steer)

    assert command.passed
    assert f"`moorage cancel {command.report['runs'][0]}`" in said[0]
    assert "run its command again" in said[1]


def test_a_restore_ends_a_guarded_write_and_keeps_its_receipt(bench, service, tmp_path):
    path = tmp_path / "ledger.bak"
    command = while_its_create_is_looked_for(bench, lambda _: back_up(bench.store, path))

    restored = restore(bench.store, path, service.caller, replace=True)

    run = service.run(command.report["runs"][0])
    assert (restored.paused, run.state, run.operations[0].detail) == ([], "cancelled", "")
    assert len(open_receipts(bench.store, service.settings.cloud_id)) == 1


def test_a_write_that_never_gets_through_is_told_of_once_and_advises_no_resume(bench, service):
    bench.sim.add_faults(Fault("error", route="iks.create_pool"))

    command = bench.command(Folder(configurations.pools(1, [])), IC_TIMEOUT="600")

    (warning,) = command.report["warnings"]
    assert len(command.report["runs"]) > 1
    assert warning.startswith("The guard gave up on pool pool0 of cluster shop. No trace")
    assert "resume" not in warning + service.run(command.report["runs"][0]).model_dump_json()


@pytest.mark.parametrize("protect", [True, False])
def test_an_add_on_is_removed_unless_a_stack_protects_it(bench, monkeypatch, protect):
    world, addons = World(bench.redis), [{"name": "cluster-autoscaler"}]
    world.sim.seed_cluster("shop")
    resource = {"kind": "ibm_container_addons", "cluster": "shop", "addons": addons}
    stack = {"stack": "base", "resources": {"addons": resource | {"protect": protect}}}
    assert world.apply(stack).state == "succeeded"
    bench.sim = world.sim

    def remove(provider, ids):
        provider.iks("PATCH", f"/v1/clusters/{ids[0]}/addons", {"addons": addons, "enable": False})

    monkeypatch.setitem(TYPES, "addons", Type(None, lambda *_: True, remove, awaits_deletion=False))
    folder = Folder({"addons.a": {}}, state={"addons.a": {"id": "shop", "arguments": {}}})

    errors = bench.command(folder, "destroy").errors

    assert ("stack base protects addons" in str(errors)) == bool(errors) == protect
    assert len(bench.sim.effects("delete")) == (0 if protect else 1)
