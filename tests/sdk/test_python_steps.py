"""What follows from each way in which a step's `send` or `find` can end."""

import pytest

from moorage import sdk
from support.plugins import installed

SECRET = "a-password-in-a-vendors-error"


class Pager:
    """Each of `sends` is whether a call takes effect, and what it then raises."""

    def __init__(self):
        self.pages, self.calls, self.sends, self.finds, self.repeatable = 0, 0, [], [], False

    def send(self):
        takes_effect, error = self.sends.pop(0) if self.sends else (True, None)
        self.calls, self.pages = self.calls + 1, self.pages + takes_effect
        if error:
            raise error

    def find(self):
        if self.finds:
            raise self.finds.pop(0)
        return self.pages > 0


@pytest.fixture
def pager(world):
    pager = Pager()

    class Page(sdk.Action):
        name = "page"

        def subject(self):
            return "ops"

        def steps(self, context):
            find, send, repeatable = pager.find, pager.send, pager.repeatable
            yield sdk.python_step("page", find=find, send=send, repeatable=repeatable)

    with installed(Page):
        world.restart()
        yield pager


@pytest.mark.parametrize(
    ("takes_effect", "error", "repeatable", "state", "calls", "pages"),
    [
        (True, OSError(SECRET), False, "succeeded", 1, 1),
        (True, SystemExit(SECRET), True, "succeeded", 1, 1),
        (False, OSError(SECRET), False, "paused", 1, 0),
        (False, OSError(SECRET), True, "succeeded", 2, 1),
        (False, sdk.NotTaken("busy", retry_after=5), False, "succeeded", 2, 1),
        (False, sdk.Refused("no such team"), True, "failed", 1, 0),
    ],
)
def test_an_exception_from_send_means_unknown_unless_it_says_otherwise(
    world, pager, takes_effect, error, repeatable, state, calls, pages
):
    pager.sends, pager.repeatable = [(takes_effect, error)], repeatable

    run = world.act("page")

    assert (run.state, pager.calls, pager.pages) == (state, calls, pages)
    assert SECRET not in f"{run} {world.moorage.events(run.id)}"
    assert ("no such team" in (run.error or "")) == (state == "failed")


def test_a_find_that_fails_is_no_absence(world, pager):
    pager.pages, pager.finds = 1, [OSError(), TimeoutError(), ValueError()]

    assert (world.act("page").state, pager.calls, pager.finds) == ("succeeded", 0, [])


@pytest.mark.parametrize("options", [{"dry_run": True}, {}])
def test_a_plan_and_a_read_only_worker_send_nothing(world, pager, options):
    world.restart(MOORAGE_READ_ONLY="" if options else "1")

    assert (world.act("page", **options).stopped, pager.calls) == (True, 0)
