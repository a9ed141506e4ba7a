"""A connection is an address with its credentials, under a name that resources refer to.

A provider declares each type of connection as a `ConnectionSpec`. A kind or an action that sets
`connection_type` names one in its field `connection`, and gets it from `cloud.connection`.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from ..errors import InvalidInput
from .attributes import Spec
from .registry import ACTIONS, KINDS, Registry, action_named, kind_named
from .scope import ClusterScope

if TYPE_CHECKING:
    from ..transport.calls import Call, Connection

# Begins the key of an object that is in no account, in place of a region. Such an object has one
# owner among the stacks of all accounts.
ANYWHERE = "-"

# A text, or the marker of one that holds `${secret.NAME}`. `sdk.secrets.revealed` takes either.
SecretText = str | dict[str, Any]

# By the field that tells a connection's type, such as `kubeconfig`.
CONNECTION_TYPES = Registry("connections")


class ConnectionSpec(Spec):
    """The fields of one type of connection. Errors about them quote no value."""

    # Paths, which the worker reads. They are relative to the file that declares the connection.
    file_fields: ClassVar[frozenset[str]] = frozenset()
    # Where `${secret.NAME}` may stand. Each of their texts is a `SecretText`.
    secret_fields: ClassVar[frozenset[str]] = frozenset()

    def call(
        self,
        connection: "Connection",
        method: str,
        path: str,
        body: Any,
        headers: Mapping[str, str] | None,
    ) -> "Call":
        """For `Connection.call`."""
        raise InvalidInput(f"Connection {connection.name} has no `url`. Name one that has.")


def connection_named(kind_or_action: Any, attributes: Mapping[str, Any]) -> str | None:
    return attributes.get("connection") if kind_or_action.connection_type else None


def kind_needs_account(name: str, attributes: Mapping[str, Any]) -> bool:
    """What is in a cluster does, unless a connection leads there."""
    kind = kind_named(name)
    in_cluster = isinstance(kind.scope, ClusterScope) and not connection_named(kind, attributes)
    return in_cluster or KINDS.needs_account(name)


def action_needs_account(name: str) -> bool:
    return bool(action_named(name).scope) or ACTIONS.needs_account(name)
