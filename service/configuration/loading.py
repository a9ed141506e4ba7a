"""Reads the file that MOORAGE_CONFIG names. Secrets are never in it, only variables' names."""

import os
from collections.abc import Iterator, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, PrivateAttr, ValidationError

from ...credentials import remember
from ...errors import InvalidInput, NotFound
from ...sdk.bodies import at
from ...sdk.registry import ACTIONS, action_named
from ...stacks.files import load_file
from ...stacks.loader.connections import read_connections
from ...stacks.model import DeclaredConnection, Stack
from ...stacks.rollouts.model import Rollout
from ...stacks.yaml.documents import is_aside, read_map
from ...stacks.yaml.problems import Problems
from ...stacks.yaml.tree import Map, line_of
from ...stacks.yaml.validation import explain
from ...suggestions import quoted, suggestion
from ...workflows.model.approvals import ApprovalRule, Requirement
from ..access.accounts import spelled_id
from ..runs.models import STACK_ACTIONS
from .account_checks import check_accounts
from .console import Console
from .hooks import Hooks, check_hooks
from .sections import (
    Account,
    AccountName,
    ApiLimits,
    Approvals,
    NamedStack,
    Notifications,
    Retention,
    Schedule,
    Section,
    Slack,
    StackParams,
    Token,
)

M = TypeVar("M", bound=BaseModel)

SCHEDULED_STACK_ACTIONS = (*STACK_ACTIONS, "check")


def _short_for(name: str) -> BeforeValidator:
    """Lets `shop: shop.yaml` stand for `shop: {file: shop.yaml}`."""
    return BeforeValidator(lambda value: {name: value} if isinstance(value, str) else value)


class Configuration(Section):
    accounts: dict[AccountName, Account] = Field(default_factory=dict)
    connections: dict[str, DeclaredConnection] = Field(default_factory=dict)
    tokens: tuple[Token, ...] = ()
    approvals: Approvals = Approvals()
    stacks: dict[str, Annotated[NamedStack, _short_for("file")]] = Field(default_factory=dict)
    schedules: tuple[Schedule, ...] = ()
    hooks: Hooks = Hooks()
    slack: Slack | None = None
    notifications: Notifications = Notifications()
    retention: Annotated[Retention, _short_for("runs")] = Retention()
    api: ApiLimits = ApiLimits()
    console: Console = Console()

    _folder: Path = PrivateAttr(default_factory=Path)

    @property
    def approval_rule(self) -> ApprovalRule:
        approvals = self.approvals
        scoped = frozenset(
            Requirement(risk, account and self.account_id(account), cluster.lower())
            for rule in approvals.rules
            for risk in rule.required_for
            for account in rule.accounts or ("",)
            for cluster in rule.clusters or ("",)
        )
        return ApprovalRule(frozenset(approvals.required_for), approvals.expiry, scoped)

    def account_id(self, name_or_id: str) -> str:
        """Letter case does not matter. What the file does not know is taken for an id."""
        wanted = name_or_id.lower()
        found = (
            a.id for name, a in self.accounts.items() if wanted in (name.lower(), a.id.lower())
        )
        return next(found, spelled_id(name_or_id))

    def account_name(self, account_id: str) -> str:
        """Its id, if it has no name."""
        named = (name for name, account in self.accounts.items() if account.id == account_id)
        return next(named, account_id)

    def declares(self, stack: str, variable: str) -> bool:
        """Whether a stack under `stacks` has that variable."""
        if stack not in self.stacks:
            return False
        file = self._folder / self.stacks[stack].file.expanduser()
        return variable in (at(read_map(file, Problems(fspath(file))), "variables") or ())

    def load_stack(self, params: StackParams) -> Stack | Rollout:
        """Reads the stack's file anew, so an edit needs no restart."""
        if params.file is not None:
            return load_file(self._folder / params.file.expanduser(), params.variables)
        name = params.stack or ""
        if name not in self.stacks:
            raise NotFound(_no_such_stack(name, self.stacks))
        named = self.stacks[name]
        return load_file(self._folder / named.file.expanduser(), named.variables | params.variables)


def load_configuration(path: str | PathLike[str] | None) -> Configuration:
    """Raises `InvalidInput` with every error. With no file there are no tokens and no rules."""
    if path is None:
        return Configuration()
    problems = Problems(fspath(path))
    root = read_map(path, problems)
    for name in [name for name in root if is_aside(name, root[name], Configuration.model_fields)]:
        del root[name]
    if "connections" in root:
        root["connections"] = read_connections(root["connections"], Path(path).parent, problems)
    configuration = _checked(Configuration, root, root.line, problems)
    _check_unique(root, problems)
    _check_schedules(root, problems)
    check_hooks(root, problems)
    check_accounts(root.get("accounts"), _naming_accounts(root), problems)
    if at(root, "notifications", "slack") and at(root, "slack") is None:
        problems.add(
            line_of(root, ["notifications", "slack"]),
            "Slack notifications need a bot. Add `slack: {bot_token_env: SLACK_BOT_TOKEN}`.",
        )
    slack = configuration and configuration.slack
    if slack and slack.users and not (slack.signing_secret_env or slack.app_token_env):
        problems.add(
            line_of(root, ["slack", "users"]),
            "`slack` has users, but no way to take their commands. "
            "Add `app_token_env` for Socket Mode, or `signing_secret_env` for HTTP.",
        )
    problems.raise_if_any()
    assert configuration
    configuration._folder = Path(path).absolute().parent
    return configuration


def read_secret(variable: str, used_for: str) -> str:
    """Read only where it is used, so that a worker needs no API token."""
    if not (value := os.environ.get(variable, "").strip()):
        raise InvalidInput(f"{variable} is not set, and {used_for} needs it. Set it and restart.")
    remember(value)
    return value


def _checked(model: type[M], data: Any, line: int, problems: Problems) -> M | None:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # Only a wrong choice is quoted. Any other value may be a secret in the wrong place.
        for show in (True, False):
            errors = [each for each in error.errors() if (each["type"] == "literal_error") == show]
            for path, message in explain(errors, model, data, show=show):
                problems.add(line_of(data, path, line), message.replace("?.", "?"))
        return None


def _entries(root: Map, *path: str) -> Iterator[Map]:
    listed = at(root, *path)
    return (each for each in (listed if isinstance(listed, list) else ()) if isinstance(each, Map))


def _naming_accounts(root: Map) -> Iterator[tuple[Map, str]]:
    for *path, field in [
        ("tokens", "accounts"),
        ("slack", "users", "accounts"),
        ("console", "oidc", "groups", "accounts"),
        ("approvals", "rules", "accounts"),
        ("schedules", "account"),
    ]:
        yield from ((entry, field) for entry in _entries(root, *path))


def _check_unique(root: Map, problems: Problems) -> None:
    for *path, field in [
        ("tokens", "name"),
        ("tokens", "token_env"),
        ("schedules", "name"),
        ("slack", "users", "id"),
        ("console", "oidc", "groups", "name"),
    ]:
        first: dict[str, Map] = {}
        for entry in _entries(root, *path):
            value = entry.get(field)
            if isinstance(value, str) and value in first:
                problems.add(
                    entry.lines[field],
                    f"Two of {'.'.join(path)} have the same {field}, first on line "
                    f"{first[value].line}. Give each its own.",
                )
            elif isinstance(value, str):
                first[value] = entry


def _check_schedules(root: Map, problems: Problems) -> None:
    stacks = at(root, "stacks")
    stacks = stacks if isinstance(stacks, Map) else Map()
    for entry in _entries(root, "schedules"):
        action, params = entry.get("action"), entry.get("params") or Map()
        if not isinstance(action, str) or not isinstance(params, Map):
            continue
        line = line_of(entry, ["params"])
        if action in SCHEDULED_STACK_ACTIONS:
            chosen = _checked(StackParams, params, line, problems)
            if chosen and chosen.stack is not None and chosen.stack not in stacks:
                hint = " For a file, write `file` in place of `stack`."
                problems.add(params.lines["stack"], _no_such_stack(chosen.stack, stacks) + hint)
        elif action in ACTIONS:
            _checked(action_named(action), params, line, problems)
            accounts = at(root, "accounts")
            if isinstance(accounts, Map) and len(accounts) > 1 and not entry.get("account"):
                names = ", ".join(accounts)
                problems.add(entry.line, f"There are several accounts ({names}). Add `account`.")
        elif not ACTIONS.trouble_with(action):  # a broken plug-in stops only its own schedules
            hint = suggestion(action, [*SCHEDULED_STACK_ACTIONS, *ACTIONS])
            problems.add(entry.lines["action"], f"There is no action {quoted(action)}. {hint}")


def _no_such_stack(name: str, stacks: Mapping[str, Any]) -> str:
    return f"The configuration's `stacks` has no {quoted(name)}. {suggestion(name, stacks)}"
