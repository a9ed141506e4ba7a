"""What a plan's checks found, as it is stored and shown."""

from pydantic import BaseModel

from ...errors import InvalidInput
from ...sdk.checks import Level

_MOST_NAMED = 3
_MOST_REFUSALS = 20


class Finding(BaseModel):
    """What a check found before anything was written, or that it could not be made."""

    check: str  # such as `flavor`
    level: Level
    resources: list[str]  # those of the plan that it bears on
    text: str
    cure: str

    def __str__(self) -> str:
        more = len(self.resources) - _MOST_NAMED
        named = ", ".join(self.resources[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
        return f"{named}: {self.text} {self.cure}".strip()


class RefusedAhead(InvalidInput):
    """A check found that the plan is certain to fail or to lose data."""

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        lines = [str(each) for each in findings if each.level == "refusal"]
        more = len(lines) - _MOST_REFUSALS
        shown = [*lines[:_MOST_REFUSALS], *([f"And {more} more."] if more > 0 else [])]
        super().__init__("\n".join(shown))
