"""What every VPC kind shares: each is an item of a collection, made by POST, changed by PATCH."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, TypedDict

from ....sdk.bodies import at, dig
from ....sdk.kind import Found, S, StepContext
from ....sdk.scope import StackScope
from ....sdk.steps import Broken, Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ....transport.calls import Answer, Call, Outcome
from ..resource_groups import InResourceGroup
from ..tags import live_tags, tag_steps
from .api import Item, call, is_deleting, item_path, listing, nest, status_of, with_id

# Conflicts on a delete that no amount of waiting clears.
_PERMANENT = ("security_group_vpc_default", "security_group_last_security_group_is_default")


def classify(answer: Answer) -> Outcome | None:
    if answer.status == 412:
        return Outcome.NOT_TAKEN
    if answer.call.method == "DELETE" and answer.status == 404:
        return Outcome.ACCEPTED  # someone was quicker, which the next look confirms
    if answer.call.method == "DELETE" and answer.status == 409 and answer.code not in _PERMANENT:
        return Outcome.NOT_TAKEN  # interfaces drain for minutes after their owner has gone
    return None


class VpcMemo(TypedDict, total=False):
    made_as_asked: bool  # the create left nothing for an update to do


class VpcKind(InResourceGroup[S]):
    scope = StackScope()
    noun: ClassVar[str]
    # Attribute to the dotted path of its field, where requests and answers agree on it.
    fields: ClassVar[Mapping[str, str]]
    typical_seconds: ClassVar[float] = 10
    timeout_seconds: ClassVar[float] = 30 * 60
    quiet_seconds: ClassVar[float] = 0

    # What a kind says about itself.

    @abstractmethod
    def collection(self, context: StepContext[S]) -> str: ...

    @abstractmethod
    def outputs_of(self, context: StepContext[S], item: Item) -> dict[str, Any]: ...

    def siblings(self, context: StepContext[S]) -> list[Item]:
        return listing(context.cloud, self.collection(context))

    def label(self, context: StepContext[S]) -> str:
        return f"{self.noun} {context.spec.declared()['name']}"

    def is_it(self, context: StepContext[S], item: Item) -> bool:
        """Whether a sibling is what the context's key names."""
        return item["name"] == context.spec.declared()["name"]

    def clashes(self, context: StepContext[S], item: Item) -> bool:
        """Whether a sibling holds something that a create needs, such as the name."""
        return self.is_it(context, item)

    def live(self, context: StepContext[S], item: Item) -> dict[str, Any]:
        """The attributes that the object shows. None: it does not show that one."""
        values = {}
        for name, dotted in self.fields.items():
            value, default = at(item, *dotted.split(".")), self.spec.model_fields[name].default
            values[name] = default if value is None and not default else value
        return values

    def request(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The part of a body that sets these attributes."""
        return nest({self.fields[n]: value for n, value in values.items() if n in self.fields})

    def prototype(self, spec: S) -> dict[str, Any]:
        """The body of a create, as far as the spec alone decides it."""
        fields = self.spec.model_fields
        return self.request(
            {
                name: value
                for name, value in spec.model_dump(mode="json").items()
                if value or value not in (None, fields[name].default)
            }
        )

    def creation(self, context: StepContext[S]) -> Send:
        body = self.prototype(context.spec)
        if "resource_group" in self.fields and context.resource_group_id:
            body.setdefault("resource_group", {"id": context.resource_group_id})
        return Send(call("POST", self.collection(context), body))

    def created(self, context: StepContext[S], item: Item, sent: Sent | None) -> Look:
        # What we own may be unlike a spec that was edited since; the update step mends that.
        ours = context.objects.get(context.place.key) in (item["id"], "")
        unlike = {} if ours else self.differences(context, item, context.spec.model_fields_set)
        live = self.live(context, item)
        mismatch = ", ".join(
            f"its {name} is {live[name]!r}, not {value!r}"
            for name, value in unlike.items()
            if self.request({name: value})
        )
        return Seen(item["id"], mismatch)

    def patch(
        self, context: StepContext[S], item: Item, values: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The body of the PATCH that sets these attributes."""
        return self.request(values)

    def blockers(self, context: StepContext[S], item: Item) -> list[str]:
        """What must go before the object can be deleted."""
        return []

    def obstacle(self, context: StepContext[S]) -> Waiting | Broken | None:
        """Why no write may be sent now, and none counts as finished."""
        return None

    # Reading.

    def by_id(self, context: StepContext[S], id: str) -> Item | None:
        # The list comes first because all siblings share it; it may lag behind a create.
        listed = with_id(self.siblings(context), id)
        return listed or context.cloud.get(call("GET", item_path(self.collection(context), id)))

    def by_key(self, context: StepContext[S], key: str) -> Item | None:
        """Most kinds own one object, under the key that the spec gives."""
        return self.find(context)

    def find(self, context: StepContext[S]) -> Item | None:
        if context.id and (item := self.by_id(context, context.id)):
            return item
        matches = [item for item in self.siblings(context) if self.is_it(context, item)]
        return min(matches, key=is_deleting, default=None)

    def read(self, context: StepContext[S]) -> Found | None:
        item = self.find(context)
        return self.found(context, item) if item else None

    def found(self, context: StepContext[S], item: Item) -> Found:
        attributes = {
            n: value for n, value in self.live(context, item).items() if value is not None
        }
        if "tags" in self.spec.model_fields:
            attributes |= live_tags(context, item["crn"])
        status = status_of(item)
        return Found(
            item["id"],
            attributes,
            self.outputs_of(context, item),
            deleting=is_deleting(item),
            unfinished=f"it is {status}" if status == "failed" else "",
        )

    def differences(
        self, context: StepContext[S], item: Item, names: Collection[str]
    ) -> dict[str, Any]:
        """The wanted values of those of the named attributes that the object shows otherwise."""
        wanted, live = context.spec.model_dump(mode="json"), self.live(context, item)
        return {
            name: wanted[name]
            for name in sorted(names)
            if name in live and wanted[name] not in (None, live[name])
        }

    def usable(self, context: StepContext[S]) -> Readiness:
        item = self.find(context)
        status = status_of(item) if item else "not visible"
        if status == "failed" or (item and is_deleting(item)):
            return Broken(
                f"{self.label(context)} is {status} in the cloud. "
                f"To make it anew, apply with --replace {context.address}."
            )
        if status in ("available", "active"):
            return self.obstacle(context) or Ready()
        return self.obstacle(context) or Waiting(f"{self.label(context)} is {status}")

    # Writing.

    def apply(self, context: StepContext[S]) -> Iterator[Step]:
        memo: VpcMemo = context.memo
        if context.action == "create":
            yield self.create_step(context)
        if not memo.get("made_as_asked"):
            yield from self.updates(context)
        if "tags" in self.spec.model_fields:
            yield from tag_steps(context, lambda: dig(self.find(context), "crn"))

    def updates(self, context: StepContext[S]) -> Iterator[Step]:
        yield self.patch_step(context, f"update {self.label(context)}", context.changes)

    def delete(self, context: StepContext[S]) -> Iterator[Step]:
        yield self.delete_step(
            context, f"delete {self.label(context)}", context.place.key, context.id or ""
        )

    def step(self, name: str, **parts: Any) -> Step:
        return Step(
            name=name,
            classify=classify,
            typical_seconds=self.typical_seconds,
            timeout_seconds=self.timeout_seconds,
            quiet_seconds=self.quiet_seconds,
            **parts,
        )

    def create_step(self, context: StepContext[S]) -> Step:
        def look(sent: Sent | None) -> Look:
            item = self.find(context)
            if item and not is_deleting(item):
                memo: VpcMemo = context.memo
                memo["made_as_asked"] = not self.differences(context, item, context.changes)
                return self.created(context, item, sent)
            if item or any(
                is_deleting(i) and self.clashes(context, i) for i in self.siblings(context)
            ):
                return Waiting(f"an earlier {self.noun} is still being deleted")
            return self.obstacle(context) or self.creation(context)

        return self.step(
            f"create {self.label(context)}",
            look=look,
            progress=lambda: self.usable(context),
            effect=Effect.CREATE,
            id_from=lambda body: dig(body, "id"),
        )

    def change_step(
        self, context: StepContext[S], name: str, needed: Callable[[Item], Look]
    ) -> Step:
        """A write to the object, which `needed` asks for until the object shows its effect."""

        def look(_: Sent | None) -> Look:
            if not (item := self.find(context)):
                return Broken(f"{self.label(context)} has vanished. Apply again to create it.")
            verdict = needed(item)
            if not isinstance(verdict, Send):
                return verdict
            state = self.usable(context)
            return verdict if isinstance(state, Ready) else state

        return self.step(name, look=look, progress=lambda: self.usable(context))

    def patch_step(self, context: StepContext[S], name: str, attributes: frozenset[str]) -> Step:
        def needed(item: Item) -> Look:
            body = self.patch(context, item, self.differences(context, item, attributes))
            return Send(self.patch_call(context, item, body)) if body else Seen()

        return self.change_step(context, name, needed)

    def patch_call(self, context: StepContext[S], item: Item, body: dict[str, Any]) -> Call:
        at = item_path(self.collection(context), item["id"])
        request = call("PATCH", at, body)
        # The API demands the ETag exactly when a patch replaces a list.
        if _holds_list(body) and (etag := context.cloud.read(call("GET", at)).headers.get("etag")):
            return replace(request, headers={"If-Match": etag})
        return request

    def delete_step(self, context: StepContext[S], name: str, key: str, id: str) -> Step:
        def current() -> Item | None:
            # A child that went inline with its parent is ours before its id is known.
            return self.by_id(context, id) if id else self.by_key(context, key)

        def look(_: Sent | None) -> Look:
            item = current()
            if not item or is_deleting(item):
                return Seen()
            request = call("DELETE", item_path(self.collection(context), item["id"]))
            return self.obstacle(context) or self.blocked(context, item) or Send(request)

        def gone() -> Readiness:
            if item := current():
                if status_of(item) == "failed":
                    return Broken(
                        f"the cloud failed to delete {self.label(context)}. Destroy again."
                    )
                return Waiting(f"{self.label(context)} is {status_of(item)}")
            return self.obstacle(context) or Ready()

        return self.step(name, look=look, progress=gone, key=key, effect=Effect.DELETE)

    def blocked(self, context: StepContext[S], item: Item) -> Waiting | Broken | None:
        if not (blockers := self.blockers(context, item)):
            return None
        more = f" and {len(blockers) - 3} more" if len(blockers) > 3 else ""
        return Waiting(f"{self.label(context)} is still used by {', '.join(blockers[:3])}{more}")


def _holds_list(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_list, value.values()))
    return isinstance(value, list)
