"""What the ledger remembers of a stack and of each resource that it has applied."""

from contextlib import suppress
from typing import Any

from pydantic import Field

from ...errors import InvalidInput
from ...sdk.connections import connection_named, kind_needs_account
from ...sdk.kind import Kind, Place
from ...sdk.registry import KINDS, kind_named
from .stored import Stored
from .versions import kind_for, migrated, renamed


class Source(Stored):
    """Where a resource is declared."""

    file: str = ""
    lines: dict[str, int] = Field(default_factory=dict)  # by attribute


class Record(Stored):
    """What the ledger remembers of a resource that a stack owns."""

    kind: str  # empty for what an action holds while it works
    version: int = 1  # of its kind, when `spec` was written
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
    notes: dict[str, str] = Field(default_factory=dict)  # the kind's own, by object key
    born_at: float = 0
    shows_by: float = 0  # until then, the cloud may hide an object that it has accepted
    source: Source = Field(default_factory=Source)

    @property
    def connection(self) -> str | None:
        return connection_named(kind_named(self.kind), self.spec) if self.kind in KINDS else None

    @property
    def needs_account(self) -> bool:
        return self.kind not in KINDS or kind_needs_account(self.kind, self.spec)

    def where(self, attribute: str) -> str:
        line = self.source.lines.get(attribute)
        return f" ({self.source.file or 'its file'}, line {line})" if line else ""

    @classmethod
    def parse(cls, stored: str | None) -> "Record | None":
        """As the installed version of its kind spells it, if that is a later one."""
        record = cls.model_validate_json(stored) if stored else None
        if record and record.kind and not KINDS.is_built_in(record.kind) and record.kind in KINDS:
            with suppress(InvalidInput):  # it is raised again for whoever needs the spec
                record.usable_kind()
        return record

    def usable_kind(self) -> Kind[Any]:
        """Its kind, which `spec` then fits. Raises if it is absent, old or cannot migrate."""
        kind, before = kind_for(self.kind, self.version), self.spec
        if kind.version > self.version:
            self.spec, self.version = migrated(kind, self.version, before), kind.version
            self.pending = renamed(kind, self.pending, before, self.spec)
        return kind


class StackRecord(Stored):
    region: str = ""
    outputs: dict[str, Any] = {}  # in template form
