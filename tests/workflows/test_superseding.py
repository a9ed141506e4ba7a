"""What a request does to a failed run of its stack, and what a plan makes of a run at work."""

from moorage.ledger.ownership import Ownership
from support.samples import SAMPLES, lay_ground, stack_of
from support.world import load


def test_a_request_that_is_refused_after_waiting_for_a_lock_cancels_nothing(world):
    ground = lay_ground(world.sim, world.clock.sleep)

    def pool(stack, **edit):
        return stack_of(stack, {"edge": SAMPLES["edge"].resource | edit}, ground)

    failed = world.apply(pool("two", cluster="missing"))
    holder = world.moorage.act("update-master", {"cluster": "shop", "version": "1.35"})
    world.work_until(lambda: world.moorage.summary(holder.id).state == "running")
    seen = world.plan(pool("two")).plan_hash
    waiting = world.moorage.apply(load(pool("two")), confirmed_plan=seen)
    world.work_until(lambda: world.moorage.summary(waiting.id).state == "queued")
    world.sim.seed_pool("shop", "edge")

    assert world.finish(waiting).refused
    assert world.moorage.summary(failed.id).state == "failed"


def test_a_plan_survives_a_resource_that_is_made_while_it_reads(world, monkeypatch):
    cluster = {"classic": SAMPLES["classic"].resource}
    both = stack_of("one", cluster | {"settings": SAMPLES["settings"].resource}, {})
    assert world.apply(both).state == "succeeded"
    holdings = Ownership.holdings

    def as_they_were(estate, stack):
        return {a: held for a, held in holdings(estate, stack).items() if a != "settings"}

    monkeypatch.setattr(Ownership, "holdings", as_they_were)

    assert world.destroy(both, dry_run=True).state == "succeeded"
