"""Turns each instance of a block into a checked `Resource`, with the parts that it stands for."""

from dataclasses import dataclass, field
from typing import Any

from ...errors import InvalidInput
from ...providers.kubernetes import secrets
from ...providers.kubernetes.manifest_files import (
    MANIFEST_KIND,
    Manifests,
    holds_secret,
    may_hold_secret,
)
from ...sdk.kind import Kind
from ...sdk.registry import kind_named
from ...suggestions import quoted
from ..model import Resource
from ..templates.rendering import BROKEN, Renderer, check_text
from ..templates.syntax import Path, instance_address, parse, parse_path, unparse
from ..yaml.problems import Problems
from ..yaml.tree import Map, builtin, line_of, texts
from ..yaml.validation import spec_errors, unknown_name_hint
from .blocks import Block
from .options import OPTIONS, Options

# What a kind's `split` takes out before its model sees the rest.
SHORTHANDS = {"ibm_container_worker_pool": {"zones": "Short for one zone attachment each."}}
# Ignoring a bare `tcp:` would open a rule to every protocol.
_MEANINGFUL_WHEN_EMPTY = ("tcp", "udp", "icmp")


@dataclass
class PendingResource:
    """A resource whose `needs` are still to be worked out."""

    resource: Resource
    depends_on: list[tuple[Path, int]] = field(default_factory=list)  # each with its line
    parts: list[str] = field(default_factory=list)
    part_of: str | None = None


class Expansion:
    def __init__(self, renderer: Renderer, manifests: Manifests, problems: Problems) -> None:
        self._renderer, self._manifests, self._problems = renderer, manifests, problems
        self.drafts: dict[str, PendingResource] = {}
        self.uses_secrets = False

    def render(self, block: Block, each: Map | None) -> Map:
        """The attributes of one instance."""
        written = Map(block.line)
        written.update((key, value) for key, value in block.body.items() if key not in OPTIONS)
        written.lines = block.body.lines
        secrets.keep_out_of_logs(written.get("manifest"))
        rendered = self._renderer.render(written, block.line, each)
        secrets.keep_out_of_logs(rendered.get("manifest"))  # now with those from variables
        return rendered

    def add(self, block: Block, address: str, each: Map | None, written: Map) -> None:
        options = Options(block, each, self._renderer, self._problems)
        kind = block.kind
        if kind is None:
            return
        self.check_values(written, kind.name == MANIFEST_KIND)
        fields, also_known = declarable(kind), [*OPTIONS, *SHORTHANDS.get(kind.name, ())]
        attributes = {str(key): builtin(value) for key, value in written.items()}
        if kind.name == MANIFEST_KIND:
            if attributes.pop("documents", None) is not None:
                hint = "Use `files`, or `manifest` for one inline object."
                message = f"{block.name}: Unknown attribute 'documents'. {hint}"
                self._problems.add(written.lines["documents"], message)
            attributes.update(self._manifests.attributes(written))
        parts = self._split(block, kind, attributes, written)
        # As in Terraform, null means "not declared", which lets for_each leave an attribute out.
        for name in [name for name, value in attributes.items() if value is None]:
            if name in _MEANINGFUL_WHEN_EMPTY and block.body.get(name) is None:
                continue
            del attributes[name]
            if name not in fields:
                hint = unknown_name_hint(name, [*fields, *also_known])
                message = f"{block.name}: Unknown attribute {quoted(name)}. {hint}"
                self._problems.add(written.lines[name], message)
        for path, message in spec_errors(
            kind.spec, attributes, also_known, show=kind.name != MANIFEST_KIND
        ):
            self._problems.add(line_of(written, path, block.line), f"{block.name}: {message}")
        resource = Resource(
            address=address,
            kind=kind.name,
            attributes=attributes,
            timeouts=options.timeouts(),
            ignore_changes=options.ignore_changes(fields),
            adopt=bool(options.flag("adopt")),
            protect=options.flag("protect"),
            resource_group_name=options.resource_group_name(),
            moved_from=options.moved_from(),
            lines={"": block.line} | {str(key): at for key, at in block.body.lines.items()},
        )
        draft = self.drafts[address] = PendingResource(resource, options.depends_on())
        for index, (suffix, (part_kind, part_attributes)) in enumerate(parts.items()):
            name, _, key = suffix.removesuffix("]").partition("[")
            self._add_part(draft, block, written, (name, index), key, part_kind, part_attributes)

    def check_values(self, written: Map, is_manifest: bool = False) -> None:
        check_text(written, written.line, self._problems)
        for name, value in written.items():
            if not (is_manifest and name == "manifest") and secrets.holds_values(value):
                self._problems.add(
                    line_of(written, [name]),
                    f"{quoted(name)} would show a Secret's data. Keep a Secret under `manifest`.",
                )
        for path, text in texts(written):
            if not holds_secret(text):
                continue
            self.uses_secrets = True
            if not (is_manifest and may_hold_secret(written, path)):
                self._problems.add(
                    line_of(written, path),
                    "${secret.NAME} works only in a value under data or stringData of an inline "
                    "Kubernetes Secret. Use a variable here.",
                )

    def _split(
        self, block: Block, kind: Kind[Any], attributes: dict[str, Any], written: Map
    ) -> dict[str, tuple[str, dict[str, Any]]]:
        before = dict(attributes)
        try:
            return dict(kind.split(attributes))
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
        for path, message in spec_errors(kind_named(kind).spec, attributes, (), show=True):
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
        self.drafts[part.address] = PendingResource(part, part_of=parent.address)


def declarable(kind: Kind[Any]) -> list[str]:
    """The attributes that a stack may write."""
    filled_by_loader = "documents" if kind.name == MANIFEST_KIND else None
    return [name for name in kind.spec.model_fields if name != filled_by_loader]


def _with_self(template: str, own: Path) -> str:
    if "${self." not in template or template == BROKEN:
        return template
    return unparse(
        own + piece[1:] if not isinstance(piece, str) and piece[0].text == "self" else piece
        for piece in parse(template)
    )
