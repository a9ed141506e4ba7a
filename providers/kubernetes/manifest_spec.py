"""The attributes of `kubernetes_manifest`."""

from functools import cached_property
from typing import Any, Self

from pydantic import ConfigDict, model_validator

from ...sdk.attributes import Change, Spec, attribute
from . import secrets
from .cluster_address import ClusterAddress
from .documents import Document, documents_of
from .field_paths import FieldPath


class WaitFor(Spec):
    condition: str = attribute("Its type, such as `Complete`.", Change.LOCAL, min_length=1)
    status: str = attribute("The status to wait for.", Change.LOCAL, "True")
    kind: str | None = attribute("Only objects of this kind.", Change.LOCAL, None)
    name: str | None = attribute("Only objects with this name.", Change.LOCAL, None)

    def covers(self, document: Document) -> bool:
        return self.kind in (None, document.kind) and self.name in (None, document.name)


class ManifestSpec(ClusterAddress):
    model_config = ConfigDict(hide_input_in_errors=True)

    manifest: dict[str, Any] = attribute("One object, inline.", Change.UPDATE, {}, repr=False)
    files: list[str] = attribute(
        "YAML or JSON files, folders or globs, relative to the stack.", Change.LOCAL, []
    )
    documents: list[Any] = attribute(
        "The objects in `files`; filled in when the stack is read.", Change.UPDATE, [], repr=False
    )
    namespace: str = attribute(
        "The namespace of objects that name none.", Change.UPDATE, "default", min_length=1
    )
    force_conflicts: bool = attribute(
        "Take fields that another manager owns, instead of failing.", Change.LOCAL, False
    )
    wait: bool = attribute("Wait until each object is ready.", Change.LOCAL, True)
    wait_for: list[WaitFor] = attribute(
        "Conditions to wait for, in place of the usual rule for the objects that they cover.",
        Change.LOCAL,
        [],
    )
    ignored_fields: list[str] = attribute(
        "The field paths in `ignore_changes`; filled in when the stack is read.", Change.LOCAL, []
    )

    @cached_property
    def given(self) -> list[Document]:
        return documents_of([self.manifest, *self.documents], self.namespace)

    @cached_property
    def objects(self) -> list[Document]:
        return [document for document in self.given if not document.left_out]

    @cached_property
    def ignored(self) -> list[FieldPath]:
        return [FieldPath.parse(text) for text in self.ignored_fields]

    @cached_property
    def _by_name(self) -> dict[tuple[str, ...], Document]:
        return {(d.group, d.kind, d.namespace, d.name): d for d in self.objects}

    def version_of(self, other: Document) -> Document | None:
        """This spec's document for the same object."""
        return self._by_name.get((other.group, other.kind, other.namespace, other.name))

    @model_validator(mode="before")
    @classmethod
    def _keeps_secrets_out_of_logs(cls, given: Any) -> Any:
        if isinstance(given, dict):
            secrets.keep_out_of_logs([given.get("manifest"), given.get("documents")])
        return given

    @model_validator(mode="after")
    def _holds_objects(self) -> Self:
        if bool(self.manifest) == bool(self.files or self.documents):
            raise ValueError("give either manifest or files")
        if not self.given:
            raise ValueError("there is no Kubernetes object in it")
        for wanted in self.wait_for:
            if not any(map(wanted.covers, self.given)):
                raise ValueError(
                    f"wait_for {wanted.condition} matches no object; check its kind and name"
                )
        return self
