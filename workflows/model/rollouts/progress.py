"""How far a rollout has come. It is saved in one step with the children that a turn starts."""

from typing import Literal

from pydantic import Field

from ..stored import Stored

ROLLOUT = "rollout"  # the action of a rollout's run
LISTING = "list-clusters"  # that of the child which reads one account's clusters for it

Leg = Literal["before", "work", "after"]  # the first and last apply and destroy `during`
Outcome = Literal["succeeded", "failed", "skipped", "cancelled"]


class Visit(Stored):
    """A cluster that is under way."""

    leg: Leg
    run: str  # the child for that leg
    outcome: Outcome | None = None  # once it is known, only tidying is left
    text: str = ""


class Question(Stored):
    """What a rollout that has started waits for a person to agree to."""

    hash: str
    text: str
    stage: str = ""  # for a stage's own approval
    children: dict[str, str] = Field(default_factory=dict)  # the hash of each one's new plan


class RolloutProgress(Stored):
    resumed_at: float = 0  # the last resume that a turn has acted on
    plan_hash: str = ""  # empty until the plan is stored. A question shows another for a while
    awaited: list[str] = Field(default_factory=list)  # the children that are listing or planning
    asked: int = 0  # how many plans it has asked children for
    # Each by the number of its operation.
    visits: dict[int, Visit] = Field(default_factory=dict)
    outcomes: dict[int, Outcome] = Field(default_factory=dict)
    unfinished: dict[int, str] = Field(default_factory=dict)  # the child that a retry goes on with
    retries: list[int] = Field(default_factory=list)  # which `tolerate` does not hold back
    unwatched: list[int] = Field(default_factory=list)  # done, and then left out of the soak
    children: int = 0  # how many it has started, which gives the next one its id

    passed: list[str] = Field(default_factory=list)  # the stages that are done and have soaked
    soaked: float = 0
    read_well_at: float = 0
    gave_up: bool = False  # it failed, so a resume retries the clusters that did

    approved_by: str = ""  # the whole plan
    stage_approvals: dict[str, str] = Field(default_factory=dict)  # who gave each
    question: Question | None = None

    @property
    def at_work(self) -> list[str]:
        return [*self.awaited, *(visit.run for visit in self.visits.values())]
