"""Looking ahead: what a plan asks of the cloud before anything is written.

A kind's `checks` and an action part's `checks` name them. The planner makes them once the plan is
whole, and shows what they find. Findings are not part of the plan's hash.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    from ..transport.session import Cloud
    from .kind import Found, StepContext

Level = Literal["refusal", "warning", "not_made"]


@dataclass(frozen=True)
class Concern:
    """What a check found. Both texts are whole sentences."""

    level: Level
    text: str
    cure: str
    about: tuple["Check", ...] = field(default=(), compare=False)  # empty for all of `together`

    def only_for(self, checks: Iterable["Check"]) -> "Concern":
        """Shown only with the resources that asked these, among `together`."""
        return replace(self, about=tuple(checks))


def refuse(text: str, cure: str) -> Concern:
    """Only for what is certain to fail or to lose data. The run ends, with nothing written."""
    return Concern("refusal", text, cure)


def warn(text: str, cure: str) -> Concern:
    return Concern("warning", text, cure)


class CannotTell(Exception):
    """The cloud's answer does not settle the question. Its text says why."""

    def __init__(self, why: str, about: Iterable["Check"] = ()) -> None:
        super().__init__(why)
        self.about = tuple(about)


@dataclass(frozen=True)
class Check(ABC):
    """One question. A subclass is a frozen dataclass, and equal ones are asked once in a plan.

    What adds up across a plan, such as the workers that each pool needs, goes in a field with
    `compare=False`, and is summed over `together`.
    """

    name: ClassVar[str]  # in the plan's JSON, so it must never change

    @abstractmethod
    def question(self) -> str:
        """For a check that could not be made: "whether us-south-1 offers bx2.4x16"."""

    @abstractmethod
    def concerns(self, cloud: "Cloud", together: Sequence[Any]) -> Iterable[Concern]:
        """Reads only. `together` is each check of the plan that equals this one, itself included.

        Let `CallFailed` through: the check is then shown as not made, and stops nothing.
        """


@dataclass(frozen=True)
class Planned:
    """One resource of a plan, as its kind's `checks` sees it."""

    cloud: "Cloud"
    action: str  # create, adopt, update, replace or delete; or none, if it stays as it is
    # All of its spec's, as JSON. What is known only once something else exists is None, at any
    # depth, and the attribute that holds it is then as it was written.
    attributes: Mapping[str, Any]
    context: "StepContext[Any] | None" = None  # None for a create that has such a value
    found: "Found | None" = None
    cluster_id: str = ""  # of the cluster that it is in, if that exists already
    address: str = ""
    # By attribute: the resource of the same plan that the attribute's value is a reference to.
    refers_to: Mapping[str, "Planned"] = field(default_factory=dict)
