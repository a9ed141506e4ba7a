"""Which runs a worker may take: those for its own cloud, mode and account."""

import logging
from dataclasses import replace

from ..cloud.calls import CallFailed
from ..cloud.session import Client
from ..config.settings import Settings
from ..errors import InvalidInput
from ..ledger import reading
from ..ledger.leases import WorkerInfo
from ..ledger.store import Store
from ..ledger.target import Target

log = logging.getLogger(__name__)


class Identity:
    def __init__(self, name: str, settings: Settings, client: Client, store: Store) -> None:
        self._client, self._store = client, store
        self._unassigned = Target(settings.cloud_id, settings.read_only)
        self.info = WorkerInfo(name, self._unassigned.lane, f"moorage.{name}", settings.cloud_label)
        self.lanes: list[str] = []
        self._signed_in = False

    def target(self) -> Target:
        return Target.of_lane(self.info.lane)

    def sign_in(self) -> None:
        """Called until it succeeds."""
        if self._signed_in:
            return
        try:
            target = replace(self._unassigned, account=self._client.account_id())
        except (CallFailed, InvalidInput) as error:
            if not self.info.problem:
                log.error("Cannot sign in: %s", error)
            self.info = replace(self.info, problem=str(error))
            self.lanes = self._unserved_lanes()
            return
        self._signed_in = True
        self.info = replace(self.info, lane=target.lane, problem="")
        self.lanes = [target.lane, self._unassigned.lane]

    def _unserved_lanes(self) -> list[str]:
        """With no token it can write nothing. It takes only the runs that nobody else would, so
        that they fail with the reason instead of waiting in silence."""
        served = {
            lane
            for worker in reading.live_workers(self._store)
            if (target := Target.of_lane(worker.lane)).account
            for lane in (worker.lane, replace(target, account="").lane)
        }
        return [
            lane
            for lane in reading.busy_lanes(self._store)
            if lane not in served and lane.startswith(self._unassigned.lane)
        ]
