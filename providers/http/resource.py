"""The kind `http_resource`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import unquote

from ...digests import digest
from ...sdk.checks import Check, Concern, Planned, warn
from ...sdk.connections import ANYWHERE
from ...sdk.kind import Found, Kind, Place, StepContext, key
from ...sdk.losses import Loss, deletion
from ...sdk.scope import StackScope
from ...sdk.steps import Step
from ...stacks.templates.references import leaves
from ...transport.calls import unproven
from . import drift
from .connection import UrlConnection
from .expressions import Expression
from .finding import Finder, Live
from .loading import DESCRIBED, Described
from .spec import HttpSpec
from .steps import Steps, accepted_by, is_current
from .texts import filled, path_of, secrets_in, uses_own

if TYPE_CHECKING:
    from ...transport.session import Cloud

_FINDS_IT = ("connection", "find", "id")


class HttpResource(Described, Kind[HttpSpec]):
    """An object of any HTTP API that speaks JSON. The stack says how to find, create, update and
    delete it. See [HTTP resources](../http-resources.md)."""

    name = "http_resource"
    spec = HttpSpec
    scope = StackScope()
    connection_type = "url"
    outputs: ClassVar = {
        "id": "What `id` gives.",
        "key": "What `${self.key}` gives.",
        "outputs": "What `outputs` gives, by name. `${NAME.OUTPUT}` is short for it.",
    }

    def locate(self, cloud: "Cloud", spec: HttpSpec) -> Place:
        """Two resources mean one object if they look for it in the same way."""
        url = cloud.connection(spec.connection, UrlConnection).spec.address
        own = {"key": spec.key}
        path, pick = path_of(spec.find.get, own), Expression(spec.find.pick, own)
        if uses_own(spec.find.model_dump(), "key"):
            identity, label = spec.key, spec.key
        else:
            headers = filled(spec.find.headers, own)
            identity = [str(url).rstrip("/") + path, headers, pick.canonical]
            last = path.partition("?")[0].rstrip("/").rpartition("/")[2]
            # After a restore, the engine asks before it deletes an object whose id is this name.
            label = next(iter(pick.texts), unquote(last))
        # The second part keeps ids apart, which the ledger compares only among keys that share it.
        return Place(key(ANYWHERE, f"{url.netloc.decode()}~{digest(identity)[:16]}", label))

    def read(self, context: StepContext[HttpSpec]) -> Found | None:
        spec, finder = context.spec, Finder(context)
        if not (live := finder.live) or not _is_as_found_before(context, live):
            return None
        if context.operation_id and context.id not in (None, live.id) and finder.may_be_stale:
            # An operation would take it for a stranger's, and give ours up as gone.
            raise unproven(live.answer, "it gives another id than the last write did")
        wanted = spec.model_dump(mode="json")
        attributes = {name: wanted[name] for name in (*_FINDS_IT, "update")}
        if not is_current(context, live):
            attributes["update"] = _outdated(context, live, wanted["update"])
        body = drift.scrubbed(live.body, spec) if spec.outputs else {}
        named = {name: live.value(name, text, body) for name, text in spec.outputs.items()}
        outputs = {**named, "id": live.own["id"], "key": spec.key, "outputs": named}
        return Found(live.id, attributes, outputs)

    def apply(self, context: StepContext[HttpSpec]) -> Iterator[Step]:
        steps, creating = Steps(context), context.action == "create"
        if creating:
            yield steps.create()
        may_update = context.spec.update.method and "update" in context.changes
        if may_update and (not creating or steps.memo.get("outdated")):
            yield steps.update()
        elif not creating:
            yield steps.wait()

    def delete(self, context: StepContext[HttpSpec]) -> Iterator[Step]:
        if context.spec.delete:
            yield Steps(context).delete(context.spec.delete)

    def is_same_object(self, going: StepContext[HttpSpec], staying: StepContext[HttpSpec]) -> bool:
        """Equal answers alone do not show it: one user reads the same in each of two groups."""
        finders = Finder(going), Finder(staying)
        old, new = (finder.live for finder in finders)
        if not (old and new and old.id == new.id):
            return False
        if going.spec.connection != staying.spec.connection:
            # Other credentials may lead to another tenant of the same server.
            hosts = {finder.connection.spec.origin for finder in finders}
            if len(hosts) > 1 or old.body != new.body:
                return False
        if going.spec.delete and staying.spec.delete:
            return _deletion(finders[0], going, old) == _deletion(finders[1], staying, new)
        routes = {live.answer.call.path.partition("?")[0] for live in (old, new)}
        return old.body == new.body and any(
            all(f"{route}/".startswith(f"{parent.rstrip('/')}/") for route in routes)
            for parent in routes
        )

    def losses(self, context: StepContext[HttpSpec]) -> Iterable[Loss]:
        if context.action != "delete" or context.spec.delete:
            return ()
        text = f"the record of {context.address}; with no `delete`, the object stays"
        return [deletion(context.place.key, context.id or "", text)]

    def check(self, context: StepContext[HttpSpec], found: Found | None) -> None:
        """A secret that the worker lacks is better missed now than half way through the run."""
        spec = context.spec.declared()
        sent = {"create": ["create", "update"], "delete": ["delete"]}.get(
            context.action, ["update"]
        )
        list(secrets_in([spec.get(name) for name in sent]))

    def checks(self, planned: Planned) -> Iterator[Check]:
        context = planned.context
        if context and planned.action == "none" and not context.spec.update.method:
            wanted = digest(context.spec.create.body)
            if context.notes.get("made_from", wanted) != wanted:
                yield IdleEdit(context.address)

    def shown(self, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        return {n: _shown(value, n) if n in DESCRIBED else value for n, value in attributes.items()}


def _is_as_found_before(context: StepContext[HttpSpec], live: Live) -> bool:
    """False if an edit of how it is found leads to another object, which takes a replacement."""
    previous = context.previous
    if not previous or context.action != "read" or not context.id:
        return True
    if all(getattr(previous, name) == getattr(context.spec, name) for name in _FINDS_IT):
        return True
    finders = Finder(replace(context, spec=previous)), Finder(context)
    earlier = finders[0].live
    # Another collection, or another server, may have an object of the same id.
    same_server = len({finder.connection.spec.url for finder in finders}) == 1
    return bool(earlier and same_server and (earlier.id, earlier.body) == (live.id, live.body))


def _deletion(finder: Finder, context: StepContext[HttpSpec], live: Live) -> list[Any]:
    """The call that would delete it, with secrets masked."""
    write = context.spec.delete
    assert write
    url = finder.connection.spec.url + path_of(getattr(write, write.method), live.own)
    return [write.method, url, filled([write.body, write.headers], live.own, masked=True)]


@dataclass(frozen=True)
class IdleEdit(Check):
    name: ClassVar = "http_update"
    address: str

    def question(self) -> str:
        return f"whether the edit of {self.address} can be made"

    def concerns(self, cloud: "Cloud", together: Sequence[Check]) -> Iterator[Concern]:
        yield warn(
            "It exists and has no `update`, so the new body of `create` changes nothing.",
            f"Add `update`, or apply with --replace '{self.address}'.",
        )


def _outdated(context: StepContext[HttpSpec], live: Live, update: dict[str, Any]) -> dict[str, Any]:
    """`update` as it would be for the object as it is."""
    spec = context.spec
    if spec.update.current:
        return update | {"current": False}
    accepted = accepted_by(context)
    present = update | {"body": drift.as_it_reads(spec, context.previous, live, accepted)}
    fields = drift.differing(spec.update.body, live, accepted)
    if present == update or None in leaves([field.wanted for field in fields]):
        # The planner takes null for "whatever the server chooses", and would see no difference.
        present["differs"] = [field.name for field in fields]
    return present


def _shown(value: Any, name: str) -> Any:
    """As it would be written, with secrets masked."""
    with suppress(ValueError):  # a part that is not known yet
        value = filled(value, masked=True)
    if isinstance(value, dict) and name not in ("outputs", "id"):
        return {part: item for part, item in value.items() if item not in (None, {})}
    return value
