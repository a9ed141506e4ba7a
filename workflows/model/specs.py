"""Specs from attributes, and how a spec differs from what exists."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import TypeAdapter, ValidationError

from ...errors import InvalidInput
from ...sdk.attributes import Change, Spec
from ...sdk.kind import Found, Kind, OneOf, StepContext
from ...sdk.registry import kind_named
from ...sdk.secrets import TakesSecrets, holds_marker, holds_values
from ...stacks.yaml.validation import problems_in
from .record import Record

if TYPE_CHECKING:
    from ...transport.session import Cloud


def build_spec(kind: Kind[Any], attributes: Mapping[str, Any]) -> Spec:
    try:
        return kind.spec.model_validate(attributes)
    except ValidationError as error:
        raise InvalidInput(
            f"With its references filled in, it is not a valid {kind.name}: {problems_in(error)}."
        ) from None


def so_far(kind: Kind[Any], attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Every attribute of a resource that is not yet a valid spec, in normal form if it has one."""
    values: dict[str, Any] = {}
    for name, field in kind.spec.model_fields.items():
        if name not in attributes:
            values[name] = None if field.is_required() else field.get_default()
            continue
        values[name], adapter = attributes[name], _adapter(kind.spec, name)
        with suppress(ValidationError):
            values[name] = adapter.dump_python(adapter.validate_python(values[name]), mode="json")
    return values


@cache
def _adapter(spec: type[Spec], name: str) -> TypeAdapter[Any]:
    field = spec.model_fields[name]
    annotated: Any = Annotated  # its arguments are known only now, which a type checker forbids
    return TypeAdapter(annotated[field.annotation, *field.metadata, None])


def keep_ignored(
    attributes: Mapping[str, Any], record: Record | None, ignored: Collection[str]
) -> dict[str, Any]:
    """The attributes, with those in `ignore_changes` as they were last applied."""
    kept = {name: record.spec[name] for name in ignored if record and name in record.spec}
    if record and any(value != attributes.get(name) for name, value in kept.items()):
        _refuse_to_move_secrets(record, kept, attributes)
    return {**attributes, **kept}


def _refuse_to_move_secrets(
    record: Record, kept: Mapping[str, Any], attributes: Mapping[str, Any]
) -> None:
    """Or whoever may edit a stack could send a secret that they never knew wherever they like."""
    kind = kind_named(record.kind)
    values = list(kept.values())
    if not (isinstance(kind, TakesSecrets) and (holds_values(values) or holds_marker(values))):
        return
    before, after = build_spec(kind, record.spec), build_spec(kind, {**attributes, **kept})
    for name in sorted(acting_attributes(before) | acting_attributes(after)):
        if getattr(before, name) != getattr(after, name):
            raise InvalidInput(
                f"`ignore_changes` keeps a secret that was applied earlier, so {name} cannot "
                "change. Declare the secret itself, or leave the rest as it was."
            )


def recorded_context(
    cloud: "Cloud", stack: str, address: str, record: Record, objects: Mapping[str, str]
) -> StepContext[Any]:
    """The resource as it was last applied."""
    spec = build_spec(record.usable_kind(), record.spec)
    return StepContext(
        cloud,
        spec,
        record.place,
        stack,
        address,
        record.resource_group_id,
        previous=spec,
        objects=dict(objects),
        notes=dict(record.notes),
    )


def values_of(record: Record) -> dict[str, Any]:
    """What a reference to this resource can name."""
    kind = record.usable_kind()
    return {**build_spec(kind, record.spec).model_dump(mode="json"), **record.outputs}


def agrees(live: Any, wanted: Any) -> bool:
    """A None within a block is a part that the stack leaves to the cloud."""
    if isinstance(live, OneOf):
        return any(agrees(spelling, wanted) for spelling in live.spellings)
    if isinstance(live, Mapping) and isinstance(wanted, Mapping):
        return live.keys() <= wanted.keys() and all(
            value is None or agrees(live.get(name), value) for name, value in wanted.items()
        )
    if isinstance(live, list | tuple) and isinstance(wanted, list):
        return len(live) == len(wanted) and all(map(agrees, live, wanted))
    return live == wanted


def plain(live: Any) -> Any:
    """A live value as JSON, in its first spelling."""
    if isinstance(live, OneOf):
        return plain(live.spellings[0])
    if isinstance(live, Mapping):
        return {name: plain(value) for name, value in live.items()}
    return [plain(item) for item in live] if isinstance(live, list | tuple) else live


def acting_attributes(spec: Spec | None) -> set[str]:
    """The declared attributes that have an effect in the cloud."""
    if spec is None:
        return set()
    return {
        name
        for name in spec.model_fields_set
        if getattr(spec, name) is not None and spec.change_of(name) is not Change.LOCAL
    }


def unlike(
    spec: Spec, previous: Spec | None, found: Found, names: Collection[str]
) -> dict[str, Any]:
    """The present value of each named attribute that is not as the spec wants it.

    One that cannot be read back is taken to be as it was last applied.
    """
    wanted = spec.model_dump(mode="json")
    present = {**(previous.model_dump(mode="json") if previous else wanted), **found.attributes}
    return {
        name: plain(present[name])
        for name in sorted(names)
        if name not in found.unmanaged and not agrees(present[name], wanted[name])
    }
