"""Checks data against a pydantic model, and says what is wrong in a file's own terms."""

from collections.abc import Collection, Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ...sdk.declaring import PATTERNS_IN_WORDS
from ...suggestions import quoted, suggestion
from ..templates.rendering import BROKEN
from ..templates.syntax import parse, unparse
from .tree import builtin, children, describe

Location = tuple[Any, ...]
_TERRAFORM_WORDS = {
    "count": "Use for_each.",
    "import_on_create": "Use adopt: true.",
    "orphan_on_delete": "Use protect: true, and `moorage forget` to give it up.",
    "lifecycle": "Put ignore_changes, and protect for prevent_destroy, on the resource itself.",
}
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "a single value",
    "list": "a list, as in [a, b]",
    "tuple": "a list, as in [a, b]",
    "set": "a list, as in [a, b]",
    "frozen_set": "a list, as in [a, b]",
    "dict": "a map, as in {key: value}",
    "model": "a map, as in {key: value}",
}
_BOUNDS = {
    "greater_than": "be more than {gt}",
    "greater_than_equal": "be at least {ge}",
    "less_than": "be less than {lt}",
    "less_than_equal": "be at most {le}",
    "string_too_short": "have at least {min_length} characters",
    "string_too_long": "have at most {max_length} characters",
    "literal_error": "be {expected}",
    "int_from_float": "be a whole number",
    "int_parsing_size": "be a smaller number",
}


def spec_errors(
    model: type[BaseModel], attributes: dict[str, Any], also_known: Collection[str], show: bool
) -> Iterator[tuple[Location, str]]:
    """What is wrong with attributes in template form, apart from values that are not known yet."""
    awaited: set[str] = set()

    def unescaped(template: str) -> str:
        pieces = parse(template) if "${" in template else [template]
        if all(isinstance(piece, str) for piece in pieces):
            return "".join(map(str, pieces))
        awaited.add(normal := unparse(pieces))
        return normal

    try:
        model.model_validate(builtin(attributes, unescaped))
    except ValidationError as error:
        certain = [each for each in error.errors() if not _awaits_value(each, awaited)]
        yield from explain(certain, model, attributes, also_known, show)


def explain(
    errors: list[ErrorDetails],
    model: type[BaseModel],
    data: Any,
    also_known: Collection[str] = (),
    show: bool = False,
) -> Iterator[tuple[Location, str]]:
    """Each error's path in `data`, and its message. Values are quoted only with `show`."""
    hints = {
        error["loc"]: unknown_name_hint(
            str(error["loc"][-1]),
            [
                *_fields_at(model, error["loc"][:-1]),
                *(also_known if len(error["loc"]) == 1 else ()),
            ],
        )
        for error in errors[:200]
        if error["type"] == "extra_forbidden"
    }
    said: set[Location] = set()
    for error in errors[:200]:
        location = error["loc"]
        path, value = _found_at(data, location)
        name = _dotted(path)
        if location in hints:
            yield path, f"Unknown attribute {quoted(name)}. {hints[location]}"
        elif error["type"] == "missing":
            misspelled = f"Did you mean {quoted(location[-1])}?"
            if not any(at[:-1] == location[:-1] and hints[at] == misspelled for at in hints):
                name = name if path == location else _dotted((*path, location[-1]))
                yield path, f"{name} is required. Add it."
        elif location and not path:  # the model moved it out of a block
            yield path, _wrong_value(error, str(location[0]), error["input"], show)
        elif path not in said:  # a union complains once for each of its members
            said.add(path)
            yield path, _wrong_value(error, name, value, show)


def unknown_name_hint(name: str, known: Collection[str]) -> str:
    return _TERRAFORM_WORDS.get(name) or suggestion(name, known)


def rule_broken(error: ErrorDetails) -> str | None:
    """What the value must do, in plain words. None where a validator has words of its own."""
    kind, context = error["type"], error.get("ctx", {})
    shape, _, fault = kind.rpartition("_")
    if shape in _EXPECTED and fault in ("type", "parsing"):
        return f"be {_EXPECTED[shape]}"
    if kind == "string_pattern_mismatch":
        return PATTERNS_IN_WORDS.get(context["pattern"])
    if kind == "string_too_short" and context["min_length"] == 1:
        return "have at least one character"
    return _BOUNDS[kind].format(**context) if kind in _BOUNDS else None


def problems_in(error: ValidationError, model: type[BaseModel] | None = None) -> str:
    """Pydantic's findings without the input, which may be a secret. `model` has the examples."""
    fields = model.model_fields if model else {}
    clauses: list[str] = []
    for problem in error.errors():
        name = ".".join(map(str, problem["loc"]))
        examples = fields[name].examples if name in fields else None
        clause = in_plain_words(problem, name, examples[0] if examples else None)
        if fields and problem["type"] == "extra_forbidden":
            clause += f" (there are {', '.join(fields)})"
        clauses.append(clause)
    return "; ".join(clauses)


def in_plain_words(error: ErrorDetails, name: str, example: object = None) -> str:
    """One finding as a clause, without the input, which may be a secret."""
    such_as = "" if example is None else f" (for example, {example})"
    if error["type"] == "missing":
        return f"{name} is required{such_as}"
    if error["type"] == "extra_forbidden":
        return f"{quoted(name)} is unknown"
    if rule := rule_broken(error):
        return f"{name or 'it'} must {rule}{such_as}"
    return f"{name}: {error['msg'].removeprefix('Value error, ').rstrip('.')}".removeprefix(": ")


def _wrong_value(error: ErrorDetails, name: str, value: Any, show: bool) -> str:
    given = quoted(value) if show and isinstance(value, str) else describe(value)
    if rule := rule_broken(error):
        return f"{name} must {rule}, but it is {given}."
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    if message.startswith(("Input should", "String should")):
        return f"{name} must{message.partition(' should')[2]}, but it is {given}."
    return f"{name}: {message}." if name else f"{message[:1].upper()}{message[1:]}."


def _awaits_value(error: ErrorDetails, awaited: set[str]) -> bool:
    """Whether the error may go away once references are filled in."""
    if error["type"] in ("extra_forbidden", "missing"):
        return False
    if isinstance(error["input"], str):
        return error["input"] in awaited
    # An error about several values is put off only if it quotes a reference, or may be caused
    # by a value whose problem is already reported.
    return "${" in error["msg"] or (BROKEN in awaited and error["type"] == "value_error")


def _found_at(data: Any, location: Location) -> tuple[Location, Any]:
    """The part of an error's location that exists in the data, without the names of unions."""
    path: list[Any] = []
    for step in location:
        if isinstance(step, str) and isinstance(data, list) and len(data) == 1:
            # A block, written as Terraform's list of one.
            path, data = ([*path, 0], data[0]) if isinstance(data[0], dict) else (path, data)
        if step in (inside := dict(children(data))):
            path.append(step)
            data = inside[step]
    return tuple(path), data


def _fields_at(model: type[BaseModel], location: Location) -> list[str]:
    models = [model]
    for step in location:
        fields = [each.model_fields[step] for each in models if step in each.model_fields]
        models = [inner for field in fields for inner in models_in(field.annotation)] or models
    return [field.alias or name for each in models for name, field in each.model_fields.items()]


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def _dotted(path: Location) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).removeprefix(".")
