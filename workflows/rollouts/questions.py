"""What a rollout that has started asks people, and what follows from their answer."""

from ...digests import digest
from ...ledger.reading import StoredRun
from ..model.rollouts.progress import Question, RolloutProgress
from .planning import planned_operations, show_route
from .visits import Visits


def about_stage(progress: RolloutProgress, stage: str) -> Question:
    """Under a hash of its own, so that an approval which is sent twice does not answer it too."""
    text = f"Stage {stage} needs its own approval."
    return Question(hash=digest([progress.plan_hash, stage])[:16], text=text, stage=stage)


def about_plan(progress: RolloutProgress) -> Question:
    text = "The approval rules have changed, and now cover what is left of this rollout."
    return Question(hash=progress.plan_hash, text=text)


def about_children(visits: Visits, asking: dict[int, StoredRun]) -> Question:
    """The rollout's own plan then shows what each of them would now do."""
    texts = []
    for number, run in asking.items():
        operation, leg = visits.operation(number), visits.progress.visits[number].leg
        texts.append(f"{operation.resource}: {visits.trouble_of(run)}")
        if leg == "work":
            show_route(operation, planned_operations(visits.lease.store, run), [])
            visits.children.decisions.set(number, definition=operation.stored())
    children = {run.id: run.plan_hash for run in asking.values()}
    asked = digest([visits.progress.plan_hash, sorted(children.items())])[:16]
    return Question(hash=asked, text="\n".join(texts), children=children)


def take_approval(visits: Visits) -> None:
    progress, run = visits.progress, visits.children.parent
    question, name = progress.question, run.approved_by
    if not (question and name and run.approved_hash == question.hash):
        return
    if question.stage:
        progress.stage_approvals[question.stage] = name
    elif not question.children:
        progress.approved_by = name
    for number, visit in progress.visits.items():
        if shown := question.children.get(visit.run):
            by = f"{name} via rollout {run.id}"
            visits.steer(number, "approve", by, name=name, plan_hash=shown)
    progress.question = None
    visits.children.decisions.fields["approved_hash"] = ""
