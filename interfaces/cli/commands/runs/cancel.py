from ...connection import connected, read_settings
from ...follow import follow, leave_going
from ...options import DebugHttp, Detach, Json, RunId
from ...render.run_view import report


def cancel(
    run_id: RunId, detach: Detach = False, debug_http: DebugHttp = False, _json: Json = False
) -> None:
    """End a run for good, and say what is left behind. Nothing is deleted.

    It waits until the outcome of each write that is already out is known.
    """
    with connected(read_settings(debug_http)) as connection:
        run = connection.service.cancel(run_id)
        connection.find_worker(run)
        if detach:
            leave_going(connection, run)
        elif run.settling:
            run = follow(connection, run)
        report(run)
