from ...connection import connected, read_settings
from ...follow import see_through
from ...options import DebugHttp, Json, RunId


def watch(run_id: RunId, debug_http: DebugHttp = False, _json: Json = False) -> int:
    """Follow a run until it stops, and exit as its own command would."""
    with connected(read_settings(debug_http)) as connection:
        run = connection.service.run(run_id)
        connection.find_worker(run)
        return see_through(connection, run, detach=False)
