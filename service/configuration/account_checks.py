"""Checks the configuration's accounts, and each place that names one. A misspelt name would
otherwise make a rule or a limit match nothing."""

from collections.abc import Iterable
from typing import Any

from ...stacks.yaml.problems import Problems
from ...stacks.yaml.tree import Map, line_of
from ...suggestions import quoted, suggestion
from ..access.accounts import is_account_id, spelled_id


def check_accounts(accounts: Any, referring: Iterable[tuple[Map, str]], problems: Problems) -> None:
    """`referring` has each entry that may name accounts, with the field that would."""
    if not isinstance(accounts, Map | None):
        return  # its shape has been reported
    accounts = accounts or Map()
    known = _check_distinct(accounts, problems)
    for entry, field in referring:
        given = entry.get(field)
        for position, name in enumerate(given if isinstance(given, list) else [given]):
            if not isinstance(name, str) or name.lower() in known:
                continue
            line = line_of(entry, [field, position] if isinstance(given, list) else [field])
            is_id = is_account_id(spelled_id(name))
            if accounts:
                hint = "Add that id there, with a name." if is_id else suggestion(name, accounts)
                problems.add(line, f"The top-level `accounts` has no {quoted(name)}. {hint}")
            elif not is_id:
                problems.add(
                    line,
                    f"There is no account {quoted(name)}. Give its id of 32 hexadecimal digits, "
                    "or name it under a top-level `accounts`.",
                )


def _check_distinct(accounts: Map, problems: Problems) -> set[str]:
    """Gives every name and id, in lower case."""
    meaning: dict[str, str] = {}
    variables: dict[str, str] = {}
    for name, account in accounts.items():
        fields = account if isinstance(account, Map) else Map()
        for text, path in [(name, [name]), (fields.get("id"), [name, "id"])]:
            if isinstance(text, str) and (other := meaning.setdefault(text.lower(), name)) != name:
                problems.add(
                    line_of(accounts, path),
                    f"{quoted(text)} would stand for both {quoted(other)} and {quoted(name)}. "
                    "Give each account one name, and its own id. Letter case does not count.",
                )
        variable = fields.get("key_env")
        if isinstance(variable, str) and (other := variables.setdefault(variable, name)) != name:
            problems.add(
                fields.lines["key_env"],
                f"Accounts {quoted(other)} and {quoted(name)} have the same key_env. "
                "A key belongs to one account, so give each its own.",
            )
    return set(meaning)
