"""The objects of a `kubernetes_manifest`: reading its files, and where secrets may stand."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...stacks.loader.options import items
from ...stacks.templates.references import is_secret
from ...stacks.templates.rendering import BROKEN, Renderer, check_text, escaped
from ...stacks.templates.syntax import parse
from ...stacks.yaml.composer import Unreadable
from ...stacks.yaml.documents import compose, read_bytes
from ...stacks.yaml.problems import Problems, located
from ...stacks.yaml.tree import Map, Seq, children, describe, line_of, size
from . import secrets
from .scalar_types import typed

MANIFEST_KIND = "kubernetes_manifest"


class Manifests:
    def __init__(self, stack_file: Path | None, renderer: Renderer, problems: Problems) -> None:
        self._folder = stack_file.parent if stack_file else None
        self._renderer, self._problems = renderer, problems
        self._files: dict[Path, tuple[list[Any], int]] = {}
        self.warnings: dict[str, None] = {}

    def attributes(self, written: Map) -> dict[str, Any]:
        """`manifest` with its types, and `documents` read from `files`."""
        found: dict[str, Any] = {}
        manifest = written.get("manifest")
        if manifest is not None and manifest != BROKEN:
            line = written.lines["manifest"]
            usable = self._check(manifest, line, self._problems.file)
            found["manifest"] = typed(manifest) if usable else BROKEN
        if written.get("files") is not None:
            found["files"], found["documents"] = [], []
            for item, line in items(written["files"], written.lines["files"]):
                name = self._renderer.known(item or "", line, "A file's name")
                found["files"].append(BROKEN if name is None else str(item))
                documents = None if name is None else self._read(name, line)
                found["documents"] += documents or [BROKEN]
        return found

    def _read(self, name: str, line: int) -> list[Any] | None:
        if self._folder is None:
            fix = "Put the object inline under `manifest`, or apply the stack from its file."
            self._problems.add(line, f"A stack that is not a file cannot use `files`. {fix}")
            return None
        path = self._folder / name.replace("\\", "/")
        if path not in self._files:
            try:
                documents = self._documents(path, line)
            except Unreadable as error:
                if error.line:
                    self._problems.add(error.line, error.message, str(path))
                else:
                    self._problems.add(line, f"{path}: {error.message}")
                documents = []
            self._files[path] = documents, size(documents)
        documents, values = self._files[path]
        self._renderer.spend(values, line)
        return documents

    def _documents(self, path: Path, line: int) -> list[Any]:
        composer = compose(read_bytes(path))
        for at, message in composer.faults:
            self._problems.add(at, message, str(path))
        objects = [each for document in composer.documents for each in _unlisted(*document)]
        if not objects:
            self._problems.add(line, f"{path} holds no object. Take it out of `files`.")
        documents: list[Any] = []
        for document, at in objects:
            secrets.keep_out_of_logs(document)
            check_text(document, at, self._problems, str(path))
            template = escaped(document)
            if isinstance(template, Map):
                template.lines = {k: n for k, n in document.lines.items() if k in template}
            documents.append(typed(template) if self._check(template, at, str(path)) else BROKEN)
        return documents

    def _check(self, document: Any, line: int, file: str) -> bool:
        if not isinstance(document, Map):
            self._problems.add(
                line,
                f"Expected one Kubernetes object, with apiVersion, kind and metadata, but this is "
                f"{describe(document)}. Write it as an indented map.",
                file,
            )
            return False
        metadata = document.get("metadata")
        needed = {
            "apiVersion": document.get("apiVersion"),
            "kind": document.get("kind"),
            "metadata.name": metadata.get("name") if isinstance(metadata, Map) else metadata,
        }
        missing = [name for name, value in needed.items() if not (value and isinstance(value, str))]
        if missing:
            message = (
                f"This Kubernetes object has no {' or '.join(missing)}. Add it, or check its case."
            )
            self._problems.add(line, message, file)
        for each, at in _unlisted(document, line):
            self._warn_of_literals(each, at, file)
        return not missing

    def _warn_of_literals(self, document: Any, line: int, file: str) -> None:
        literal = [
            line_of(document, [field], line)
            for field in (secrets.VALUE_FIELDS if secrets.is_secret(document) else ())
            for _, value in children(document.get(field))
            if value and not (isinstance(value, str) and holds_secret(value))
        ]
        if literal:
            name = dict(children(document.get("metadata"))).get("name")
            warning = (
                f"Secret {name} has literal values, which will be stored in "
                "Redis with the run. To keep them out, use ${secret.NAME} in an inline manifest "
                "and set MOORAGE_SECRET_NAME on the worker."
            )
            self.warnings[located(file, literal[0], warning)] = None


def holds_secret(template: str) -> bool:
    return "${secret." in template and any(
        not isinstance(piece, str) and is_secret(piece) for piece in parse(template)
    )


def may_hold_secret(attributes: Map, path: tuple[Any, ...]) -> bool:
    """Whether `path` is one value in the data of an inline Secret."""
    return (
        len(path) == 3
        and path[0] == "manifest"
        and path[1] in secrets.VALUE_FIELDS
        and isinstance(path[2], str)
        and secrets.is_secret(attributes["manifest"])
    )


def _unlisted(document: Any, line: int) -> Iterator[tuple[Any, int]]:
    """The objects in a `List`, as `kubectl get -o yaml` prints them, or else the document."""
    if isinstance(document, Map) and str(document.get("kind")).endswith("List"):
        document = document["items"] if isinstance(document.get("items"), Seq) else document
    if isinstance(document, Seq):
        for item, at in items(document, line):
            yield from _unlisted(item, at)
    else:
        yield document, line
