"""A schedule fires in one account, or says why it fires in none."""

from dataclasses import replace

import pytest
import yaml

from moorage.ledger.leases import Leases, WorkerInfo
from moorage.service.configuration.loading import load_configuration
from moorage.service.notifications.destinations import destinations
from moorage.service.notifications.notifier import Notifier
from moorage.service.schedules.scheduler import Scheduler
from moorage.service.schedules.status import schedule_statuses
from support.iks_stacks import classic_pool
from support.notified import target_of, write_configuration

DEV, PROD = "d" * 32, "e" * 32
NAMED = {"dev": {"id": DEV}, "prod": {"id": PROD}}
RESIZE = {"action": "resize-pool", "params": {"cluster": "shop", "pool": "default", "size": 2}}
APPLY = {"action": "apply", "params": {"file": "shop.yaml"}}


class Service:
    """A worker for each account, all with one file."""

    def __init__(self, world, folder, receiver, schedule, stack=None, accounts=None):
        self.world, resources = world, {"edge": classic_pool()}
        text = yaml.safe_dump({"stack": "shop", "resources": resources} | (stack or {}))
        (folder / "shop.yaml").write_text(text)
        path = write_configuration(
            folder,
            accounts=accounts,
            schedules=[{"name": "a:b", "cron": "@hourly"} | schedule],
            notifications={"webhooks": [receiver.webhook]},
        )
        self.configuration = load_configuration(path)
        self.service = world.service.for_others(self.configuration)
        self.schedulers = {account: self.scheduler(account) for account in (DEV, PROD)}
        self.notifier = Notifier(self.service, *destinations(self.configuration))

    def target(self, account):
        return replace(target_of(self.world), account=account)

    def scheduler(self, *accounts):
        targets, world = [self.target(each) for each in accounts], self.world
        return Scheduler(world.service, self.configuration, lambda: targets)

    def tick(self, *accounts):
        for each in accounts:
            info = WorkerInfo(each, self.target(each).lane, each, "cloud")
            Leases(self.world.store, each).heartbeat(info)
        for each in accounts:
            self.schedulers[each].tick()
        self.notifier.tick()

    def pass_a_slot(self, *accounts):
        self.world.clock.sleep(3601)
        self.tick(*accounts)

    def runs(self):
        return [(run.account, run.region) for run in self.service.runs()]

    def statuses(self, account=None):
        return schedule_statuses(self.service, account)


@pytest.fixture
def service(world, tmp_path, receiver):
    return lambda *given, **more: Service(world, tmp_path, receiver, *given, **more)


@pytest.mark.parametrize(
    ("schedule", "stack"),
    [
        (RESIZE | {"account": "dev"}, {}),
        (RESIZE | {"account": "DEV"}, {}),
        (RESIZE | {"account": DEV}, {}),
        (APPLY | {"account": "dev"}, {}),
        (APPLY, {"account": "dev"}),
        (APPLY, {"account_id": DEV}),
    ],
)
def test_a_schedule_fires_only_in_the_account_that_it_or_its_stack_names(
    service, receiver, schedule, stack
):
    site = service(schedule | {"region": "eu-de"}, stack, NAMED)
    site.tick(DEV, PROD)
    site.pass_a_slot(PROD, DEV)

    assert (site.runs(), receiver.types()) == ([("dev", "eu-de")], [])
    [status] = site.statuses()
    assert (status.account, status.region, status.last.outcome) == ("dev", "eu-de", "started")
    assert (site.statuses("dev"), site.statuses("prod")) == ([status], [])


def test_one_worker_for_two_accounts_fires_once(service):
    site = service(RESIZE | {"account": "prod"}, accounts=NAMED)
    site.schedulers[DEV] = site.scheduler(DEV, PROD)
    site.tick(DEV)
    site.pass_a_slot(DEV)

    assert site.runs() == [("prod", "us-south")]


@pytest.mark.parametrize("accounts", [NAMED, None], ids=["configured", "only served"])
@pytest.mark.parametrize("alive", [(DEV, PROD), (PROD,)], ids=["both up", "one down"])
def test_with_several_accounts_one_that_names_none_fires_nowhere_and_says_so_once(
    service, receiver, accounts, alive
):
    site = service(APPLY, accounts=accounts)
    site.tick(DEV, PROD)
    site.pass_a_slot(*alive)

    assert site.runs() == []
    [notice] = receiver.payloads()
    assert (notice["type"], notice["data"]["account"]) == ("schedule.failed", None)
    assert "Add `account`" in notice["data"]["detail"]
    assert {(each.problem, each.next) for each in site.statuses()} == {
        (notice["data"]["detail"], None)
    }


def test_a_service_that_moves_to_another_account_still_has_one(service):
    site = service(RESIZE)
    site.tick(DEV)
    site.pass_a_slot(PROD)
    site.pass_a_slot(PROD)

    assert site.runs() == [(PROD, "us-south")]


def test_only_its_own_account_tells_of_a_missed_slot_and_names_the_place(service, receiver):
    site = service(RESIZE | {"account": "dev", "region": "eu-de"}, accounts=NAMED)
    site.tick(DEV, PROD)
    site.world.clock.sleep(1800)
    site.pass_a_slot(PROD)
    assert receiver.types() == []
    site.tick(DEV, PROD)

    [notice] = receiver.payloads()
    assert notice["type"] == "schedule.missed"
    assert (notice["data"]["account"], notice["data"]["region"]) == ("dev", "eu-de")


@pytest.mark.parametrize(
    ("schedule", "stack", "words"),
    [
        (APPLY, {"account": "dve"}, "No worker for account dve"),
        (APPLY | {"account": "dev"}, {"account_id": PROD}, "is for account prod"),
    ],
)
def test_a_wrong_account_starts_nothing_and_says_so(service, receiver, schedule, stack, words):
    site = service(schedule, stack, NAMED)
    site.tick(DEV, PROD)
    site.pass_a_slot(DEV, PROD)

    assert (site.runs(), receiver.types()) == ([], ["schedule.failed"])
    assert words in receiver.payloads()[0]["data"]["detail"]
