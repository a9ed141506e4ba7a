from collections.abc import Mapping
from typing import Annotated

import typer

from .....errors import MoorageError
from .....sdk import registry
from .....service.admin.plugins import Plugin, WorkerParts, installed, of_workers
from ...connection import connected
from ...exits import FAILED
from ...options import Json
from ...render import output
from ...render.text import table

_NONE = "No plug-in is installed here."


def plugins(
    reference: Annotated[
        bool, typer.Option("--reference", help="Describe their kinds and actions, in Markdown.")
    ] = False,
    _json: Json = False,
) -> int:
    """List the plug-ins that are installed here, and what each live worker has.

    Exits 1 if one of those here is broken, or two claim one name.
    """
    found, problems = installed(), registry.problems()
    if reference:
        page = _reference(found)
        output.result({"reference": page, "problems": problems}, page)
    else:
        workers = _workers()
        document = {"plugins": found, "problems": problems, "workers": workers}
        rows = [(p.package, _listed(p.kinds), *map(", ".join, (p.actions, p.apis))) for p in found]
        shown = [table(("Plug-in", "Kinds", "Actions", "APIs"), rows) if rows else _NONE]
        if workers:
            rows = [(each.name, _listed(each.has), _listed(each.lacks)) for each in workers]
            shown += ["", table(("Worker", "Has", "Lacks"), rows)]
        output.result(document, *shown)
    for problem in problems:
        output.error(problem)
    return FAILED if problems else 0


def _workers() -> list[WorkerParts] | None:
    try:
        with connected() as connection:
            return of_workers(connection.service.store)
    except MoorageError as error:
        output.warn(f"What the workers have is unknown. {error}")
        return None


def _listed(versions: Mapping[str, int]) -> str:
    return ", ".join(f"{name} (version {n})" if n > 1 else name for name, n in versions.items())


def _reference(found: list[Plugin]) -> str:
    from .....stacks.loader.reference import action_section, kind_section

    paragraphs = []
    for plugin in found:
        paragraphs.append(f"# {plugin.package}")
        for section in (*map(kind_section, plugin.kinds), *map(action_section, plugin.actions)):
            paragraphs += section
    return "\n\n".join(paragraphs) or _NONE
