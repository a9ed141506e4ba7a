"""Admits a run whose plan its requester brings: one write that Terraform has decided on."""

from dataclasses import dataclass, field

from ...ledger.transitions import planning
from ..model.approvals import publish
from ..model.plan import Plan
from ..model.request import Request
from ..model.results import Result
from .admission import Admission, stored_plan


@dataclass
class GivenPlan(Admission):
    """It waits for its line and its locks, and needs no approval: the caller has its own token."""

    plan: Plan = field(kw_only=True)
    request: Request = field(kw_only=True)

    def _admit(self) -> Result:
        lease, target = self.lease, self.lease.run.target
        if ahead := planning.check_line(lease, target).blocker:
            return self._wait_for(ahead)
        stored = (
            None if lease.run.planned else stored_plan(self.plan, self.request, target, lease.now)
        )
        rules = publish(lease.store, target.cloud, self.approvals, self.worker, "add_once")
        return self._begin(stored, rules, "1 operation")
