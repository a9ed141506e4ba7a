"""Whose object is it? Each rule of a receipt, in virtual time."""

from functools import partial

import pytest

from moorage.simulator import Fault
from moorage.simulator.terraform import configurations
from simulation.guards import Command, Folder

POOL = "ibm_container_worker_pool.pool0"


def one_pool(**more):
    return Folder(configurations.pools(1, []), **more)


def pools(bench):
    return [each.id for each in bench.sim.inventory("pool") if each.name == "pool0"]


def kill_when(bench, folder, condition):
    def before_call(process):
        if condition():
            process.command.kill()

    bench.before_call = before_call
    assert bench.command(folder).was_killed
    bench.before_call = lambda _: None


def kill_after_the_commit(bench, folder):
    kill_when(bench, folder, lambda: pools(bench))
    assert not folder.state


@pytest.mark.parametrize(
    "resources", [configurations.pools(1, ["dal10"]), configurations.certificate()]
)
def test_after_a_kill_at_any_call_the_next_apply_passes(bench, resources):
    with bench.sim.world() as world:
        untouched = set(world.things)
    for calls in range(0, 1000, 3):
        folder, left = Folder(resources), iter(range(calls, -1, -1))
        before = len(bench.sim.effects("create"))
        bench.before_call = lambda process, left=left: next(left, 1) or process.command.kill()
        if not bench.command(folder).was_killed:
            break
        bench.before_call = lambda _: None
        bench.run(partial(bench.scheduler.sleep, 600))

        again = bench.command(folder)

        assert again.passed and not again.receipts, (calls, again.errors)
        assert not bench.command(folder, "destroy").errors
        bench.run(partial(bench.scheduler.sleep, 3600))
        assert {each.id for each in bench.sim.inventory()} <= untouched, calls
        assert len(bench.sim.effects("create")) > before
    assert calls > 15


def test_a_recovered_object_needs_no_write(bench):
    kill_after_the_commit(bench, folder := one_pool())

    command = bench.command(folder)

    assert folder.state[POOL]["id"] == f"shop/{pools(bench)[0]}"
    assert bench.sim.count(write=True) == 1
    assert "earlier command" in command.report["rescues"][0]["text"]


def test_a_create_that_lands_after_the_kill_is_waited_for(bench):
    bench.sim.add_faults(Fault("error_lands_later", route="iks.create_pool", seconds=90, times=1))
    kill_when(bench, folder := one_pool(), lambda: bench.sim.count("iks.create_pool"))

    assert bench.command(folder).passed
    assert bench.sim.count("iks.create_pool") == 1


def test_a_foreign_twin_gets_the_clouds_409(bench):
    assert bench.command(one_pool(), guarded=False).passed

    command = bench.command(folder := one_pool())

    assert "409: E0d39" in command.errors[POOL]
    assert not (folder.state or command.receipts)
    assert command.report["warnings"][0].endswith(f"import id is shop/{pools(bench)[0]}")


def test_of_two_identical_blocks_one_gets_the_clouds_409(bench):
    bench.sim.add_faults(Fault("error_after_commit", route="iks.create_pool", times=1))
    folder = one_pool()
    folder.resources[f"{POOL}_twin"] = folder.resources[POOL]

    command = bench.command(folder)

    assert len(folder.state) == len(command.errors) == 1
    assert "409: E0d39" in str(command.errors)


@pytest.mark.parametrize(
    "change",
    [
        lambda bench, folder: folder.resources[POOL].update(sizePerZone=3),
        lambda bench, folder: setattr(folder, "name", "another"),
        lambda bench, folder: setattr(folder, "state_can_be_read", False),
        lambda bench, folder: bench.as_outsider().iks(
            "POST", "/v2/resizeWorkerPool", {"cluster": "shop", "workerpool": "pool0", "size": 5}
        ),
    ],
    ids=["edited", "another scope", "unread state", "changed in the cloud"],
)
def test_nothing_is_handed_back_unless_all_agrees(bench, change):
    kill_after_the_commit(bench, folder := one_pool())
    change(bench, folder)

    command = bench.command(folder)

    assert "409: E0d39" in command.errors[POOL]
    assert not folder.state


def test_a_receipt_that_cannot_be_used_gives_the_import_id(bench):
    kill_after_the_commit(bench, folder := one_pool())
    folder.resources[POOL]["sizePerZone"] = 3

    assert [each.import_id for each in bench.command(folder).receipts] == [
        f"shop/{pools(bench)[0]}"
    ]


@pytest.mark.parametrize("first_ends", ["well", "killed once saved", "killed, then imported"])
def test_create_before_destroy_gets_the_clouds_409(bench, first_ends):
    folder = one_pool()
    folder.resources[POOL]["create_before_destroy"] = True
    if first_ends == "well":
        bench.command(folder)
    elif first_ends == "killed once saved":
        kill_when(bench, folder, lambda: folder.state)
    else:
        kill_after_the_commit(bench, folder)
        folder.state[POOL] = {"id": f"shop/{pools(bench)[0]}", "arguments": {}}

    command = bench.command(folder, "apply", [POOL])

    assert "409: E0d39" in command.errors[POOL]
    assert bench.sim.count("iks.delete_pool") == 0


def test_what_was_recovered_is_not_deleted_even_if_the_state_was_misread(bench):
    folder = one_pool()
    folder.resources[POOL]["create_before_destroy"] = True
    kill_when(bench, folder, lambda: folder.state)
    folder.state_ids = set

    command = bench.command(folder, "apply", [POOL])

    assert "has just recovered it" in command.errors[POOL]
    assert bench.sim.count("iks.delete_pool") == 0


def test_a_queued_write_whose_caller_has_gone_is_never_sent(bench):
    folder = Folder(configurations.load_balancer(0))

    def before_call(process):
        if bench.sim.count("vpc.create_lb_*"):
            process.command.terraform.dead = True

    bench.before_call = before_call
    command = Command(bench, folder)
    end = command._end_guard
    command._end_guard = lambda: (command.guard.sleep(3600), end())
    bench.run(partial(command.run, "apply"))

    assert len(command.report["runs"]) > 4
    assert bench.sim.count("vpc.create_lb_*") == 1


def test_two_commands_at_once_never_share_an_object(bench):
    bench.sim.add_faults(Fault("error_after_commit", route="iks.create_pool", times=1))
    folders = [one_pool(), one_pool()]
    commands = [Command(bench, folder) for folder in folders]

    bench.run(lambda: bench.together([partial(each.run, "apply") for each in commands]))

    assert sorted(len(folder.state) for folder in folders) == [0, 1]
    assert "409: E0d39" in str([each.errors for each in commands])


def test_each_alias_writes_and_looks_with_its_own_token(bench):
    bench.sim.add_key("other-key", "f" * 32)
    bench.sim.seed_cluster("shop", account="f" * 32)
    bench.sim.add_faults(Fault("error_after_commit", route="iks.create_pool"))
    folder = one_pool(aliases={"other": "other-key"})
    folder.resources[f"{POOL}_other"] = folder.resources[POOL] | {"alias": "other"}

    assert bench.command(folder).passed

    owners = {each.id: each.account for each in bench.sim.inventory("pool")}
    assert owners[folder.state[f"{POOL}_other"]["id"].split("/")[1]] == "f" * 32
    assert owners[folder.state[POOL]["id"].split("/")[1]] != "f" * 32


def test_read_only_refuses_every_write(bench):
    command = bench.command(one_pool(), MOORAGE_READ_ONLY="1")

    assert "MOORAGE_READ_ONLY" in command.errors[POOL]
    assert bench.sim.count(write=True) == 0


def test_without_redis_a_guarded_write_is_refused_unsent(bench):
    bench.ledger_fails = lambda: True

    assert "was not sent" in bench.command(one_pool()).errors[POOL]
    assert bench.sim.count(write=True) == 0


@pytest.mark.parametrize("answer_is_lost", [False, True])
def test_a_redis_that_comes_back_empty_orphans_nothing_in_silence(bench, answer_is_lost):
    if answer_is_lost:
        bench.sim.add_faults(Fault("error_after_commit", route="iks.create_pool"))

    def lose_the_ledger(_):
        if pools(bench):
            bench.redis.flushall()
            bench.before_call = lambda _: None

    bench.before_call = lose_the_ledger

    command = bench.command(folder := one_pool())

    assert bench.sim.count(write=True) == 1
    if answer_is_lost:
        assert "may have taken effect" in command.errors[POOL]
    else:
        assert folder.state[POOL]["id"] == f"shop/{pools(bench)[0]}"
