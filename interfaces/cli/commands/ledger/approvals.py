from typing import Annotated

import typer

from .....errors import InvalidInput
from .....service.admin.approval_rules import Rules
from ...connection import connected
from ...options import Json, Yes
from ...prompts import confirm
from ...render import output
from ...render.text import line, moment


def approvals(
    loosen: Annotated[
        bool, typer.Option("--loosen", help="Drop every rule that MOORAGE_CONFIG's file lacks.")
    ] = False,
    yes: Yes = False,
    _json: Json = False,
) -> None:
    """Show the approval rules that the ledger holds, and who changed them.

    Every configuration file adds its rules to these. Taking one out of a file changes nothing
    until an administrator gives --loosen.
    """
    with connected() as connection:
        rules, path = connection.service.rules, connection.settings.config_path
        if loosen and path is None:
            raise InvalidInput("Set MOORAGE_CONFIG to the file whose rules are to stay.")
        if loosen and connection.settings.read_only:
            raise InvalidInput("Moorage is read-only. Unset MOORAGE_READ_ONLY to loosen a rule.")
        if loosen and (looser := rules.describe().looser_in_file) and not yes:
            output.say(
                f"To agree with {path}, this would:", *(line(f"  {each}") for each in looser)
            )
            confirm("Loosen the rules?")
        if loosen:
            rules.loosen()
        found = rules.describe()
    output.result(found, *map(line, _lines(found, has_file=path is not None)))


def _lines(found: Rules, *, has_file: bool) -> list[str]:
    lines = ["No run needs approval."]
    if found.rules:
        lines = [f"These need approval within {found.expiry_seconds / 3600:g} h:"]
        lines += [f"  {rule}" for rule in found.rules]
    if has_file and found.looser_in_file:
        lines.append("Your file is looser. `moorage approvals --loosen` would:")
        lines += [f"  {each}" for each in found.looser_in_file]
    if found.stricter_in_file:
        lines.append("Your file is stricter. The next run that you start adds:")
        lines += [f"  {each}" for each in found.stricter_in_file]
    for change in found.history[-10:]:
        what = [*(f"added {r}" for r in change.added), *(f"dropped {r}" for r in change.removed)]
        expiry = f"set the expiry to {change.expiry_seconds / 3600:g} h"
        lines.append(f"{moment(change.at)} {change.by} {', '.join(what) or expiry}")
    return lines
