from ...connection import connected
from ...follow import see_through
from ...options import ClusterName, Detach, Json, RunId, Unasked


def retry(
    run_id: RunId,
    cluster: ClusterName,
    detach: Detach = False,
    _yes: Unasked = False,
    _json: Json = False,
) -> int:
    """Go on with one cluster of a rollout that failed or was skipped, and watch the rollout."""
    with connected() as connection:
        run = connection.service.order(run_id, "retry", cluster)
        connection.find_worker(run)
        return see_through(connection, run, detach=detach)
