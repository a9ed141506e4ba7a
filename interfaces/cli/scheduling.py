"""`schedules`."""

from ...errors import InvalidInput
from ...ledger.target import Target
from ...service.configuration import load_configuration
from ...service.schedule_status import ScheduleStatus, schedule_statuses
from . import output
from .connection import connected, read_settings
from .drawing import Part, state, table
from .options import Json

_TIME = "%Y-%m-%d %H:%M %Z"


def schedules(as_json: Json = False) -> None:
    """Show each schedule in MOORAGE_CONFIG, with its last slot and its next."""
    settings = read_settings()
    if settings.config_path is None:
        raise InvalidInput("Schedules are in the service's file. Set MOORAGE_CONFIG to its path.")
    configuration = load_configuration(settings.config_path)
    with connected(settings) as connection:
        target = Target(settings.cloud_id, settings.read_only)
        found = schedule_statuses(connection.backend.store, configuration, target)
    if as_json:
        output.document(found)
    elif not found:
        output.say(f"{settings.config_path} has no schedules.")
    else:
        several = len({each.account for each in found} - {None}) > 1
        headers = ("Schedule", "Cron", "Action", "Next", "Last", "Outcome", "Detail")
        output.say(table(headers, (_row(each, with_account=several) for each in found)))
    if unseen := [each.name for each in found if each.account is None]:
        output.warn(
            f"No worker has taken up {', '.join(unseen)}. Start `moorage up` or `moorage worker` "
            "with this MOORAGE_CONFIG, or restart those that run."
        )


def _row(status: ScheduleStatus, *, with_account: bool) -> list[Part]:
    name = f"{status.name} ({status.account})" if with_account else status.name
    coming = status.next.strftime(_TIME) if status.next else "never"
    row: list[Part] = [name, status.cron, status.action, coming]
    if not (last := status.last):
        return [*row, "never", "", ""]
    detail = f"run {last.run}" if last.outcome == "started" else last.detail.replace("\n", "; ")
    return [*row, last.at.strftime(_TIME), state(last.state or last.outcome), detail]
