"""What every VPC kind shares: each is an item of a collection, made by POST, changed by PATCH."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from ....sdk.bodies import dig, value_at
from ....sdk.kind import Found, Job, Kind, S
from ....sdk.steps import Broken, Effect, Look, Progress, Ready, Seen, Send, Sent, Step, Waiting
from ....transport.calls import Answer, Call, Outcome
from ..tags import live_tags, tag_steps
from .api import Item, call, is_going, item_path, listing, nest, status_of, with_id

_BUSY = ("load_balancer_update_conflict", "load_balancer_delete_conflict")
# Conflicts on a delete that no amount of waiting clears.
_FOR_GOOD = ("security_group_vpc_default", "security_group_last_security_group_is_default")


def classify(answer: Answer) -> Outcome | None:
    if answer.code in _BUSY or answer.status == 412:
        return Outcome.NOT_TAKEN
    if answer.call.method == "DELETE" and answer.status == 404:
        return Outcome.ACCEPTED  # someone was quicker, which the next look confirms
    if answer.call.method == "DELETE" and answer.status == 409 and answer.code not in _FOR_GOOD:
        return Outcome.NOT_TAKEN  # interfaces drain for minutes after their owner has gone
    return None


class VpcKind(Kind[S]):
    noun: ClassVar[str]
    # Attribute to the dotted path of its field, where requests and answers agree on it.
    fields: ClassVar[Mapping[str, str]]
    typical_seconds: ClassVar[float] = 10
    timeout_seconds: ClassVar[float] = 30 * 60
    quiet_seconds: ClassVar[float] = 0

    # What a kind says about itself.

    @abstractmethod
    def collection(self, job: Job[S]) -> str: ...

    @abstractmethod
    def outputs_of(self, job: Job[S], item: Item) -> dict[str, Any]: ...

    def siblings(self, job: Job[S]) -> list[Item]:
        return listing(job.cloud, self.collection(job))

    def label(self, job: Job[S]) -> str:
        return f"{self.noun} {job.spec.declared()['name']}"

    def is_it(self, job: Job[S], item: Item) -> bool:
        """Whether a sibling is what the job's key names."""
        return item["name"] == job.spec.declared()["name"]

    def clashes(self, job: Job[S], item: Item) -> bool:
        """Whether a sibling holds something that a create needs, such as the name."""
        return self.is_it(job, item)

    def live(self, job: Job[S], item: Item) -> dict[str, Any]:
        """The attributes that the object shows. None: it does not show that one."""
        values = {}
        for name, dotted in self.fields.items():
            value, default = value_at(item, dotted), self.spec.model_fields[name].default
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

    def creation(self, job: Job[S]) -> Send:
        body = self.prototype(job.spec)
        if "resource_group" in self.fields and job.resource_group_id:
            body.setdefault("resource_group", {"id": job.resource_group_id})
        return Send(call("POST", self.collection(job), body))

    def created(self, job: Job[S], item: Item, sent: Sent | None) -> Look:
        # What we own may be unlike a spec that was edited since; the update step mends that.
        ours = job.objects.get(job.place.key) in (item["id"], "")
        unlike = {} if ours else self.differences(job, item, job.spec.model_fields_set)
        live = self.live(job, item)
        mismatch = ", ".join(
            f"its {name} is {live[name]!r}, not {value!r}"
            for name, value in unlike.items()
            if self.request({name: value})
        )
        return Seen(item["id"], mismatch)

    def patch(self, job: Job[S], item: Item, values: Mapping[str, Any]) -> dict[str, Any]:
        """The body of the PATCH that sets these attributes."""
        return self.request(values)

    def blockers(self, job: Job[S], item: Item) -> list[str]:
        """What must go before the object can be deleted."""
        return []

    def obstacle(self, job: Job[S]) -> Waiting | Broken | None:
        """Why no write may be sent now, and none counts as finished."""
        return None

    # Reading.

    def by_id(self, job: Job[S], id: str) -> Item | None:
        # The list comes first because all siblings share it; it may lag behind a create.
        listed = with_id(self.siblings(job), id)
        return listed or job.cloud.get(call("GET", item_path(self.collection(job), id)))

    def find(self, job: Job[S]) -> Item | None:
        if job.id and (item := self.by_id(job, job.id)):
            return item
        holders = [item for item in self.siblings(job) if self.is_it(job, item)]
        return min(holders, key=is_going, default=None)

    def read(self, job: Job[S]) -> Found | None:
        item = self.find(job)
        return self.found(job, item) if item else None

    def found(self, job: Job[S], item: Item) -> Found:
        attributes = {n: value for n, value in self.live(job, item).items() if value is not None}
        if "tags" in self.spec.model_fields:
            attributes |= live_tags(job, item["crn"])
        status = status_of(item)
        return Found(
            item["id"],
            attributes,
            self.outputs_of(job, item),
            going=is_going(item),
            unfinished=f"it is {status}" if status == "failed" else "",
        )

    def differences(self, job: Job[S], item: Item, names: Collection[str]) -> dict[str, Any]:
        """The wanted values of those of the named attributes that the object shows otherwise."""
        wanted, live = job.spec.model_dump(mode="json"), self.live(job, item)
        return {
            name: wanted[name]
            for name in sorted(names)
            if name in live and wanted[name] not in (None, live[name])
        }

    def usable(self, job: Job[S]) -> Progress:
        item = self.find(job)
        status = status_of(item) if item else "not visible"
        if status == "failed" or (item and is_going(item)):
            return Broken(
                f"{self.label(job)} is {status} in the cloud. "
                f"To make it anew, apply with --replace {job.address}."
            )
        if status in ("available", "active"):
            return self.obstacle(job) or Ready()
        return self.obstacle(job) or Waiting(f"{self.label(job)} is {status}")

    # Writing.

    def apply(self, job: Job[S]) -> Iterator[Step]:
        if job.action == "create":
            yield self.create_step(job)
        if not job.memo.get("made_as_asked"):
            yield from self.updates(job)
        if "tags" in self.spec.model_fields:
            yield from tag_steps(job, lambda: dig(self.find(job), "crn"))

    def updates(self, job: Job[S]) -> Iterator[Step]:
        yield self.patch_step(job, f"update {self.label(job)}", job.changes)

    def delete(self, job: Job[S]) -> Iterator[Step]:
        yield self.delete_step(job, f"delete {self.label(job)}", job.place.key, job.id or "")

    def step(self, name: str, **parts: Any) -> Step:
        return Step(
            name=name,
            classify=classify,
            typical_seconds=self.typical_seconds,
            timeout_seconds=self.timeout_seconds,
            quiet_seconds=self.quiet_seconds,
            **parts,
        )

    def create_step(self, job: Job[S]) -> Step:
        def look(sent: Sent | None) -> Look:
            item = self.find(job)
            if item and not is_going(item):
                job.memo["made_as_asked"] = not self.differences(job, item, job.changes)
                return self.created(job, item, sent)
            if item or any(is_going(i) and self.clashes(job, i) for i in self.siblings(job)):
                return Waiting(f"an earlier {self.noun} is still being deleted")
            return self.obstacle(job) or self.creation(job)

        return self.step(
            f"create {self.label(job)}",
            look=look,
            progress=lambda: self.usable(job),
            effect=Effect.CREATE,
            id_from=lambda body: dig(body, "id"),
        )

    def change_step(self, job: Job[S], name: str, needed: Callable[[Item], Look]) -> Step:
        """A write to the object, which `needed` asks for until the object shows its effect."""

        def look(_: Sent | None) -> Look:
            if not (item := self.find(job)):
                return Broken(f"{self.label(job)} has vanished. Apply again to create it.")
            verdict = needed(item)
            if not isinstance(verdict, Send):
                return verdict
            state = self.usable(job)
            return verdict if isinstance(state, Ready) else state

        return self.step(name, look=look, progress=lambda: self.usable(job))

    def patch_step(self, job: Job[S], name: str, attributes: frozenset[str]) -> Step:
        def needed(item: Item) -> Look:
            body = self.patch(job, item, self.differences(job, item, attributes))
            return Send(self.patch_call(job, item, body)) if body else Seen()

        return self.change_step(job, name, needed)

    def patch_call(self, job: Job[S], item: Item, body: dict[str, Any]) -> Call:
        at = item_path(self.collection(job), item["id"])
        request = call("PATCH", at, body)
        # The API demands the ETag exactly when a patch replaces a list.
        if _holds_list(body) and (etag := job.cloud.read(call("GET", at)).headers.get("etag")):
            return replace(request, headers={"If-Match": etag})
        return request

    def delete_step(self, job: Job[S], name: str, key: str, id: str) -> Step:
        def current() -> Item | None:
            # A child that went inline with its parent is ours before its id is known.
            return self.by_id(job, id) if id else self.find(job)

        def look(_: Sent | None) -> Look:
            item = current()
            if not item or is_going(item):
                return Seen()
            request = call("DELETE", item_path(self.collection(job), item["id"]))
            return self.obstacle(job) or self.blocked(job, item) or Send(request)

        def gone() -> Progress:
            if item := current():
                if status_of(item) == "failed":
                    return Broken(f"the cloud failed to delete {self.label(job)}. Destroy again.")
                return Waiting(f"{self.label(job)} is {status_of(item)}")
            return self.obstacle(job) or Ready()

        return self.step(name, look=look, progress=gone, key=key, effect=Effect.DELETE)

    def blocked(self, job: Job[S], item: Item) -> Waiting | Broken | None:
        if not (blockers := self.blockers(job, item)):
            return None
        more = f" and {len(blockers) - 3} more" if len(blockers) > 3 else ""
        return Waiting(f"{self.label(job)} is still used by {', '.join(blockers[:3])}{more}")


def _holds_list(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_list, value.values()))
    return isinstance(value, list)
