"""What the ledger remembers of a stack and of each resource that it has applied."""

from typing import Any

from pydantic import Field

from ...sdk.kind import Place
from .stored import Stored


class Source(Stored):
    """Where a resource is declared."""

    file: str = ""
    lines: dict[str, int] = Field(default_factory=dict)  # by attribute


class Record(Stored):
    """What the ledger remembers of a resource that a stack owns."""

    kind: str  # empty for what an action holds while it works
    spec: dict[str, Any] = Field(default_factory=dict)  # as last applied, with references filled in
    place: Place
    region: str
    region_stated: bool | None = None  # None in a record from before this was kept
    resource_group_id: str | None = None
    outputs: dict[str, Any] = Field(default_factory=dict)
    depends_on: list[str] = Field(default_factory=list)
    protect: bool = False
    timeouts: dict[str, float] = Field(default_factory=dict)
    complete: bool = True  # False from when it is known to be ours until it is first usable
    # Attributes whose change was begun and not verified.
    pending: list[str] = Field(default_factory=list)
    delete_sent: bool = False  # a run began to delete it, and stopped before it saw the end
    born_at: float = 0
    shows_by: float = 0  # until then, the cloud may hide an object that it has accepted
    source: Source = Field(default_factory=Source)

    def where(self, attribute: str) -> str:
        line = self.source.lines.get(attribute)
        return f" ({self.source.file or 'its file'}, line {line})" if line else ""

    @classmethod
    def parse(cls, stored: str | None) -> "Record | None":
        return cls.model_validate_json(stored) if stored else None


class StackRecord(Stored):
    region: str = ""
    outputs: dict[str, Any] = {}  # in template form
