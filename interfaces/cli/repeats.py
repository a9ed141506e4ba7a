"""Refuses an option that takes one value and is given two. The parser would keep the last."""

from copy import copy
from typing import Any

from typer.core import TyperGroup, TyperOption

from ...suggestions import quoted


def refuse_repeats(command: Any, name: str | None, arguments: list[str], parent: Any) -> None:
    single = [each for each in command.params if _takes_one(each)]
    # The command's own parser, made to keep every value. Other mistakes are left to the real parse.
    collector = copy(command)
    collector.params = [_repeatable(each) if each in single else each for each in command.params]
    context = command.context_class(command, parent, name, resilient_parsing=True)
    given, rest, _ = collector.make_parser(context).parse_args(list(arguments))
    for option in single:
        values = list(dict.fromkeys(given.get(option.name, ())))
        if len(values) < 2:
            continue
        flag = option.opts[0]
        if option.secondary_opts:
            context.fail(f"{flag} and {option.secondary_opts[0]} are both given. Leave one out.")
        first, second = map(quoted, values[:2])
        context.fail(f"{flag} takes one value, but is given {first} and {second}. Leave one out.")
    if isinstance(command, TyperGroup) and rest and rest[0] in command.commands:
        refuse_repeats(command.commands[rest[0]], rest[0], rest[1:], context)


def _takes_one(parameter: Any) -> bool:
    return isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.count)


def _repeatable(option: TyperOption) -> TyperOption:
    option = copy(option)
    option.multiple = True
    return option
