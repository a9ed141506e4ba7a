"""Makes a rollout's plan from those of its children: first each account's list, then each cluster.

A rollout has no key and calls no cloud, so all of this takes several turns.
"""

import json
from collections import Counter
from dataclasses import dataclass, field

from ...digests import digest
from ...errors import InvalidInput
from ...ledger import reading
from ...ledger.reading import StoredRun
from ...ledger.states import RunState
from ...ledger.store import Store
from ...sdk.losses import Risk
from ...stacks.rollouts.model import Stage
from ..model.findings import Finding
from ..model.patterns import is_pattern
from ..model.plan import Operation, Plan, Summary
from ..model.rollouts.consent import Agreed
from ..model.rollouts.members import Assignment, Listing, Member, RolloutSummary, StagePlan
from ..model.rollouts.progress import Leg, RolloutProgress
from .children import Children
from .estimate import USUAL_SECONDS, Estimate

MOST_CLUSTERS = 2000
# A new run's planning goes before all other work, so few enough to leave room for that.
PLANS_AT_ONCE = 24
_MOST_ERRORS = 20


class ChildFailed(Exception):
    def __init__(self, text: str, refused: bool, findings: list[Finding]) -> None:
        super().__init__(text)
        self.refused, self.findings = refused, findings


@dataclass
class RolloutPlan(Plan):
    agreed_to: list[object] = field(default_factory=list)  # beside its operations

    def hash_in(self, owners: str) -> str:
        return digest([owners, self.agreed_to])[:16]


@dataclass
class Planning:
    store: Store
    children: Children
    progress: RolloutProgress
    now: float
    time_scale: float
    waiting_for: str = ""

    def plan(self) -> RolloutPlan | None:
        """None while children are at work on it."""
        progress = self.progress
        at_work = [run for run in reading.runs(self.store, progress.awaited) if _is_at_work(run)]
        progress.awaited = [run.id for run in at_work]
        if len(at_work) > PLANS_AT_ONCE // 2:
            self.waiting_for = self.children.parent.detail
            return None
        if (listings := self._listings()) is None:
            self.waiting_for = "listing the clusters"
            return None
        members = self._members(listings)
        ahead = {each for listing in listings for each in listing.ahead}
        wanted = [each for each in members if each.id not in ahead]
        if (runs := self._plans(wanted, "work")) is None:
            return None
        wanted = [each for each in wanted if runs[each.id].operations]
        around = self._plans(wanted, "before", len(runs)) if self.children.rollout.during else {}
        return None if around is None else self._assemble(members, runs, around)

    def _listings(self) -> list[Listing] | None:
        children = self.children
        ids = {self._id("list", each): each for each in children.rollout.account_names}
        runs = {run.id: run for run in reading.runs(self.store, list(ids))}
        for run_id in (each for each in ids if each not in runs):
            children.start_listing(run_id, ids[run_id])
            self.progress.awaited.append(run_id)
        if len(runs) < len(ids) or any(map(_is_at_work, runs.values())):
            return None
        names = children.rollout.account_names
        _require_success({f"Account {names[ids[each]]}": run for each, run in runs.items()})
        return [Listing.model_validate_json(reading.progress_of(self.store, each)) for each in ids]

    def _members(self, listings: list[Listing]) -> list[Member]:
        """In the order of their operations."""
        stages = self.children.rollout.stages
        for stage in stages:
            found = {name for listing in listings for name in listing.found.get(stage.name, ())}
            if missing := [n for n in stage.clusters if not is_pattern(n) and n not in found]:
                raise InvalidInput(
                    f"Stage {stage.name} names {', '.join(missing)}, and its account has no such "
                    "cluster within the requester's reach. `moorage clusters` lists them."
                )
        places = {stage.name: place for place, stage in enumerate(stages)}
        members = [each for listing in listings for each in listing.members]
        if not members and not any(stage.version for stage in stages):
            raise InvalidInput("No cluster matches any stage. `moorage clusters` lists them.")
        if len(members) > MOST_CLUSTERS:
            raise InvalidInput(
                f"The stages match {len(members):,} clusters, and the limit is "
                f"{MOST_CLUSTERS:,}. Split the rollout."
            )
        namesakes = Counter(each.name for each in members)
        for each in members:
            place = f"{each.account_name}/{each.region}/" if namesakes[each.name] > 1 else ""
            each.label = place + each.name
        return sorted(members, key=lambda each: (places[each.stage], each.label))

    def _plans(
        self, members: list[Member], leg: Leg, earlier: int = 0
    ) -> dict[str, StoredRun] | None:
        """Each cluster's dry run, by its id. `earlier` were asked for before the first of them."""
        progress, ids = self.progress, [self._id(leg, each.id) for each in members]
        asked = min(progress.asked - earlier, len(members))
        if asked == len(members) and (not progress.awaited or progress.asked > earlier + asked):
            runs = {run.id: run for run in reading.runs(self.store, ids)}
            pairs = list(zip(ids, members, strict=True))
            for run_id, member in (pair for pair in pairs if pair[0] not in runs):  # it has expired
                self.children.start_plan(run_id, member, leg)
                progress.awaited.append(run_id)
            if len(runs) < len(ids) or any(map(_is_at_work, runs.values())):
                return None
            _require_success({member.label: runs[run_id] for run_id, member in pairs})
            return {member.id: runs[run_id] for run_id, member in pairs}
        room = asked + PLANS_AT_ONCE - len(progress.awaited)
        for run_id, member in zip(ids[asked:room], members[asked:room], strict=True):
            self.children.start_plan(run_id, member, leg)
            progress.awaited.append(run_id)
        progress.asked = earlier + min(room, len(members))
        done = max(progress.asked - earlier - len(progress.awaited), 0)
        what = "clusters" if leg == "work" else "`during` stacks"
        self.waiting_for = f"{done} of {len(members)} {what} planned"
        return None

    def _id(self, *purpose: str) -> str:
        return self.children.id_of(self.progress.resumed_at, *purpose)

    def _assemble(
        self, members: list[Member], runs: dict[str, StoredRun], around: dict[str, StoredRun]
    ) -> RolloutPlan:
        rollout, plan = self.children.rollout, RolloutPlan()
        plan.agreed_to.append(rollout.meaning())
        estimate = Estimate(rollout, self.now, self.time_scale)
        summary = plan.summary.rollout = RolloutSummary(stages=[])
        plan.summary.warnings += rollout.warnings
        self._check_stacks(members)
        for stage in rollout.stages:
            own = [each for each in members if each.stage == stage.name]
            todo = [each for each in own if each.id in runs and runs[each.id].operations]
            first = len(plan.operations)
            for each in todo:
                self._add(plan, each, runs[each.id], around.get(each.id))
            estimate.add(stage, [each.usual_seconds for each in plan.operations[first:]])
            changing = {each.id for each in todo}
            current = [each for each in own if each.id not in changing]
            terms = _terms(stage, len(todo))
            summary.stages.append(
                StagePlan(name=stage.name, size=len(todo), current=current, terms=terms)
            )
            if not own:
                plan.summary.warnings.append(f"Stage {stage.name} matches no cluster.")
        summary.clusters = {each.id: each.name for each in members}
        elsewhere = {name for each in plan.operations for name in each.clusters}
        elsewhere -= {*summary.clusters, *summary.clusters.values()}  # which a stack reaches into
        summary.clusters |= {name: name for name in sorted(elsewhere)}
        summary.stacks = sorted({n for each in members for n in self.children.stack_names(each)})
        plan.summary.notes += [*rollout.in_words(), *estimate.in_words()] if plan.operations else []
        return plan

    def _check_stacks(self, members: list[Member]) -> None:
        children, reach = self.children, self.children.request.reach
        for name in (name for each in members for name in children.stack_names(each)):
            if reach and name not in reach.stacks:
                raise InvalidInput(
                    f"The requester may not reach stack {name}. An administrator can add it to "
                    "their `stacks` in the service's configuration."
                )
        if children.rollout.stack:
            named = Counter((each.account, children.applied_name(each)) for each in members)
            if shared := next((name for (_, name), count in named.items() if count > 1), None):
                raise InvalidInput(
                    f"Two clusters would share stack {shared}. Put ${{cluster.region}} or "
                    "${cluster.id} in its name."
                )

    def _add(
        self, plan: RolloutPlan, cluster: Member, run: StoredRun, around: StoredRun | None
    ) -> None:
        work = planned_operations(self.store, run)
        during = planned_operations(self.store, around) if around else []
        touched = {name for each in work + during for name in each.clusters}
        risks: set[Risk] = {risk for each in (*work, *during) for risk in each.risks}
        if around:  # what `during` makes is deleted again, and rules about deletes apply to that
            risks.add("delete")
        operation = Operation(
            resource=cluster.label,
            action=self.children.rollout.action,
            stack="",
            address="",
            region=cluster.region,
            clusters=sorted({cluster.name, cluster.id, *touched}),
            usual_seconds=[s for each in work for s in each.usual_seconds or [USUAL_SECONDS]],
            assignment=Assignment(
                cluster=cluster,
                work=[Agreed.of(each) for each in work],
                during=[Agreed.of(each) for each in during],
                risks=sorted(risks),
            ),
        )
        show_route(operation, work, during)
        plan.operations.append(operation)
        plan.agreed_to.append(
            [cluster.stage, cluster.id, run.plan_hash, around and around.plan_hash]
        )
        for each in filter(None, (run, around)):
            kept = Summary.model_validate_json(reading.plan_summary_of(self.store, each.id))
            _add_findings(plan.summary, cluster, kept)


def planned_operations(store: Store, run: StoredRun) -> list[Operation]:
    stored = reading.operations(store, run.id, run.operations)
    return [Operation.model_validate_json(each.definition) for each in stored]


def show_route(operation: Operation, work: list[Operation], during: list[Operation]) -> None:
    """Puts what a cluster's children will do where people read the rollout's plan."""

    def in_words(each: Operation) -> str:
        return f"{each.action} {each.resource}" if each.kind else each.summary

    operation.summary = "; then ".join(map(in_words, work))
    if during:
        operation.summary += f"; meanwhile {', '.join(map(in_words, during))}"
    operation.differences = [
        change.model_copy(update={"attribute": f"{each.resource}.{change.attribute}"})
        if each.kind
        else change
        for each in work
        for change in each.differences
    ]
    operation.takes = [taken for each in work + during for taken in each.takes]
    operation.losses = []
    operation.add_losses(loss for each in work + during for loss in each.losses or ())


def _add_findings(summary: Summary, cluster: Member, kept: Summary) -> None:
    assert summary.rollout
    summary.rollout.unscoped |= kept.unscoped
    said = {*summary.warnings}
    summary.warnings += [f"{cluster.label}: {each}" for each in kept.warnings if each not in said]
    for finding in kept.findings:
        same = (f for f in summary.findings if (f.check, f.text) == (finding.check, finding.text))
        if (known := next(same, None)) is None:
            summary.findings.append(finding.model_copy(update={"resources": [cluster.label]}))
        elif cluster.label not in known.resources:
            known.resources.append(cluster.label)


def _terms(stage: Stage, size: int) -> str:
    failures = stage.most_failures(size)
    parts = [
        f"{stage.most_at_once(size)} at a time",
        failures and f"{failures} may fail",
        stage.window and f"window {stage.window}",
        stage.soak and f"soak {stage.soak}",
        stage.approve and "needs its own approval",
    ]
    return "; ".join(part for part in parts if part)


def _is_at_work(run: StoredRun) -> bool:
    return run.state in (RunState.PLANNING, RunState.QUEUED)


def _require_success(runs: dict[str, StoredRun]) -> None:
    """The keys say to people what each is about."""
    failed = {
        label: json.loads(run.error or "{}")
        for label, run in runs.items()
        if run.state != RunState.SUCCEEDED
    }
    if not failed:
        return
    lines = [f"{label}: {error.get('message', 'it stopped')}" for label, error in failed.items()]
    if (more := len(lines) - _MOST_ERRORS) > 0:
        lines[_MOST_ERRORS:] = [f"And {more} more."]
    findings = [
        Finding(**each | {"resources": [label]})
        for label, error in failed.items()
        for each in error.get("findings", ())
    ]
    refused = all(error.get("refused") for error in failed.values())
    raise ChildFailed("\n".join(lines), refused, findings)
