"""Whether a private Redis and its workers still have anything to do."""

from dataclasses import replace


def is_active(redis_url: str) -> bool:
    """A run for a cloud that no worker here serves cannot move, so it keeps nothing alive."""
    # Imported late: a command imports this module before its worker starts, and must be quick.
    from ...ledger import reading
    from ...ledger.connection import connect
    from ...ledger.store import Store
    from ...ledger.target import Target

    def any_account(lane: str) -> Target:
        return replace(Target.of_lane(lane), account="")

    with connect(redis_url) as client:
        store = Store(client)
        busy = {any_account(lane) for lane in reading.busy_lanes(store)}
        served = {any_account(worker.lane) for worker in reading.live_workers(store)}
        # No worker at all: ours is still starting.
        return bool(busy & served if served else busy)
