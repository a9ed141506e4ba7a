"""What `moorage guard` says as it ends, and its receipts."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import output
from .text import count, table

if TYPE_CHECKING:
    from rich.console import RenderableType

    from ....service.guard.receipts import OpenReceipt


def say_report(report: Mapping[str, Any]) -> None:
    """On standard error, since standard output is the command's."""
    calls = report["calls"]
    kinds = {"guarded_writes": "guarded write", "passed_writes": "other write", "reads": "read"}
    parts = [count(calls[kind], noun) for kind, noun in kinds.items()]
    refused = f", {calls['refused']} refused" if calls["refused"] else ""
    output.note(f"moorage guard: {', '.join(parts)}{refused}.")
    for each in report["rescues"]:
        output.note(f"  Rescued: {each['object']} {each['text']}.")
    for each in report["open_receipts"]:
        how = f"import id {each['import_id']}" if each["import_id"] else "which may not exist"
        output.note(f"  Open receipt: {each['object']}, {each['resource_type']}, {how}")
    if report["open_receipts"]:
        output.note(
            "  Apply the same blocks again with the guard to get these back. Otherwise import "
            "them, or see `moorage receipts`."
        )
    for warning in report["warnings"]:
        output.warn(warning)


def receipts_table(receipts: Sequence["OpenReceipt"]) -> "RenderableType":
    rows = (
        (each.name, each.object, each.resource_type, each.import_id or f"unknown ({each.key})")
        for each in receipts
    )
    return table(("Name", "Object", "Type", "Import id"), rows)
