from moorage.ledger import reading
from support.iks_stacks import classic_pool
from support.world import load


def pools(stack, count):
    names = [f"{stack}{number}" for number in range(count)]
    resources = {name: classic_pool(worker_pool_name=name, zones=1) for name in names}
    return load({"stack": stack, "resources": resources})


def test_a_backlog_of_polls_leaves_threads_free_for_a_new_run(world):
    world.sim.seed_cluster("shop")
    world.moorage.apply(pools("old", 8))
    world.work_for(60)
    world.clock.sleep(100)

    def claim(threads):
        lanes = reading.busy_lanes(world.store)
        due = world.engine.leases.claim(lanes, threads, polls_per_thread=2, kept_free=1).due
        return [each.phase for each in due]

    assert claim(threads=3) == ["poll"] * 4
    assert claim(threads=1) == []
    world.clock.sleep(1)
    world.moorage.apply(pools("new", 1))
    assert claim(threads=1) == ["plan"]
    assert claim(threads=3) == ["poll"] * 4
