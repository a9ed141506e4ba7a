"""Which connections a run may use, and what a worker finds under their names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial

from pydantic import Field, ValidationError

from ...digests import digest
from ...errors import InvalidInput
from ...sdk.connections import CONNECTION_TYPES
from ...stacks.model import DeclaredConnection
from ...stacks.yaml.validation import problems_in
from ...suggestions import quoted, suggestion
from ...transport.calls import Connection
from ...transport.session import ConnectionLookup
from .stored import Stored


class ConnectionAccess(Stored):
    """What a request brings, and each of its operations keeps."""

    declared: dict[str, DeclaredConnection] = Field(default_factory=dict)
    may_use: list[str] | None = None  # None for an administrator
    by_command: bool = False  # it came from the command line


def not_permitted(who: str, name: str) -> str:
    """In the same words whether or not the connection exists."""
    return (
        f"{who} may not use connection {quoted(name)}. An administrator can add it to their "
        "`connections` in the service's configuration."
    )


@dataclass(frozen=True)
class Connections:
    """Those of one worker."""

    configured: Mapping[str, DeclaredConnection] = field(default_factory=dict)
    # A command started this worker, on a Redis that only the same user can reach.
    embedded: bool = False

    def lookup(self, access: ConnectionAccess | None) -> ConnectionLookup:
        return partial(self._find, access or ConnectionAccess())

    def _find(self, access: ConnectionAccess, name: str) -> Connection:
        if access.may_use is not None and name not in access.may_use:
            raise InvalidInput(not_permitted("The requester", name))
        if declared := access.declared.get(name):
            return _built(name, declared.model_dump_json(), self.embedded and access.by_command)
        if declared := self.configured.get(name):
            return _built(name, declared.model_dump_json(), True)
        known = [n for n in (*access.declared, *self.configured) if n in (access.may_use or [n])]
        hint = suggestion(name, known) if known else ""
        raise InvalidInput(
            f"There is no connection {quoted(name)}. Declare it under `connections`, at the top "
            "of the stack or in the file that the workers' MOORAGE_CONFIG names, and keep it for "
            f"as long as a resource uses it. {hint}".strip()
        )


@lru_cache(maxsize=256)
def _built(name: str, stored: str, trusted: bool) -> Connection:
    declared = DeclaredConnection.model_validate_json(stored)
    if declared.type not in CONNECTION_TYPES:
        raise InvalidInput(
            f"Connection {name} has `{declared.type}`, which no provider on this worker knows. "
            "Install that provider where workers run."
        )
    try:
        spec = CONNECTION_TYPES[declared.type].model_validate(declared.fields)
    except ValidationError as error:
        raise InvalidInput(f"Connection {name} is not valid: {problems_in(error)}.") from None
    return Connection(name, spec, digest([declared.type, declared.fields]), trusted)
