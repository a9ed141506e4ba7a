from ...connection import connected
from ...follow import leave_going
from ...options import ClusterName, Json, RunId, Unasked
from ...render.run_view import report


def skip(run_id: RunId, cluster: ClusterName, _yes: Unasked = False, _json: Json = False) -> None:
    """Leave one cluster out of a rollout. If it is under way, its run is cancelled.

    A cluster that is done is left out of its stage's soak.
    """
    with connected() as connection:
        run = connection.service.order(run_id, "skip", cluster)
        connection.find_worker(run)
        leave_going(connection, run)
        report(run)
