"""What a caller asked for, and the fingerprint by which the same request is known again."""

from typing import Any

from ...digests import digest
from ...sdk.action import Action
from ...sdk.connections import action_needs_account, connection_named
from ...sdk.registry import ACTIONS, action_named, kind_named
from ...stacks.conditions.model import Conditions
from ...stacks.conditions.parameters import TakesConditions
from ...stacks.model import DeclaredConnection, Stack
from ...stacks.rollouts.model import Rollout
from .access_scope import AccessScope
from .connections import ConnectionAccess
from .rollouts.consent import Consent
from .stored import Stored, included
from .versions import kind_for, migrated, renamed

# The fields of a request in format 1, which count even at their defaults. Never add to these.
_FINGERPRINTED = included(
    "action region params prune replace",
    reach=included("stacks clusters"),
    stack=included(
        "name region resource_group_id resource_group account_id outputs uses_secrets",
        resources={
            "__all__": included(
                "address kind attributes needs timeouts ignore_changes adopt protect "
                "resource_group_name moved_from"
            )
        },
    ),
)


class Request(Stored):
    action: str  # apply, destroy, rollout, or the name of an action
    region: str
    stack: Stack | None = None
    params: dict[str, Any] = {}
    prune: bool = False
    replace: list[str] = []
    reach: AccessScope | None = None  # of a caller who is limited to some stacks and clusters
    # Whether someone named `region`. If not, it is only a default, and a cluster may be in another.
    region_stated: bool = False
    versions: dict[str, int] = {}  # of the stack's kinds as the requester had them, where above 1
    connections: dict[str, DeclaredConnection] = {}  # besides those at the top of its stack
    may_use: list[str] | None = None  # the connections of a caller who may not use all
    rollout: Rollout | None = None
    # For a rollout's child.
    conditions: Conditions | None = None
    consent: Consent | None = None

    def subject(self) -> str:
        """What its run is listed under: its stack or rollout, or what its action acts on."""
        named = self.stack or self.rollout
        return named.name if named else self._action().subject()

    def scope(self, cloud: str) -> str:
        """Runs with the same scope run one after another."""
        if self.rollout:
            return f"{cloud}/rollout/{self.rollout.name}"
        if self.stack:
            return stack_scope(cloud, self.stack.name)
        return f"{cloud}/action/{self.region}/{self._action().queue()}"

    def _action(self) -> Action:
        return action_named(self.action).model_validate(self.params)

    def conditions_of_writes(self) -> Conditions | None:
        if self.conditions is None and self.action in ACTIONS:
            action = self._action()
            return (action.conditions() or None) if isinstance(action, TakesConditions) else None
        return self.conditions

    @property
    def stacks(self) -> list[Stack]:
        return self.rollout.stacks if self.rollout else [self.stack] if self.stack else []

    @property
    def needs_account(self) -> bool:
        if self.stack:
            return self.stack.needs_account
        return self.action not in ACTIONS or action_needs_account(self.action)

    def connection_access(self, via: str = "") -> ConnectionAccess:
        """`via` is the interface that it came through."""
        file = self.stack or self.rollout
        declared = self.connections | (file.connections if file else {})
        by_command = bool(declared) and via == "cli"
        return ConnectionAccess(declared=declared, may_use=self.may_use, by_command=by_command)

    def connections_named(self) -> set[str]:
        work = self.rollout or self
        resources = (each for stack in self.stacks for each in stack.resources.values())
        users: list[tuple[Any, Any]] = [(kind_named(r.kind), r.attributes) for r in resources]
        users += [(action_named(work.action), work.params)] if work.action in ACTIONS else []
        gated = self.rollout or self.conditions_of_writes()
        checked = {each.connection for each in gated.healthy} if gated else set()
        return checked | {name for user in users if (name := connection_named(*user))}

    @property
    def names_region(self) -> bool:
        return self.region_stated or bool(self.stack and self.stack.region)

    def migrate(self) -> None:
        """Respell its stack as this worker's kinds spell it. Raises `NotInstalled`."""
        for resource in self.stack.resources.values() if self.stack else ():
            version = self.versions.get(resource.kind, 1)
            if (kind := kind_for(resource.kind, version)).version > version:
                before = resource.attributes
                after = resource.attributes = migrated(kind, version, before)
                resource.ignore_changes = renamed(kind, resource.ignore_changes, before, after)

    def fingerprint(self) -> str:
        """The same for two requests that mean the same, however the file was named or laid out.

        It is stored. So a field that format 1 lacked counts only when it is not at its default.
        """
        if self.rollout:
            reach = self.reach and self.reach.model_dump()
            return digest([self.rollout.meaning(), reach])
        # The ledger compares the account and the region that a run turned out to be for.
        cosmetic = {"file": True, "warnings": True, "resources": {"__all__": {"lines"}}}
        left_out = {"region_stated": True, "may_use": True, "stack": cosmetic | {"account": True}}
        # An action's own parameter names its cluster. Only a pattern leaves that one in doubt.
        plain = not self.stack and self.reach and not self.reach.has_patterns
        request = self.model_copy(update={"reach": None}) if plain else self
        given = request.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
        return digest(_overlaid(request.model_dump(mode="json", include=_FINGERPRINTED), given))


def stack_scope(cloud: str, stack: str) -> str:
    return f"{cloud}/stack/{stack}"


def _overlaid(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {name: _overlaid(base.get(name), value) for name, value in over.items()}
