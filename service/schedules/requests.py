"""What a schedule asks for, and the one account that it is for."""

from ...ledger import schedules
from ...ledger.schedules import ScheduleState
from ...ledger.store import Store
from ...ledger.target import Target
from ...workflows.model.request import Request
from ..configuration.loading import SCHEDULED_STACK_ACTIONS, Configuration
from ..configuration.sections import Schedule, StackParams
from ..runs.requests import action_request, stack_request


def scheduled_request(schedule: Schedule, configuration: Configuration, region: str) -> Request:
    """`region` is the default. Raises InvalidInput if the stack's file is bad."""
    region, stated = schedule.region or region, bool(schedule.region)
    if schedule.action not in SCHEDULED_STACK_ACTIONS:
        return action_request(schedule.action, schedule.params, region, stated=stated)
    params = StackParams.model_validate(schedule.params)
    stack = configuration.load_stack(params)
    if schedule.action == "destroy":
        return stack_request("destroy", stack, region, stated=stated)
    return stack_request("apply", stack, region, params.prune, stated=stated)


def stated_account(
    schedule: Schedule, configuration: Configuration, request: Request | None
) -> str | None:
    """The id of the account that the schedule names, or else its stack."""
    stack = request.stack if request else None
    named = schedule.account or (stack and (stack.account or stack.account_id))
    return configuration.account_id(named) if named else None


def accounts_that_shared(store: Store, state: ScheduleState, edition: str) -> set[str]:
    """Those whose workers have had this edition at the same time as this account's.

    They count when they are down too, or an outage of one would send its schedule to another.
    """
    here = Target.of_lane(state.lane)
    own, found = state.editions.get(edition), {here.account}
    for lane in schedules.lanes_of(store, state.name):
        there = Target.of_lane(lane)
        if (
            own
            and not there.keyless
            and (there.cloud, there.read_only) == (here.cloud, here.read_only)
        ):
            theirs = ScheduleState.read(store, lane, state.name).editions.get(edition)
            if theirs and theirs.seen >= own.first_seen:
                found.add(there.account)
    return found


def which_account(schedule: Schedule, configuration: Configuration, accounts: set[str]) -> str:
    names = ", ".join(sorted(map(configuration.account_name, accounts)))
    in_stack = " or to its stack" if schedule.action in SCHEDULED_STACK_ACTIONS else ""
    return (
        f"There are several accounts ({names}), so schedule {schedule.name} fires in none. "
        f"Add `account` to it{in_stack}, and restart the workers."
    )
