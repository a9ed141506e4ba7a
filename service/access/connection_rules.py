"""Which connections a token or a chat user may use."""

from collections.abc import Collection, Mapping

from ...errors import Forbidden
from ...stacks.model import DeclaredConnection
from ...suggestions import quoted
from ...workflows.model.connections import not_permitted
from ..configuration.sections import Grant


def may_use(grant: Grant) -> list[str] | None:
    """None for all of them. An administrator is limited only by a list of their own."""
    if grant.role == "admin" and grant.connections is None:
        return None
    return sorted(grant.connections or ())


def require_usable(grant: Grant, names: Collection[str], declared: Collection[str]) -> None:
    """`declared` are those that the caller wrote, and `names` all that the request uses."""
    if (listed := may_use(grant)) is None:
        return
    if declared:
        raise Forbidden(
            f"{grant.name} may not declare connections: that takes an administrator with no "
            "`connections` list. Name one from the service's configuration instead."
        )
    if refused := sorted(set(names).difference(listed)):
        raise Forbidden(not_permitted(grant.name, refused[0]))


def refuse_variables(declared: Mapping[str, DeclaredConnection], given: Collection[str]) -> None:
    """For a stack of the service's file: a variable could send its credentials anywhere."""
    for name, connection in declared.items():
        if filled := sorted(set(given).intersection(connection.variables)):
            raise Forbidden(
                f"Variable {quoted(filled[0])} is part of connection {name}, so a request cannot "
                "set it. Set it under the stack's `variables` in the service's configuration."
            )
