"""Today's code stores every name that format 1 stored, when it does the same things."""

import pytest
from formats.scenarios import ACTIONS, scenarios
from formats.stage import LEDGERS, NAMES, SAMPLES, Stage, read

LISTS = {
    section.splitlines()[0].removeprefix("# "): set(section.splitlines()[1:])
    for section in NAMES.read_text().split("\n\n")
}


@pytest.mark.parametrize("scenario", LISTS)
def test_no_stored_name_is_lost_and_no_fingerprint_changes(redis_server, tmp_path, scenario):
    stage = Stage(redis_server, tmp_path)

    scenarios()[scenario](stage)

    lost = sorted(LISTS[scenario] - stage.names)
    assert not lost, "\n".join(["Format 1 stored these, and runs in flight need them:", *lost])


def test_the_fixtures_hold_every_scenario_kind_and_action():
    kinds, ledgers = [name for name in read(SAMPLES)["stacks"] if " " not in name], read(LEDGERS)
    assert (len(kinds), len(ACTIONS)) == (22, 6)
    assert [*LISTS] == [*scenarios()]
    for kind in kinds:
        assert any(name.startswith(f"{kind}: create, lost answer") for name in ledgers), kind
    in_flight = {run["request"].get("action") for kept in ledgers.values() for run in kept["runs"]}
    assert in_flight >= {*ACTIONS}
