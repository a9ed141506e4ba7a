"""What a plan found by looking ahead."""


def found(run, check):
    """The one finding of this check."""
    [finding] = [each for each in run.findings if each.check == check]
    return finding


def levels(run):
    """Of the checks that could be made."""
    return {each.check: each.level for each in run.findings if each.level != "not_made"}


def assert_refused(world, run, *words):
    assert (run.state, run.refused) == ("failed", True), run.error
    assert all(word in run.error for word in words), run.error
    assert world.sim.calls(write=True) == []
