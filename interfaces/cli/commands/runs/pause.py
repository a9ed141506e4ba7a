from ...connection import connected
from ...options import Json, RunId
from ...render.run_view import report


def pause(run_id: RunId, _json: Json = False) -> None:
    """Stop a run's new writes. Only `resume` lifts this pause."""
    with connected() as connection:
        report(connection.service.pause(run_id))
