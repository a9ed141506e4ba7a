"""A ledger with real replicas: what waits for one, and what is left when one is promoted."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from moorage import NotFound, Unavailable, sdk
from moorage.config.redis_checks import durability, durability_warnings
from moorage.ledger import reading
from moorage.ledger.leases import Leases
from moorage.ledger.store import Fenced, Store
from moorage.ledger.transitions import admin, operations, replicas
from moorage.service.admin.metrics import exposition
from moorage.service.admin.replicas import describe
from moorage.service.runs import run_service
from moorage.simulator.terraform import configurations
from moorage.workflows.executor import failover
from simulation.guards import Bench, Command, Folder
from support.fleet import Fleet
from support.iks_stacks import classic_pool
from support.kube_stacks import config_map, stack_of
from support.plugins import installed
from support.redis_server import wait_for
from support.replicated_redis import HOST, Node, free_port
from support.world import World

CREATE, ATTACH = "iks.create_pool", "iks.add_zone"


def stack(**changes):
    return {"stack": "shop", "resources": {"edge": classic_pool(**changes)}}


class Group(ExitStack):
    """The test promotes a replica by hand, so that it can choose one that lacks something."""

    def __init__(self):
        super().__init__()
        self.primary, self.replica = self.enter_context(Node()), self.enter_context(Node())
        self.world = World(self.primary.client)
        self.world.sim.seed_cluster("shop")
        self.replica.follow(self.primary)
        self.pages = []  # when each was sent

    def catch_up(self):
        assert not replicas.confirm(self.world.store, 1, 60).lack

    def stall(self):
        """The primary still takes the replica for online."""
        self.catch_up()
        self.primary.relay.holds = lambda _: True

    def leave_behind(self):
        """`replica` has everything so far, and gets nothing more. Another confirms from now on."""
        self.catch_up()
        self.replica.client.replicaof(HOST, free_port())
        wait_for(lambda: not self.primary.client.info("replication")["connected_slaves"])
        self.enter_context(Node()).follow(self.primary)

    def lose_the_replica(self):
        replicas.replication(self.world.store)  # as a worker's heartbeat does
        self.replica.kill()
        wait_for(lambda: not self.primary.client.info("replication")["connected_slaves"])

    def fail_over(self, with_a_replica=True):
        self.primary.kill()
        self.world.store = Store(self.replica.client, self.world.clock)
        self.world.restart()
        with pytest.raises(Unavailable, match="read-only replica"):
            self.world.apply(stack(size=2))
        self.replica.client.replicaof("NO", "ONE")
        if with_a_replica:
            self.enter_context(Node()).follow(self.replica)

    def detail(self, run):
        return self.world.moorage.run(run.id).operations[0].detail

    def assert_made_once_and_kept(self):
        effects = self.world.sim.effects()
        made = [(each.type, each.name) for each in effects if each.verb == "create"]
        assert ("pool", "edge") in made and len(made) == len(set(made))
        assert not [each for each in effects if each.verb == "delete"]


@pytest.fixture
def group(monkeypatch):
    monkeypatch.setattr(operations, "MOST_WAIT_SECONDS", 0.1)
    with Group() as group:

        class Page(sdk.Action):
            """May not be repeated, and takes two minutes to show."""

            name = "page"

            def subject(self):
                return "ops"

            def steps(self, context):
                pages, clock = group.pages, group.world.clock
                yield sdk.python_step(
                    "page",
                    find=lambda: any(at + 120 < clock() for at in pages),
                    send=lambda: pages.append(clock()),
                )

        with installed(Page):
            group.world.restart()
            yield group


WRITES = {
    "a call": lambda world: world.moorage.apply(world.load(stack())),
    "a batch": lambda world: world.moorage.apply(
        world.load(stack_of(config_map("a"), config_map("b")))
    ),
    "plain Python": lambda world: world.moorage.act("page", {}),
}


def sent(group):
    return len(group.world.sim.effects()) + len(group.pages)


@pytest.mark.parametrize("start", WRITES.values(), ids=WRITES)
def test_nothing_is_sent_until_a_replica_has_the_intent(group, start):
    world = group.world
    run = start(world)
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    group.stall()

    world.work_until(lambda: "is not sent yet: Redis's replicas" in group.detail(run), within=600)
    assert sent(group) == 0
    assert not reading.operations(world.store, run.id, 1)[0].intent

    group.primary.relay.holds = lambda _: False
    assert world.finish(run).state == "succeeded"
    assert sent(group) and len(group.pages) <= 1


def owns_what_it_made_across_a_partition(group):
    world = group.world
    run = world.moorage.apply(world.load(stack()))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    group.stall()
    world.work_until(lambda: world.sim.count(CREATE) or "not sent" in group.detail(run))
    group.fail_over()

    assert world.finish(run).state == "succeeded", "the pool is an orphan"
    assert world.sim.count(CREATE) == 1


def test_a_primary_that_is_cut_off_and_replaced_leaves_no_orphan(group):
    owns_what_it_made_across_a_partition(group)


def test_it_leaves_one_without_the_wait(group, monkeypatch):
    monkeypatch.setattr("redis.client.Pipeline.wait", lambda pipeline, *_: pipeline.ping())
    monkeypatch.setattr(group, "catch_up", lambda: group.primary.client.wait(1, 60_000))
    with pytest.raises(AssertionError, match="orphan"):
        owns_what_it_made_across_a_partition(group)


@pytest.mark.parametrize("both_were_seen", [True, False])
def test_a_replica_that_has_just_left_is_awaited_for_a_while(group, both_were_seen):
    """In a planned failover, the other replica stays with the old primary for a moment."""
    world = group.world
    run = world.moorage.apply(world.load(stack()))
    group.enter_context(Node()).follow(group.primary)
    if both_were_seen:
        replicas.replication(world.store)
    group.replica.client.replicaof("NO", "ONE")
    wait_for(lambda: group.primary.client.info("replication")["connected_slaves"] == 1)
    assert replicas.replication(world.store).awaited == 2

    world.work_for(9)
    assert "has just left" in group.detail(run) and sent(group) == 0
    assert world.finish(run).state == "succeeded"
    assert ("1 of 2 are in touch" in describe(world.store).detail) == both_were_seen


def test_a_promoted_replica_knows_that_it_should_have_one_too(group, monkeypatch):
    monkeypatch.setattr(run_service, "REPLICA_SECONDS", 0.01)
    world = group.world
    run = world.moorage.apply(world.load(stack(timeout="5m")))
    group.catch_up()
    group.fail_over(with_a_replica=False)

    world.work_for(900)
    assert world.moorage.summary(run.id).state == "running", "no deadline passes meanwhile"
    assert "moorage replicas --forget" in group.detail(run) and sent(group) == 0

    replicas.replication(world.store, forget=True, by="ann")
    world.work_until(lambda: world.sim.count(CREATE))
    group.enter_context(Node()).follow(group.replica)
    assert replicas.replication(world.store).awaited


def test_a_guarded_write_is_held_and_outlives_the_loss_of_its_run(group):
    bench = Bench(group.primary.client)
    bench.sim.seed_cluster("shop")
    group.stall()

    def fail_over_once_a_write_has_waited(_):
        client = bench.redis
        if client is group.primary.client and client.hget("moorage:replication", "waits"):
            assert not bench.sim.effects()
            group.fail_over()
            bench.redis = bench.store.redis = command.leases.store.redis = group.replica.client

    bench.before_call = fail_over_once_a_write_has_waited
    group.primary.client.hdel("moorage:replication", "waits")
    command = Command(bench, Folder(configurations.pools(1)))
    bench.run(lambda: command.run("apply"))

    assert bench.redis is group.replica.client
    assert command.passed and not command.report["open_receipts"]
    assert bench.sim.count(CREATE) == 1


def test_an_administrator_lets_a_primary_go_on_alone(group, tmp_path):
    group.lose_the_replica()
    metrics = exposition(group.world.store).decode()
    assert '{state="in_touch"} 0.0' in metrics and '{state="remembered"} 1.0' in metrics
    with Fleet(tmp_path, redis=group.primary) as fleet:
        checks = {each["check"]: each for each in fleet.run("doctor", "--json").json["checks"]}
        assert checks["replicas"]["status"] == "problem"
        assert "moorage replicas --forget" in checks["replicas"]["detail"]

        assert "--yes" in fleet.run("replicas", "--forget").err
        assert replicas.replication(fleet.store).alone
        told = fleet.run("replicas", "--forget", "--yes", "--json").json
    assert (told["awaited"], told["status"]) == (0, "ok") and told["set_by"]


def test_a_request_that_no_replica_has_is_taken_with_a_warning(group, monkeypatch):
    world = group.world
    run = world.moorage.apply(world.load(stack()))
    assert not run.warnings and reading.run(Store(group.replica.client), run.id)
    monkeypatch.setattr(run_service, "REPLICA_SECONDS", 0.01)
    group.stall()

    paused = world.moorage.pause(run.id)

    assert paused.state == "paused" and paused.warnings == [run_service.UNREPLICATED]


def test_so_is_a_forget(group, monkeypatch, caplog):
    group.world.apply(stack())
    monkeypatch.setattr(run_service, "REPLICA_SECONDS", 0.01)
    group.stall()
    assert group.world.moorage.forget("shop")
    assert caplog.messages == [run_service.UNREPLICATED]


@pytest.mark.parametrize(("noticed", "pages"), [(True, 1), (False, 2)])
def test_a_new_primary_looks_before_it_sends_what_may_not_be_repeated(group, noticed, pages):
    world = group.world
    run = world.moorage.act("page", {})
    group.leave_behind()
    world.work_until(lambda: group.pages)
    group.fail_over()
    if not noticed:
        group.replica.client.hdel("moorage:replication", "primary")

    assert world.finish(run).state == "succeeded"
    assert len(group.pages) == pages


def test_that_wait_counts_from_when_the_old_primary_can_have_no_replica(group):
    world = group.world
    run = world.moorage.act("page", {})
    group.fail_over(with_a_replica=False)
    world.work_for(600)
    group.enter_context(Node()).follow(group.replica)
    group.catch_up()  # a new replica is online up to a second before it confirms anything
    joined_at = world.clock()

    world.work_until(lambda: "Redis has a new primary" in group.detail(run))
    assert world.finish(run).state == "succeeded"
    assert [300 < at - joined_at < 340 for at in group.pages] == [True]


def test_a_restart_of_a_redis_without_replicas_holds_nothing_up():
    with Node(durable=True) as alone:
        store = Store(alone.client)
        replicas.replication(store)
        alone.kill()
        alone.start()
        assert replicas.replication(store).changed_at is None
        assert not alone.client.keys()


def test_a_lease_that_was_lost_is_not_mistaken_for_the_next(group):
    world = group.world
    run = world.moorage.apply(world.load(stack()))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    group.leave_behind()
    with Leases(world.store, "first").take(run.id, "0", "submit") as lost:
        group.fail_over(with_a_replica=False)
        lost.store.redis = group.replica.client
        with Leases(world.store, "second").take(run.id, "0", "submit") as held:
            with pytest.raises(Fenced):
                operations.commit(lost, {}, [])
            operations.commit(held, {}, [])


def test_an_attempt_whose_intent_was_lost_stores_nothing_on_the_new_primary(group, monkeypatch):
    world, intend, hold_back = group.world, operations.intend, failover.hold_back
    run = world.moorage.apply(world.load(stack()))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")

    def once_cut_off(*arguments, **options):
        group.stall()
        return intend(*arguments, **options)

    def on_the_new_primary(attempt, *rest):
        group.fail_over()
        attempt.lease.store.redis = group.replica.client
        return hold_back(attempt, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(operations, "intend", once_cut_off)
        patch.setattr(failover, "hold_back", on_the_new_primary)
        assert world.engine.run(run.id, "0", "submit").status == "skipped"

    assert world.finish(run).state == "succeeded"
    assert world.destroy(stack()).state == "succeeded" and world.sim.effects("delete")


@pytest.mark.parametrize("lost", [CREATE, ATTACH])
def test_a_create_that_the_promoted_replica_lacks_must_be_adopted(group, lost):
    world = group.world
    run = world.moorage.apply(world.load(stack()))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    world.work_until(lambda: lost == CREATE or world.sim.count(CREATE))
    group.leave_behind()
    assert world.sim.count(lost) == 0
    world.work_until(lambda: world.sim.count(lost))
    group.fail_over()

    run = world.finish(run)
    assert run.state == "failed" and "adopt: true" in run.error
    if lost == CREATE:  # otherwise the pool is known to be ours
        world.destroy(stack())
    group.assert_made_once_and_kept()
    assert world.apply(stack(adopt=True)).state == "succeeded"
    group.assert_made_once_and_kept()


def test_a_run_that_it_lacks_whole_is_not_found_and_cannot_be_repeated_blindly(group, monkeypatch):
    monkeypatch.setattr(run_service, "REPLICA_SECONDS", 0.01)
    world = group.world
    group.leave_behind()
    run = world.apply(stack())
    group.fail_over()

    with pytest.raises(NotFound):
        world.moorage.run(run.id)
    assert "adopt: true" in world.apply(stack()).error
    group.assert_made_once_and_kept()


def test_a_run_whose_progress_is_lost_finishes_by_itself(group):
    world = group.world
    run = world.moorage.apply(world.load(stack()))
    world.work_until(lambda: world.sim.count(ATTACH))
    group.stall()
    assert world.finish(run).state == "succeeded"
    group.fail_over()

    assert world.moorage.summary(run.id).state == "running"
    assert world.finish(run).state == "succeeded"
    assert (world.sim.count(CREATE), world.sim.count(ATTACH)) == (1, 1)
    group.assert_made_once_and_kept()


def test_a_redis_that_refuses_wait_sends_nothing_until_an_administrator_accepts_that(group):
    world = group.world
    group.primary.client.execute_command("ACL", "SETUSER", "default", "-wait")
    run = world.moorage.apply(world.load(stack()))

    world.work_for(60)
    assert "--wait never" in group.detail(run) and sent(group) == 0
    assert describe(world.store).status == "problem"

    replicas.replication(world.store, wait="never", by="ann")
    assert world.finish(run).state == "succeeded"
    assert describe(world.store).status == "warning"


def test_a_redis_that_hides_its_replicas_can_be_told_to_wait_for_them(group):
    world = group.world
    group.primary.client.execute_command("ACL", "SETUSER", "default", "-info")
    assert "--wait always" in describe(world.store).detail

    replicas.replication(world.store, wait="always", by="ann")
    run = world.moorage.apply(world.load(stack()))
    group.stall()
    world.work_for(10)
    assert "not sent yet" in group.detail(run) and sent(group) == 0


def test_the_acl_that_errors_advise_is_enough(group):
    group.primary.client.execute_command("ACL", "SETUSER", "default", "-@admin")
    assert group.world.apply(stack()).state == "succeeded"
    assert describe(group.world.store).in_touch == 1 and admin.snapshot(group.world.store).entries


def test_a_backup_does_not_carry_the_replicas_to_another_redis(group, world):
    group.world.apply(stack())
    entries = admin.snapshot(group.world.store).entries
    admin.restore(world.store, entries, replace=False, by="ann", detail="")
    assert not replicas.replication(world.store).awaited


@pytest.mark.parametrize(("appendonly", "status"), [("yes", "ok"), ("no", "untold")])
def test_a_managed_redis_is_not_told_to_change_what_it_cannot(group, appendonly, status):
    client = group.primary.client
    client.config_set("appendonly", appendonly)
    client.execute_command("ACL", "SETUSER", "default", "-config")
    assert durability(client)["persistence"][0] == status
    assert not durability_warnings(client)


@pytest.fixture
def outage(world, monkeypatch):
    """A run, whose next reads fail as often as `reads` says. After the last, it is cancelled."""
    world.sim.seed_cluster("shop")
    run = world.moorage.act("resize-pool", {"cluster": "shop", "pool": "default", "size": 3})
    outage, read = SimpleNamespace(run_id=run.id, reads=3), run_service.RunService.stored

    def stored(service, run_id):
        if not outage.reads:
            return read(service, run_id)
        outage.reads -= 1
        if not outage.reads:
            world.moorage.cancel(run_id)
        raise Unavailable("Redis cannot be reached.")

    monkeypatch.setattr(run_service.RunService, "stored", stored)
    monkeypatch.setattr(run_service, "RETRY_SECONDS", 0.001)
    return outage


def test_a_programs_wait_outlasts_a_failover(world, outage):
    assert world.moorage.wait(outage.run_id).state == "cancelled"


def test_a_programs_watch_outlasts_a_failover(world, outage):
    outage.reads = 0
    updates = world.moorage.watch(outage.run_id)
    assert not next(updates).stopped
    outage.reads = 3
    assert [run.state for run in updates] == ["cancelled"]


def test_a_wait_for_redis_ends_at_the_timeout(world, outage):
    outage.reads = 10**9
    with pytest.raises(Unavailable):
        world.moorage.wait(outage.run_id, timeout=0.01)
