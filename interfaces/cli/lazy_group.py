"""A group of commands that builds only the one that is used."""

from typing import Any

import typer
from typer.core import TyperGroup

from ...suggestions import suggestion
from .repeats import refuse_repeats


class LazyGroup(TyperGroup):
    heading = "command"

    def summaries(self) -> dict[str, str]:
        raise NotImplementedError

    def load(self, name: str) -> Any:
        raise NotImplementedError

    def names(self) -> list[str]:
        return list(self.summaries())

    def list_commands(self, ctx: Any) -> list[str]:
        return self.names()

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in self.names():
            return self.load(cmd_name)
        hint = suggestion(cmd_name, self.names())
        return ctx.fail(f"There is no {self.heading} {cmd_name[:60]!r}. {hint}")

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        refuse_repeats(command, name, rest, ctx)
        return name, command, rest

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section(f"{self.heading.title()}s"):
            formatter.write_dl(list(self.summaries().items()))


def command_from(name: str, definition: Any) -> Any:
    """From a typer function, a `typer.Typer` or a ready group."""
    if isinstance(definition, TyperGroup):
        return definition
    if isinstance(definition, typer.Typer):
        return typer.main.get_command(definition)
    # Plain help: rich's takes longer to import than the whole start-up may.
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name)(definition)
    return typer.main.get_command(app)
