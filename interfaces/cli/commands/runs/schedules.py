from .....errors import InvalidInput
from .....service.configuration.loading import load_configuration
from .....service.schedules.status import ScheduleStatus, schedule_statuses
from ...connection import connected, read_settings
from ...options import Json, OnlyAccount
from ...render import output
from ...render.run_view import short_place
from ...render.text import Part, state, table

_TIME = "%Y-%m-%d %H:%M %Z"


def schedules(
    account: OnlyAccount = None,
    as_json: Json = False,
) -> None:
    """Show each schedule in MOORAGE_CONFIG, with its last slot and its next."""
    settings = read_settings()
    if settings.config_path is None:
        raise InvalidInput("Schedules are in the service's file. Set MOORAGE_CONFIG to its path.")
    configuration = load_configuration(settings.config_path)
    with connected(settings) as connection:
        found = schedule_statuses(connection.service.for_others(configuration), account)
    if as_json:
        output.document(found)
    elif not found:
        where = f" in account {account}" if account else ""
        output.say(f"{settings.config_path} has no schedules{where}.")
    else:
        headers = ("Schedule", "Where", "Cron", "Action", "Next", "Last", "Outcome", "Detail")
        output.say(table(headers, map(_row, found)))
    for problem in dict.fromkeys(each.problem for each in found if each.problem):
        output.warn(problem)


def _row(status: ScheduleStatus) -> list[Part]:
    coming = status.next.strftime(_TIME) if status.next else "never"
    where = short_place(status.account, status.region)
    row: list[Part] = [status.name, where, status.cron, status.action, coming]
    if not (last := status.last):
        return [*row, "never", "", ""]
    detail = f"run {last.run}" if last.outcome == "started" else last.detail.replace("\n", "; ")
    return [*row, last.at.strftime(_TIME), state(last.state or last.outcome), detail]
