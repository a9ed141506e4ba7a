"""The objects of a `kubernetes_manifest`, inline or from files, while its stack is read."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from ...sdk.declaring import IgnoresFields
from ...stacks.loader.inputs import Inputs, ReadsFiles
from ...stacks.templates.references import names_secret
from ...stacks.templates.rendering import BROKEN, check_text, escaped
from ...stacks.yaml.documents import compose
from ...stacks.yaml.problems import located
from ...stacks.yaml.tree import Map, Seq, children, describe, items, line_of
from . import secrets
from .documents import flattened
from .field_paths import FieldPath
from .printed import why_left_out
from .scalar_types import typed

SUFFIXES = (".yaml", ".yml", ".json")  # of the files that count in a folder, as for kubectl


class ManifestFiles(ReadsFiles, IgnoresFields):
    loaded_attributes: ClassVar = {
        "documents": "Use `files`, or `manifest` for one inline object.",
        "ignored_fields": "List them under `ignore_changes`.",
    }
    ignored_fields_attribute = "ignored_fields"

    def check_field_path(self, text: str, attributes: Mapping[str, Any]) -> None:
        path = FieldPath.parse(text)
        bodies = list(flattened([attributes.get("manifest"), *attributes.get("documents", ())]))
        readable = all(isinstance(body, dict) and "kind" in body for body in bodies)
        if readable and not any(path.is_in(body, depth=1) for body in bodies):
            raise ValueError("No object of this resource has such a field.")

    def load(self, written: Map, inputs: Inputs) -> dict[str, Any]:
        """`manifest` with its types, and `documents` read from `files`."""
        found: dict[str, Any] = {}
        manifest = written.get("manifest")
        if manifest is not None and manifest != BROKEN:
            usable = _check(inputs, manifest, written.lines["manifest"], inputs.problems.file)
            found["manifest"] = typed(manifest) if usable else BROKEN
        if written.get("files") is not None:
            found["files"], found["documents"] = [], []
            instead = "Put the object inline under `manifest`"
            for item, line in items(written["files"], written.lines["files"]):
                name = inputs.renderer.known(item or "", line, "A file's name")
                found["files"].append(BROKEN if name is None else str(item))
                names = [] if name is None else inputs.expand(name, SUFFIXES, line)
                read = [inputs.read("files", each, line, _documents, instead) for each in names]
                found["documents"] += [d for each in read or [None] for d in each or [BROKEN]]
        return found


def _documents(inputs: Inputs, content: bytes, path: Path, line: int) -> list[Any]:
    composer, problems, file = compose(content), inputs.problems, str(path)
    for at, message in composer.faults:
        problems.add(at, message, file)
    objects = [each for document in composer.documents for each in _unlisted(*document)]
    # `helm template` begins with these two lines for a chart in a registry.
    objects = [each for each in objects if not _has_only(each[0], "Pulled", "Digest")]
    if not objects:
        problems.add(line, f"{path} holds no object. Take it out of `files`.")
    documents: list[Any] = []
    for document, at in objects:
        secrets.keep_out_of_logs(document)
        check_text(document, at, problems, file)
        template = escaped(document)
        if isinstance(template, Map):
            template.lines = {k: n for k, n in document.lines.items() if k in template}
        documents.append(typed(template) if _check(inputs, template, at, file) else BROKEN)
    return documents


def _has_only(document: Any, *keys: str) -> bool:
    return isinstance(document, Map) and tuple(document) == keys


def _check(inputs: Inputs, document: Any, line: int, file: str) -> bool:
    if not isinstance(document, Map):
        inputs.problems.add(
            line,
            f"Expected one Kubernetes object, with apiVersion, kind and metadata, but this is "
            f"{describe(document)}. Write it as an indented map.",
            file,
        )
        return False
    if str(document.get("apiVersion")).startswith("kustomize.config.k8s.io/"):
        message = "This is an input of Kustomize. Name a file with what `kustomize build` prints."
        inputs.problems.add(line, message, file)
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
        inputs.problems.add(line, message, file)
    for each, at in _unlisted(document, line):
        if isinstance(each, Map) and (why := why_left_out(each)):
            name = dict(children(each.get("metadata"))).get("name")
            warning = f"{each.get('kind')} {name} is left out, since {why}."
            inputs.warnings[located(file, at, warning)] = None
        else:
            _warn_of_literals(inputs, each, at, file)
    return not missing


def _warn_of_literals(inputs: Inputs, document: Any, line: int, file: str) -> None:
    literal = [
        line_of(document, [field], line)
        for field in (secrets.VALUE_FIELDS if secrets.is_secret(document) else ())
        for _, value in children(document.get(field))
        if value and not (isinstance(value, str) and names_secret(value))
    ]
    if literal:
        name = dict(children(document.get("metadata"))).get("name")
        warning = (
            f"Secret {name} has literal values, which will be stored in "
            "Redis with the run. To keep them out, use ${secret.NAME} in an inline manifest "
            "and set MOORAGE_SECRET_NAME on the worker."
        )
        inputs.warnings[located(file, literal[0], warning)] = None


def _unlisted(document: Any, line: int) -> Iterator[tuple[Any, int]]:
    """The objects in a `List`, as `kubectl get -o yaml` prints them, or else the document."""
    if isinstance(document, Map) and str(document.get("kind")).endswith("List"):
        document = document["items"] if isinstance(document.get("items"), Seq) else document
    if isinstance(document, Seq):
        for item, at in items(document, line):
            yield from _unlisted(item, at)
    else:
        yield document, line
