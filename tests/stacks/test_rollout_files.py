"""Reading rollout files, and when their windows are open."""

from datetime import datetime
from zoneinfo import ZoneInfo

import jsonschema_rs
import pytest
import yaml

from moorage import InvalidInput, load_file, load_text
from moorage.stacks.conditions.calendar import Calendar
from moorage.stacks.conditions.model import Conditions, HealthCheck
from moorage.stacks.rollouts.schema import rollout_schema
from support.world import EXAMPLES

FILE = """\
rollout: spring
action: upgrade-cluster
params: {version: 1.30}
window: {cron: "0 22 * * tue,thu", lasts: 5h, timezone: Europe/Berlin}
freeze: [{from: 2027-03-25, to: 2027-03-30}]
healthy:
  - {connection: shop, get: "/health/${cluster.name}"}
stages:
  - {name: canary, account: dev, clusters: [dev-a], window: always, soak: 30m}
  - {name: dev, account: dev, version: 1.30, at_once: 20%, tolerate: 1}
"""
QUIET = 'stack: quiet\nresources:\n  net: {kind: ibm_is_vpc, name: "q-${cluster.name}"}\n'


def test_a_file_is_read_as_it_was_written():
    rollout = load_text(FILE)
    canary, dev = rollout.stages
    assert (rollout.params["version"], dev.version) == ("1.30", ("1.30",))
    assert (canary.window, dev.window.lasts) == (None, "5h")
    assert rollout.freeze[0].timezone == "Europe/Berlin"
    assert [dev.most_at_once(size) for size in (1, 5, 6, 50)] == [1, 1, 2, 10]


@pytest.mark.parametrize("text", [FILE, (EXAMPLES / "rollout/upgrade.yaml").read_text()])
def test_the_schema_accepts_a_good_file_and_not_a_misspelt_one(text):
    validator = jsonschema_rs.validator_for(rollout_schema())
    validator.validate(yaml.load(text, yaml.BaseLoader))
    for old, new in (("at_once", "atonce"), ("version:", "verison:"), ("lasts", "last")):
        assert not validator.is_valid(yaml.load(text.replace(old, new), yaml.BaseLoader))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("rollout:", "rolout:", "line 1: Unknown attribute 'rolout'. Did you mean 'rollout'?"),
        ("upgrade-cluster", "upgrade", "line 2: There is no action 'upgrade'."),
        ("{version: 1.30}", "{}", "line 3: In params: version is required."),
        ("{version: 1.30}", "{version: 1.30, cluster: a}", "line 3: The stages choose"),
        ("{version: 1.30}", "{version: 1.30, window: x}", "line 3: Move `window` out of params"),
        ("{version: 1.30}", '{version: "${secret.V}"}', "line 3: ${secret.V} has no value here"),
        ("{version: 1.30}", '{version: "${var.v}"}', "line 3: "),
        ("Europe/Berlin", "Europe/Berln", "line 4: window.timezone: there is no time zone"),
        ("lasts: 5h", "lasts: 5", "line 4: window.lasts: '5' is not a duration"),
        ("0 22 * *", "0 25 * *", "line 4: window.cron: "),
        ("2027-03-30", "2027-03-20", "line 5: freeze[0]: it ends before it begins"),
        ("2027-03-30", "30.03.2027", "line 5: freeze[0].to: '30.03.2027' is not a date"),
        ("cluster.name", "cluster.nmae", "Did you mean 'cluster.name'?"),
        ('"/health', '"http://shop/health', "line 7: healthy[0]: `get` is a path"),
        ("window: always", "window: ", "line 9: `window` is empty"),
        ("[dev-a]", "[]", "line 9: stages[0].clusters: list at least one"),
        ("[dev-a]", "", "line 9: stages[0].clusters must be a list"),
        ("name: dev", "name: canary", "line 10: Two stages are named 'canary', first on line 9"),
        ("20%", "0", "line 10: stages[1].at_once: '0' is not a count from 1"),
        ("account: dev, version: 1.30, ", "", "line 10: stages[1]: it chooses no clusters"),
        ("stages:", "during: quiet.yaml\nstages:", "line 8: What is not a file cannot name one"),
    ],
)
def test_an_error_gives_its_line_and_a_next_step(old, new, said):
    with pytest.raises(InvalidInput) as error:
        load_text(FILE.replace(old, new, 1))
    assert said in str(error.value) and "\n" not in str(error.value)


def test_all_errors_are_given_at_once_also_those_of_its_stack(tmp_path):
    (tmp_path / "quiet.yaml").write_text(QUIET.replace("name:", "nmae:"))
    (tmp_path / "r.yaml").write_text(FILE.replace("20%", "all") + "during: quiet.yaml\n")
    with pytest.raises(InvalidInput, match=r"(?s)r\.yaml:10: .*quiet\.yaml:3: .*nmae"):
        load_file(tmp_path / "r.yaml")


def test_during_is_carried_inline_however_it_is_given(tmp_path):
    (tmp_path / "quiet.yaml").write_text(QUIET)
    (tmp_path / "r.yaml").write_text(FILE + "during: quiet.yaml\n")
    forms = [QUIET, yaml.safe_load(QUIET), {"stack": yaml.safe_load(QUIET)}]
    meanings = [load_text(FILE + yaml.safe_dump({"during": each})).meaning() for each in forms]
    assert meanings == [load_file(tmp_path / "r.yaml").meaning()] * 3


def test_a_clusters_facts_stay_values():
    check = HealthCheck(connection="p", promql='up{cluster="${cluster.name}"} == 1')
    path = HealthCheck(connection="p", get="/h/${cluster.name}")
    assert check.about({"name": 'a"} or 1'}).promql == 'up{cluster="a\\"} or 1"} == 1'
    assert path.about({"name": "../x?y"}).get == "/h/..%2Fx%3Fy"


def berlin(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo("Europe/Berlin")).timestamp()


@pytest.mark.parametrize(
    ("cron", "now", "opens", "closes"),
    [
        ("0 22 * * *", "2027-03-27 12:00", "Sat 2027-03-27 22:00 CET", "Sun 2027-03-28 04:00 CEST"),
        (
            "0 22 * * *",
            "2027-03-28 12:00",
            "Sun 2027-03-28 22:00 CEST",
            "Mon 2027-03-29 03:00 CEST",
        ),
        ("0 22 * * *", "2027-10-30 12:00", "Sat 2027-10-30 22:00 CEST", "Sun 2027-10-31 02:00 CET"),
        (
            "30 2 * * *",
            "2027-03-27 12:00",
            "Sun 2027-03-28 03:00 CEST",
            "Sun 2027-03-28 08:00 CEST",
        ),
        ("30 2 * * *", "2027-10-30 12:00", "Sun 2027-10-31 02:30 CEST", "Sun 2027-10-31 06:30 CET"),
        ("0 22 * * *", "2027-01-05 02:00", "Tue 2027-01-05 02:00 CET", "Tue 2027-01-05 03:00 CET"),
        ("0 22 * * *", "2027-01-05 02:55", "Tue 2027-01-05 22:00 CET", "Wed 2027-01-06 03:00 CET"),
        (
            "0 22 * * *",
            "2027-06-01 12:00",
            "Thu 2027-06-03 00:00 CEST",
            "Thu 2027-06-03 03:00 CEST",
        ),
    ],
)
def test_a_window_keeps_to_the_clock_on_the_wall(cron, now, opens, closes):
    window = {"cron": cron, "lasts": "5h", "timezone": "Europe/Berlin"}
    freeze = {"from": "2027-06-01", "to": "2027-06-02"}
    calendar = Calendar(Conditions(window=window, freeze=freeze))
    assert [*map(calendar.local, calendar.opening(berlin(now), 600))] == [opens, closes]


def test_a_window_with_no_time_to_start_in_is_not_waited_for():
    calendar = Calendar(Conditions(window={"cron": "0 22 * * *", "lasts": "10m"}))
    assert calendar.opening(berlin("2027-01-05 12:00"), 595, to_start=120) is None
