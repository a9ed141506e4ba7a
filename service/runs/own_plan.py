"""Plans a dry run in the caller's own process, which spares it the start of a worker."""

from contextlib import closing
from dataclasses import replace

from ...ledger.leases import PLAN, Leases
from ...ledger.target import Target
from ...sdk import registry
from ...transport.session import Client
from ...workflows.engine import Engine
from ...workflows.limiter import shared_limiter
from ...workflows.model.connections import Connections
from ..admin.retention import expire_dry_runs
from .run_service import RunService


def plan_here(service: RunService, run_id: str) -> bool:
    """One attempt, as the caller's own worker would make it. Says whether the run has stopped.

    Only for a Redis that is the caller's own, and a caller with no configuration file.
    """
    store, settings, run = service.store, service.settings, service.stored(run_id)
    assert run.dry_run, "whatever may write belongs to a worker, which keeps its lease alive"
    if Target.of_lane(run.lane).keyless:
        settings = replace(settings, credentials=None)
    limiter = shared_limiter(store, settings)
    with closing(Client(settings, registry.APIS, limiter=limiter)) as client:
        engine = Engine(
            Leases(store, "command"),
            client,
            time_scale=settings.time_scale,
            connections=Connections(embedded=True),
        )
        engine.run(run_id, PLAN, PLAN)
    expire_dry_runs(store)  # someone who only ever plans has no worker to do it
    return service.summary(run_id).stopped
