"""A stack after its file is read: variables filled in, `for_each` expanded, files inlined.

It travels inside a run's request, so a worker on another machine needs nothing else.
"""

from typing import Any

from pydantic import BaseModel

from ..sdk.connections import kind_needs_account


class DeclaredConnection(BaseModel):
    type: str
    fields: dict[str, Any]  # JSON, in which each `${secret.NAME}` is only a marker
    variables: list[str] = []  # those of the stack that went into it


class Resource(BaseModel):
    address: str  # `main`, `pools[edge]`, `pools[edge].zones[dal10]`
    kind: str
    # JSON. Text is still in template form: `${main.id}` is a reference, `$${` a literal `${`.
    attributes: dict[str, Any]
    # Addresses that must be done first: references, `depends_on`, and what the kind adds.
    needs: list[str] = []
    timeouts: dict[str, float] = {}  # seconds, by `create`, `update` and `delete`
    ignore_changes: list[str] = []
    adopt: bool = False
    protect: bool | None = None  # None keeps what the ledger remembers
    resource_group_name: str | None = None  # in place of the stack's group
    moved_from: str | None = None  # its earlier address
    # Line in the file, of the resource (under "") and of each attribute.
    lines: dict[str, int] = {}


class Stack(BaseModel):
    name: str
    region: str | None = None
    resource_group_id: str | None = None
    resource_group: str | None = None  # by name; the planner looks up its id
    account_id: str | None = None
    account: str | None = None  # a name from the service's configuration, or an id
    resources: dict[str, Resource]  # by address, each after those that it needs
    outputs: dict[str, Any] = {}  # in template form
    file: str = ""  # as the user named it, for messages
    warnings: list[str] = []
    uses_secrets: bool = False  # in its resources
    connections: dict[str, DeclaredConnection] = {}

    @property
    def needs_account(self) -> bool:
        return any(kind_needs_account(r.kind, r.attributes) for r in self.resources.values())
