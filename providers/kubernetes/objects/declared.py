"""One object of a manifest, beside what the cluster has under its name."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from ....sdk.bodies import at
from ....transport.calls import Call
from ..api.server import Route
from ..cluster_address import api_of
from ..documents import Document
from ..drift import EDITED, differences, digest_of
from ..field_paths import FieldPath
from .identity import ObjectId, is_leaving, uid_of
from .managers import our_fields
from .memo import ManifestContext
from .reading import Reader


class Declared:
    def __init__(
        self, context: ManifestContext, document: Document, route: Route | None, reader: Reader
    ) -> None:
        """Without a `route`, its kind is not served."""
        self.context, self.document, self.route, self._reader = context, document, route, reader
        self.identity = ObjectId.of(document, route is None or route.namespaced)

    @cached_property
    def key(self) -> str:
        return self.identity.key(self.context)

    @property
    def path(self) -> str:
        assert self.route
        return self.route.path(self.identity.namespace, self.identity.name)

    @property
    def live(self) -> Any | None:
        return self._reader[self.identity]

    @property
    def exists(self) -> bool:
        return self.live is not None and not is_leaving(self.live)

    @property
    def is_ours(self) -> bool:
        return self.live is not None and self.context.objects.get(self.key) in (self.uid, "")

    @property
    def uid(self) -> str:
        return uid_of(self.live)

    @property
    def previous(self) -> Document | None:
        """Its document as last applied."""
        applied = self.context.previous if self.key in self.context.objects else None
        return applied.version_of(self.document) if applied else None

    @cached_property
    def as_written(self) -> dict[str, Any]:
        """It holds a Secret's real values, so it is never stored."""
        return self.document.wanted(bool(self.identity.namespace))

    @cached_property
    def wanted(self) -> dict[str, Any]:
        """As written, but with the live value of each field that is left to others."""
        body = self.as_written
        if not self.exists:
            return body
        for path in [*self.context.spec.ignored, *(FieldPath(("spec", n)) for n in self.kept)]:
            body = path.as_live(body, self.live)
        return body if body is self.as_written else self.document.stamped(body)

    @cached_property
    def kept(self) -> list[str]:
        """The fields of `spec` that we send as they are, until another manager sets them."""
        owned, body = at(our_fields(self.live), "f:spec") or {}, self.document.body
        left = {name for name in owned if at(body, "spec", name[2:]) is None}
        # The server would go back to 1, though it is left out so that an autoscaler can take it.
        if "f:replicas" in left and self.scales:
            return ["replicas"]
        # A bound claim's volume cannot be cleared.
        bound = "f:volumeName" in left and self.document.kind == "PersistentVolumeClaim"
        return ["volumeName"] if bound else []

    @property
    def scales(self) -> bool:
        assert self.route
        return "." not in self.identity.group or api_of(self.context).can_scale(self.route)

    @cached_property
    def differences(self) -> list[str]:
        fields, previous = differences(self.wanted, self.live), self.previous
        # One that was adopted without a write has no digest to show that a field has left.
        edited = previous and previous.digest != self.document.digest and not digest_of(self.live)
        return fields or ([EDITED] if edited else [])

    @property
    def copies_live_values(self) -> bool:
        return self.wanted != self.as_written

    def apply(self, *, force: bool = False) -> Call:
        body, conditions = self.wanted, {}
        if self.copies_live_values:  # or it might put back a value that has just been changed
            conditions["resourceVersion"] = at(self.live, "metadata", "resourceVersion")
        if self.exists and self.document.is_job:  # or it might start one that has just ended
            conditions["uid"] = self.uid
        body = {**body, "metadata": {**body["metadata"], **conditions}}
        force = force or self.context.spec.force_conflicts
        return api_of(self.context).apply(self.path, body, force)


def declared(
    context: ManifestContext,
    documents: Iterable[Document],
    route_of: Callable[[Document], Route | None],
) -> list[Declared]:
    """They are read together, when the first is looked at."""
    reader = Reader(api_of(context), lambda: ((o.identity, o.route) for o in objects if o.route))
    objects = [Declared(context, each, route_of(each), reader) for each in documents]
    return objects
