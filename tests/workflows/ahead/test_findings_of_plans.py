"""The mechanism behind every check, with checks of the tests' own on a built-in kind and action."""

from dataclasses import dataclass, field, replace

import pytest

from moorage.interfaces.cli.render.plan_view import plan_lines
from moorage.providers.ibm.actions.resize_pool import ResizePool
from moorage.providers.ibm.iks.kinds.classic_pool import ClassicPool
from moorage.providers.ibm.iks.reads.calls import get
from moorage.sdk.checks import CannotTell, Check, refuse, warn
from moorage.service.notifications.slack_messages import run_message
from moorage.simulator import Fault
from support.consent import approve, require, resize, size_of, stack
from support.iks_stacks import classic_pool
from support.running_clusters import INSTANT, pools, seed
from support.world import World

CURE = "Order fewer."


@dataclass(frozen=True)
class Budget(Check):
    name = "budget"
    limit: int
    size: int = field(compare=False)

    def question(self):
        return "whether the budget allows it"

    def concerns(self, cloud, together):
        if (total := sum(each.size for each in together)) > self.limit:
            yield (refuse if total > 2 * self.limit else warn)(f"That makes {total}.", CURE)


@dataclass(frozen=True)
class Doomed(Check):
    name = "doomed"
    how: str
    asker: str = ""

    def question(self):
        return "the weather"

    def concerns(self, cloud, together):
        if self.how == "read":
            cloud.get(get("/v1/versions"))
        raise {"vague": CannotTell("it is foggy"), "bug": KeyError("hunter2")}[self.how]


@pytest.fixture
def world(redis_server):
    world = World(redis_server.client, durations=INSTANT)
    seed(world, "classic", zones=1, version="1.35")
    world.sim.set_flavors(["b3c.4x16"])
    return world


@pytest.fixture
def asking(monkeypatch):
    def install(checks_of):
        plan = ResizePool.plan
        monkeypatch.setattr(
            ClassicPool, "checks", lambda _, p: checks_of(p.attributes["size_per_zone"])
        )
        monkeypatch.setattr(
            ResizePool,
            "plan",
            lambda self, c: [replace(part, checks=checks_of(self.size)) for part in plan(self, c)],
        )

    return install


def two_pools(size):
    return stack(**{n: classic_pool(size=size, worker_pool_name=n) for n in ("left", "right")})


def test_equal_checks_are_made_once_on_their_sum_and_a_warning_stops_nothing(world, asking):
    asking(lambda size: [Budget(3, size)])
    run = world.apply(two_pools(2))
    assert run.state == "succeeded"
    assert run.plan().model_dump(mode="json")["findings"] == [
        {
            "check": "budget",
            "level": "warning",
            "resources": ["left", "right"],
            "text": "That makes 4.",
            "cure": CURE,
        }
    ]
    assert run.warnings == [f"left, right: That makes 4. {CURE}"]
    assert f"Warning: {run.warnings[0]}" in plan_lines(run.plan()).plain


def test_a_refusal_ends_a_stack_or_an_action_with_nothing_written(world, asking):
    asking(lambda size: [Budget(3, size)])
    before = pools(world)
    for run in (world.apply(two_pools(4)), resize(world, 8, "default")):
        assert (run.state, run.refused) == ("failed", True)
        assert run.error.endswith(f"That makes 8. {CURE}")
        assert [each.level for each in run.findings] == ["refusal"]
    assert pools(world) == before


@pytest.mark.parametrize(
    ("how", "why"),
    [("read", "answered 403"), ("vague", "it is foggy"), ("bug", "an unexpected KeyError")],
)
def test_a_check_that_cannot_be_made_is_shown_and_stops_nothing(world, asking, how, why):
    asking(lambda _: [Doomed(how)])
    world.sim.add_faults(Fault("forbidden", contains="/v1/versions"))
    run = resize(world, 4, "default")
    (finding,) = run.findings
    assert (run.state, finding.level, run.warnings) == ("succeeded", "not_made", [])
    assert finding.text.startswith("Could not check the weather: ")
    assert why in finding.text
    assert "hunter2" not in run.model_dump_json()
    assert f"Not checked: {finding}" in plan_lines(run.plan()).plain


def test_a_read_that_failed_is_not_made_again_for_another_check(world, asking):
    asking(lambda _: [Doomed("read", asker) for asker in "abc"])
    world.sim.add_faults(Fault("forbidden", contains="/v1/versions", times=1))
    (finding,) = resize(world, 4, "default", dry_run=True).findings
    assert "answered 403" in finding.text


def test_the_approver_sees_findings_and_the_checks_are_made_again_after_approval(world, asking):
    limit = [3]
    asking(lambda size: [Budget(limit[0], size)])
    require(world, "all")
    size, run = size_of(world, "default"), resize(world, 5, "default")
    assert run.state == "awaiting_approval"
    assert f"That makes 5. {CURE}" in run_message(run)["blocks"][1]["text"]["text"]
    limit[0] = 2
    assert approve(world, run).refused
    assert size_of(world, "default") == size


def test_findings_are_no_part_of_what_is_confirmed(world, asking):
    plain = resize(world, 5, "default", dry_run=True)
    asking(lambda size: [Budget(3, size)])
    warned = resize(world, 5, "default", dry_run=True)
    assert warned.warnings
    assert warned.plan_hash == plain.plan_hash
