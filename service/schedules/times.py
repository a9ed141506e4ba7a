"""A schedule's slots: the times at which it is due."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from ..configuration.sections import Schedule

# A slot is still on time this long after it fell, so that restarting the workers misses none.
GRACE_SECONDS = 300


def slots_after(schedule: Schedule, moment: float) -> Iterator[float]:
    for slot in CronSim(schedule.cron, local_time(schedule, moment)):
        # Where the clocks change, cronsim may give a time that has passed, or the same one twice.
        if slot.timestamp() > moment:
            moment = slot.timestamp()
            yield moment


def local_time(schedule: Schedule, moment: float) -> datetime:
    return datetime.fromtimestamp(moment, ZoneInfo(schedule.timezone))
