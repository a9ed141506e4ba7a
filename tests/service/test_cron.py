"""An expression means what it means to cron, or is refused with a spelling that works."""

import re
from datetime import UTC, datetime
from itertools import islice

import pytest

from moorage.errors import InvalidInput
from moorage.service.configuration.loading import load_configuration
from moorage.service.configuration.sections import Schedule
from moorage.service.schedules.times import local_time, slots_after
from moorage.stacks.conditions.cron import checked_cron
from support.notified import write_configuration

THURSDAY_NOON = datetime(2027, 4, 1, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cron", "form", "expected"),
    [
        ("0 20 * * 7", "%a %d", "Sun 04, Sun 11, Sun 18"),
        ("0 20 * * 0", "%a %d", "Sun 04, Sun 11, Sun 18"),
        ("0 20 * * SUNDAY", "%a %d", "Sun 04, Sun 11, Sun 18"),
        ("0 20 ? * Tues,thurs", "%a %d", "Thu 01, Tue 06, Thu 08"),
        ("0 20 * * sat-sun", "%a %d", "Sat 03, Sun 04, Sat 10"),
        ("0 20 * * 6-0", "%a %d", "Sat 03, Sun 04, Sat 10"),
        ("0 20 * * 7-1", "%a %d", "Sun 04, Mon 05, Sun 11"),
        ("0 20 * * sun-sun", "%a %d", "Sun 04, Sun 11, Sun 18"),
        ("0 20 * * Monday-Sunday/2", "%a %d", "Fri 02, Sun 04, Mon 05"),
        ("0 20 15 * ?", "%d %b", "15 Apr, 15 May, 15 Jun"),
        ("0 20 1 july-Sept *", "%d %b", "01 Jul, 01 Aug, 01 Sep"),
        ("0 20 6 * fri", "%a %d", "Fri 02, Tue 06, Fri 09"),
        ("0 20 */2 * fri", "%a %d", "Fri 09, Fri 23, Fri 07"),
        ("0 20 * * monday#1", "%d %b", "05 Apr, 03 May, 07 Jun"),
        ("0 20 L * *", "%d %b", "30 Apr, 31 May, 30 Jun"),
        ("5/25 * * * *", "%H:%M", "12:05, 12:30, 12:55"),
        ("*/60 * * * *", "%H:%M", "13:00, 14:00, 15:00"),
        (" 05\t08  * *\t* \n", "%d %H:%M", "02 08:05, 03 08:05, 04 08:05"),
        (" @Daily ", "%d %H:%M", "02 00:00, 03 00:00, 04 00:00"),
    ],
)
def test_an_expression_is_read_as_people_write_it(cron, form, expected):
    schedule = Schedule(name="n", cron=cron, action="check")

    slots = islice(slots_after(schedule, THURSDAY_NOON), 3)

    assert ", ".join(local_time(schedule, slot).strftime(form) for slot in slots) == expected


@pytest.mark.parametrize(
    ("cron", "offered"),
    [
        ("0 20 * * * *", ["0 20 * * *", "20 * * * *"]),
        ("0 0 20 ? * MON-FRI 2027", ["0 20 ? * MON-FRI"]),
        ("0 0 20 ? * 2", ["0 20 * * mon-fri"]),  # 2 is Monday there, and Tuesday here
        ("0 20 ? * 2 *", ["0 20 * * mon-fri"]),
        ("0 20 * * * 2027", ["0 20 * * *"]),
        ("0 3 * * * /usr/bin/shrink --all", ["0 3 * * *"]),
        ("0 3 * * * # nightly", ["0 3 * * *"]),
        ("@daily root shrink", ["@daily"]),
        ("0 20 * * mon, fri", ["0 20 * * mon,fri"]),
        ("0 20 * * fri-mon", ["0 20 * * fri,sat,sun,mon"]),
        ("0 12,22-2 * * *", ["0 12,22,23,0,1,2 * * *"]),
        ("0 21-5/2 * nov-feb *", ["0 21,23,1,3,5 * nov,dec,jan,feb *"]),
        ("0 20 * * mon/2", ["0 20 * * mon,wed,fri"]),
        ("*/90 * * * *", ["0 0,12 * * *"]),
        ("0 */36 * * *", ["0 0,12 * * *"]),
        ("CRON_TZ=Europe/Berlin 0 3 * * *", ["0 3 * * *"]),
        ("TZ=UTC @daily", ["@daily"]),
        ("@every 15m", ["*/15 * * * *"]),
        ("@every 1h", ["0 * * * *"]),
        ("@every 24h", ["@daily"]),
        *(
            (cron, ["0 20 * * mon-fri"])
            for cron in (
                *("@every 7m", "@every", "@reboot", "@nightly", "", "0 20 * *", "0 24 * * *"),
                *("0 0 30 2 *", "? 20 * * *", "H 2 * * *", "*/0 * * * *", "0 20 * * monster"),
                *("0 30-2 * * *", "0 20 * * 9/2x", "1," * 400 + "1 * * * *", "² * * * *"),
            )
        ),
    ],
)
def test_what_cron_would_not_do_as_meant_is_refused_with_a_spelling_that_works(cron, offered):
    with pytest.raises(ValueError, match="is not a cron expression") as refusal:
        checked_cron(cron)

    assert re.findall(r'"(.*?)"', str(refusal.value)) == offered
    assert all(checked_cron(each) for each in offered)


def test_the_file_s_error_names_the_line_and_the_field_for_a_time_zone(tmp_path):
    cron = "CRON_TZ=Asia/Tokyo 0 3 * * *"
    schedule = {"name": "n", "cron": cron, "action": "check", "params": {"file": "a.yaml"}}

    with pytest.raises(InvalidInput, match=r"yaml:3: .*CRON_TZ=.*`timezone: Asia/Tokyo`"):
        load_configuration(write_configuration(tmp_path, schedules=[schedule]))
