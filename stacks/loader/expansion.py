"""Turns each instance of a block into a checked `Resource`, with the parts that it stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from ...errors import InvalidInput
from ...sdk.declaring import HasShorthands, IgnoresFields, KeepsEmptyAttributes
from ...sdk.described import DescribesItsCalls
from ...sdk.kind import Kind
from ...sdk.registry import kind_named
from ...sdk.secrets import TakesSecrets, shapes
from ...suggestions import quoted
from ..model import Resource
from ..templates.references import names_secret
from ..templates.rendering import BROKEN, check_text
from ..templates.syntax import Path, instance_address, parse, parse_path, unparse
from ..yaml.tree import Map, builtin, line_of, texts
from ..yaml.validation import spec_errors, unknown_name_hint
from .blocks import Block
from .inputs import Inputs, ReadsFiles, loaded_attributes
from .options import OPTIONS, Options


@dataclass
class PendingResource:
    """A resource whose `needs` are still to be worked out."""

    resource: Resource
    depends_on: list[tuple[Path, int]] = field(default_factory=list)  # each with its line
    parts: list[str] = field(default_factory=list)
    part_of: str | None = None


class Expansion:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._renderer, self._problems = inputs, inputs.renderer, inputs.problems
        self.pending: dict[str, PendingResource] = {}
        self.uses_secrets = False

    def render(self, block: Block, each: Map | None) -> Map:
        """The attributes of one instance."""
        written = Map(block.line)
        written.update((key, value) for key, value in block.body.items() if key not in OPTIONS)
        written.lines = block.body.lines
        _keep_out_of_logs(written)
        if isinstance(block.kind, DescribesItsCalls):
            written = block.kind.before_rendering(written)
        rendered = self._renderer.render(written, block.line, each)
        _keep_out_of_logs(rendered)  # now with those from variables
        return rendered

    def add(self, block: Block, address: str, each: Map | None, written: Map) -> None:
        options = Options(block, each, self._renderer, self._problems)
        kind = block.kind
        if kind is None:
            return
        self.check_values(written, kind if isinstance(kind, TakesSecrets) else None)
        fields, also_known = declarable(kind), [*OPTIONS, *shorthands(kind)]
        attributes = {str(key): builtin(value) for key, value in written.items()}

        def unknown(name: str, hint: str) -> None:
            message = f"{block.name}: Unknown attribute {quoted(name)}. {hint}"
            self._problems.add(written.lines[name], message)

        for name, hint in loaded_attributes(kind).items():
            if attributes.pop(name, None) is not None:
                unknown(name, hint)
        if isinstance(kind, ReadsFiles):
            attributes.update(kind.load(written, self._inputs))
        parts = self._split(block, attributes, written)
        kept = kind.meaningful_when_empty if isinstance(kind, KeepsEmptyAttributes) else ()
        # As in Terraform, null means "not declared", which lets for_each leave an attribute out.
        for name in [name for name, value in attributes.items() if value is None]:
            if name in kept and block.body.get(name) is None:
                continue
            del attributes[name]
            if name not in kind.spec.model_fields:
                unknown(name, unknown_name_hint(name, [*fields, *also_known]))
        for path, message in spec_errors(kind.spec, attributes, also_known, _may_quote(kind)):
            self._problems.add(line_of(written, path, block.line), f"{block.name}: {message}")
        take_path = partial(_ignore, kind, attributes) if isinstance(kind, IgnoresFields) else None
        ignore_changes = options.ignore_changes(fields, take_path)
        resource = Resource(
            address=address,
            kind=kind.name,
            attributes=attributes,
            timeouts=options.timeouts(),
            ignore_changes=ignore_changes,
            adopt=bool(options.flag("adopt")),
            protect=options.flag("protect"),
            resource_group_name=options.resource_group_name(),
            moved_from=options.moved_from(),
            lines={"": block.line} | {str(key): at for key, at in block.body.lines.items()},
        )
        entry = self.pending[address] = PendingResource(resource, options.depends_on())
        for index, (suffix, (part_kind, part_attributes)) in enumerate(parts.items()):
            name, _, key = suffix.removesuffix("]").partition("[")
            self._add_part(entry, block, written, (name, index), key, part_kind, part_attributes)

    def check_values(self, written: Map, kind: TakesSecrets | None = None) -> None:
        """Refuse secrets in a resource's attributes or in outputs, unless `kind` takes them."""
        check_text(written, written.line, self._problems)
        for name, value in written.items():
            for shape in () if kind and name in kind.secret_attributes else shapes():
                if shape.holds_values(value):
                    message = f"{quoted(name)} would show a Secret's data. {shape.advice}"
                    self._problems.add(line_of(written, [name]), message)
        for path, text in texts(written):
            if not names_secret(text):
                continue
            self.uses_secrets = True
            if not (kind and kind.takes_secret(written, path)):
                places = ", or in ".join(shape.reference_place for shape in shapes())
                message = f"${{secret.NAME}} works only in {places}. Use a variable here."
                self._problems.add(line_of(written, path), message)

    def _split(
        self, block: Block, attributes: dict[str, Any], written: Map
    ) -> Mapping[str, tuple[str, dict[str, Any]]]:
        if not isinstance(block.kind, HasShorthands):
            return {}
        before = dict(attributes)
        try:
            return block.kind.split(attributes)
        except InvalidInput as error:
            taken = [name for name in before if name not in attributes]
            if not any(text == BROKEN for name in taken for _, text in texts(before[name])):
                self._problems.add(line_of(written, taken[:1]), f"{block.name}: {error}")
            return {}

    def _add_part(
        self,
        whole: PendingResource,
        block: Block,
        written: Map,
        origin: tuple[str, int],
        key: str,
        kind: str,
        attributes: dict[str, Any],
    ) -> None:
        parent, suffix = whole.resource, "." + instance_address(origin[0], key)
        own = parse_path(parent.address)
        attributes = builtin(attributes, lambda text: _with_self(text, own))
        attributes = {name: value for name, value in attributes.items() if value is not None}
        part_kind = kind_named(kind)
        for path, message in spec_errors(part_kind.spec, attributes, (), _may_quote(part_kind)):
            line = line_of(written, (*origin, *path))
            self._problems.add(line, f"{block.name}{suffix}: {message}")
        lines = {name: line_of(written, (*origin, name)) for name in ["", *attributes]}
        part = Resource(
            address=parent.address + suffix,
            kind=kind,
            attributes=attributes,
            timeouts=parent.timeouts,
            adopt=parent.adopt,
            protect=parent.protect,
            moved_from=parent.moved_from and parent.moved_from + suffix,
            lines=lines,
        )
        whole.parts.append(part.address)
        self.pending[part.address] = PendingResource(part, part_of=parent.address)


@cache
def declarable(kind: Kind[Any]) -> Sequence[str]:
    """The attributes that a stack may write."""
    return [name for name in kind.spec.model_fields if name not in loaded_attributes(kind)]


def shorthands(kind: Kind[Any]) -> Mapping[str, str]:
    return kind.shorthands if isinstance(kind, HasShorthands) else {}


def _may_quote(kind: Kind[Any]) -> bool:
    return not isinstance(kind, TakesSecrets)


def _ignore(kind: IgnoresFields, attributes: dict[str, Any], path: str) -> None:
    kind.check_field_path(path, attributes)
    attributes.setdefault(kind.ignored_fields_attribute, []).append(path)


def _keep_out_of_logs(attributes: Map) -> None:
    if nested := [value for value in attributes.values() if isinstance(value, dict | list)]:
        for shape in shapes():
            shape.keep_out_of_logs(nested)


def _with_self(template: str, own: Path) -> str:
    if "${self." not in template or template == BROKEN:
        return template
    return unparse(
        own + piece[1:] if not isinstance(piece, str) and piece[0].text == "self" else piece
        for piece in parse(template)
    )
