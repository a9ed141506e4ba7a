"""The ordinary runs that a rollout starts: what each is asked to do, and where it goes."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from ...digests import digest
from ...errors import InvalidInput
from ...ledger.reading import StoredRun
from ...ledger.target import Target
from ...ledger.transitions.rollouts import Decisions
from ...ledger.transitions.runs import NewRun
from ...sdk.registry import action_named
from ...stacks.model import Stack
from ...stacks.rollouts.model import STAND_INS, Rollout, with_facts
from ...stacks.yaml.validation import problems_in
from ..model.request import Request
from ..model.rollouts.consent import Consent
from ..model.rollouts.members import Member
from ..model.rollouts.progress import LISTING, Leg


@dataclass
class Children:
    parent: StoredRun
    request: Request
    rollout: Rollout
    decisions: Decisions

    def id_of(self, *purpose: object) -> str:
        """The same for the same purpose, so that a turn which is made twice starts one child."""
        return f"r{digest([self.parent.id, *purpose])[:12]}"

    def start_listing(self, run_id: str, account: str) -> None:
        rollout = self.rollout.model_copy(update={"stack": None, "during": None})
        request = self.request.model_copy(update={"action": LISTING, "rollout": rollout})
        self._start(run_id, request, account, dry_run=True, steered=False)

    def start_plan(self, run_id: str, cluster: Member, leg: Leg) -> None:
        request = self.request_for(cluster, leg)
        self._start(run_id, request, cluster.account, dry_run=True, steered=False)

    def start(self, run_id: str, cluster: Member, leg: Leg, consent: Consent) -> None:
        request = self.request_for(cluster, leg)
        request.consent = consent
        self._start(run_id, request, cluster.account, dry_run=False, steered=leg != "after")

    def steer(self, verb: str, run_id: str, by: str, **details: str) -> None:
        self.decisions.steers.append({"verb": verb, "run": run_id, "by": by, **details})

    def request_for(self, cluster: Member, leg: Leg) -> Request:
        rollout, asked = self.rollout, self.request
        request = Request(
            action=rollout.action,
            region=cluster.region,
            region_stated=True,
            reach=asked.reach,
            versions=asked.versions,
            connections=asked.connections | rollout.connections,
            may_use=asked.may_use,
        )
        conditions = rollout.conditions_of(rollout.stage_named(cluster.stage))
        if leg == "before" and (conditions.window or conditions.freeze):
            # It begins in the window, but a pause or a busy cluster can carry it past the end.
            request.conditions = conditions.model_copy(update={"healthy": ()})
        if leg != "work":
            request.action = "apply" if leg == "before" else "destroy"
            request.stack = self._during(cluster)
            if reach := asked.reach:
                stacks = [*reach.stacks, request.stack.name]
                request.reach = reach.model_copy(update={"stacks": stacks})
        else:
            request.conditions = conditions.about(cluster.facts)
            if rollout.stack:
                request.stack, request.prune = self._applied(cluster), rollout.prune
            else:
                request.params = self._params(cluster)
        request.region = (request.stack and request.stack.region) or cluster.region
        return request

    def stack_names(self, cluster: Member) -> list[str]:
        """Those that a limited caller must be given."""
        applied = [self.applied_name(cluster)] if self.rollout.stack else []
        during = self.rollout.during
        return applied + ([with_facts(during.name, cluster.facts)] if during else [])

    def applied_name(self, cluster: Member) -> str:
        """One stack for all would be moved from each cluster to the next."""
        assert self.rollout.stack
        name = self.rollout.stack.name
        if STAND_INS["name"] not in name and STAND_INS["id"] not in name:
            name = f"{name}-{STAND_INS['name']}"
        return with_facts(name, cluster.facts)

    def _applied(self, cluster: Member) -> Stack:
        assert self.rollout.stack
        return _for_cluster(self.rollout.stack, cluster, self.applied_name(cluster))

    def _during(self, cluster: Member) -> Stack:
        """Under a name that no other stack has, since all that it owns is destroyed."""
        assert self.rollout.during
        written = with_facts(self.rollout.during.name, cluster.facts)
        unique = digest([self.rollout.name, cluster.id])[:8]
        name = f"{written[:50]}.{cluster.name[:40]}.{unique}"
        return _for_cluster(self.rollout.during, cluster, name)

    def _params(self, cluster: Member) -> dict[str, Any]:
        model = action_named(self.rollout.action)
        try:
            action = model.model_validate(with_facts(self.rollout.params, cluster.facts))
        except ValidationError as error:
            problems = problems_in(error, model)
            raise InvalidInput(f"{cluster.label}: the params are wrong: {problems}.") from None
        return action.model_dump(mode="json")

    def _start(
        self, run_id: str, request: Request, account: str, *, dry_run: bool, steered: bool
    ) -> None:
        parent, here = self.parent, Target.of_lane(self.parent.lane)
        target = replace(here, account=account, keyless=not request.needs_account)
        run = NewRun(
            action=request.action,
            subject=request.subject(),
            request=request.stored(),
            region=request.region,
            cloud_label=parent.cloud_label,
            requested_by=parent.requested_by,
            requested_via=parent.requested_via,
            confirmed_plan="",
            needs=parent.needs,
        )
        how = {"dry_run": dry_run, "steered": steered}
        scope = request.scope(here.cloud)
        self.decisions.start(run_id, target, run, parent=parent.id, scope=scope, **how)


def _for_cluster(stack: Stack, cluster: Member, name: str) -> Stack:
    filled = with_facts(stack.model_dump(mode="json", exclude_defaults=True), cluster.facts)
    return Stack.model_validate(filled | {"name": name})
