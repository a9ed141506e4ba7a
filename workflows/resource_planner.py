"""Decides what one resource needs: nothing, or to be created, adopted, changed or recreated."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..errors import InvalidInput
from ..ledger import ownership
from ..resources.attributes import Change, Spec
from ..resources.kind import Found, Job, ParentMissing, Place
from ..resources.resource_groups import resource_group_id
from ..stacks.model import Resource
from ..stacks.references import UNKNOWN, contains_unknown, references, resolve
from .draft import Draft
from .plan import Difference, Operation, Record, Source
from .specs import acting_attributes, agrees, build_spec, keep_ignored, unlike
from .visit import owned_by_another

_GONE = "it is gone from the cloud"


def plan_resource(draft: Draft, resource: Resource) -> None:
    _ResourcePlanner(draft, resource).plan()


class _ResourcePlanner:
    def __init__(self, draft: Draft, resource: Resource) -> None:
        self.draft, self.resource, self.address = draft, resource, resource.address
        self.kind = draft.kind_of(self.address)
        self.record = draft.records.get(self.address)
        self.objects = draft.objects.get(self.address, {})
        self.attributes = resolve(resource.attributes, draft.values.__getitem__)
        self.unknown = {name for name, value in self.attributes.items() if contains_unknown(value)}
        named = resource.resource_group_name
        self.group = resource_group_id(draft.cloud, named) if named else draft.resource_group_id
        remembered = bool(self.record and self.record.protect)
        self.protect = remembered if resource.protect is None else resource.protect

    def plan(self) -> None:
        draft, record = self.draft, self.record
        if record is None:
            return self._plan_new()
        if draft.doomed.intersection(record.place.within):
            return self._recreate("its parent is replaced")
        moved = self._moved_wholesale(record)
        job = draft.recorded_job(self.address)
        found = None if moved else self.kind.read(job)
        exists = found and not found.going and self._owns(found)
        if not (exists or moved):
            # Believing a list that lags would give up an object that exists.
            draft.require_fresh(self.address, {record.place.key, *self.objects}, record.shows_by)
        if self.address in draft.to_replace and (exists or moved):
            return self._recreate("asked for with --replace")
        if moved:
            raise self._needs_replace(moved)
        if found and exists:
            return self._plan_change(job, found)
        return self._plan_new(_GONE if record.complete else "")

    def _moved_wholesale(self, record: Record) -> str:
        group = self.group
        pairs = {
            "kind": (record.kind, self.resource.kind),
            "region": (record.region, self.draft.request.region),
            "resource group": (
                record.resource_group_id or group,
                group or record.resource_group_id,
            ),
        }
        return " and ".join(what for what, (before, after) in pairs.items() if before != after)

    def _owns(self, found: Found) -> bool:
        held = self.objects.values()
        return self.kind.grouped or self.kind.preexists or found.id in held or "" in held

    def _plan_new(self, why: str = "") -> None:
        if self.unknown:
            return self._create(None, why)
        spec = build_spec(self.kind, self.attributes)
        try:
            job = self._job(spec, self._locate(spec))
        except ParentMissing as missing:
            if not any(self.draft.action_on(needed) for needed in self.resource.needs):
                raise InvalidInput(str(missing)) from None
            return self._create(None, why)
        found = self.kind.read(job)
        if found is None or found.going or (self._owns(found) and self.objects):
            return self._create(job, why)
        # It may be the namesake that has just been deleted.
        self.draft.require_fresh(self.address, [job.place.key])
        if self.resource.adopt:
            self._refuse_if_owned_otherwise(found)
            return self._plan_change(job, found)
        if self.kind.preexists:
            return self._create(job, why)
        raise InvalidInput(
            f"It already exists, with id {found.id}, and this stack did not create it. "
            "Choose another name, or take it over with `adopt: true`."
        )

    def _create(self, job: Job[Any] | None, why: str) -> None:
        if job:
            job = replace(job, action="create", changes=frozenset(acting_attributes(job.spec)))
            self.kind.check(job, None)
        declared = job.spec.declared() if job else self.attributes
        vanished = declared if why == _GONE else ()
        differences = self._differences(dict.fromkeys(declared), declared, vanished)
        locks = self.kind.locks(job) if job else self._locks_of_known_parents()
        self._add("create", locks, differences, summary=why, place=job and job.place)
        fields = self.kind.spec.model_fields
        # What the cloud fills in is unknown too, as is an output named like an attribute.
        self.draft.values[self.address] = dict.fromkeys([*fields, *self.kind.outputs], UNKNOWN) | {
            name: value for name, value in declared.items() if name != "id"
        }

    def _recreate(self, why: str) -> None:
        self.draft.to_delete.add(self.address)
        self.draft.doomed.update(self.objects, self.objects.values())
        self._create(None, why)

    def _plan_change(self, recorded: Job[Any], found: Found) -> None:
        """`recorded` is the resource as last applied, or as declared if it is being adopted."""
        draft, ignored = self.draft, set(self.resource.ignore_changes)
        adopting = recorded.previous is None or not self._owns(found)
        record = None if adopting else self.record
        previous = None if adopting else recorded.previous
        stand_ins = {
            name: record.spec[name] for name in self.unknown if record and name in record.spec
        }
        known = {name: value for name, value in self.attributes.items() if name not in self.unknown}
        spec = build_spec(self.kind, keep_ignored(known | stand_ins, record, ignored))
        wanted = spec.model_dump(mode="json")
        # `found` was read against what was last applied, so its unlike parts are drift.
        parts = found.unlike_parts if record and record.complete and not record.pending else {}
        if self.kind.grouped and not (adopting or self.unknown):
            # Against the new spec, so that the plan names each object that comes or goes.
            found = self.kind.read(replace(recorded, spec=spec)) or found

        if removed := sorted(
            n for n in acting_attributes(previous) - ignored - self.unknown if wanted[n] is None
        ):
            raise InvalidInput(
                f"{', '.join(removed)} was removed, and has no default to go back to. "
                "Give it a value, or list it under `ignore_changes`."
            )
        compared = (acting_attributes(spec) | acting_attributes(previous)) - ignored
        before = unlike(spec, previous, found, compared - self.unknown)
        if before or not record or record.pending or record.spec != spec.declared():
            # A change that is taken back at once would read, stale, as needing nothing.
            draft.require_fresh(self.address, {recorded.place.key, *self.objects})
        for name in sorted((self.unknown | self._moving_with_a_pool(spec)) - ignored):
            if spec.change_of(name) is not Change.LOCAL:
                before[name], wanted[name] = stand_ins.get(name, wanted[name]), UNKNOWN

        if destructive := [name for name in before if spec.change_of(name) is Change.RECREATE]:
            return self._plan_destructive(destructive, adopting)
        pinned = references([self.resource.attributes.get(name) for name in self.kind.pins])
        if used := sorted(pinned & draft.to_delete):
            raise InvalidInput(
                f"It uses {used[0]}, which cannot be replaced while it is in use. Add "
                f"--replace '{self.address}' as well, or first apply without that reference."
            )
        unfinished = (
            {name for name in record.pending if wanted.get(name) is not None} if record else set()
        )
        changes = before.keys() | (unfinished - ignored - found.unmanaged)
        draft.values[self.address] = {**wanted, **found.outputs, **{n: wanted[n] for n in before}}
        complete = adopting or (record and record.complete and not record.pending)
        if complete and not (adopting or changes or found.unfinished):
            return self._refresh(spec, found)

        rolls = any(spec.change_of(name) is Change.ROLL for name in changes)
        action = "replace" if rolls else "adopt" if adopting else "update"
        if record and not record.complete and not rolls:
            action = "create"
        if adopting and rolls:
            raise InvalidInput(
                "It cannot be adopted and have its workers replaced in one go. Adopt it with the "
                "machine type that it has, then change that."
            )
        place = recorded.place if adopting else self._relocate(spec, recorded.place)
        job = self._job(spec, place, action=action, changes=frozenset(changes), previous=previous)
        if not self.kind.grouped:
            job.objects.setdefault(place.key, found.id)
        self.kind.check(job, found)
        draft.dropped[self.address] = [k for k in self.kind.drops(job) if k in self.objects]
        applied = previous.model_dump(mode="json") if previous else {}
        drifted = {
            name for name in before if name in applied and not agrees(before[name], applied[name])
        }
        self._add(
            action,
            self.kind.locks(job),
            self._differences(before, wanted, drifted)
            + [
                Difference(attribute=name, before=live, after=declared, drift=True)
                for name, (live, declared) in parts.items()
            ],
            summary=found.unfinished or ("" if complete else "finishes what an earlier run began"),
            place=None if self.unknown else place,
            found_id=found.id,
            changes=sorted(changes),
            risk=self._risk(job, found),
            destroys=[found.id] if rolls else [],
        )
        return None

    def _risk(self, job: Job[Any], found: Found) -> str:
        if self.kind.disrupts(job):
            return "replace"
        return "delete" if self.kind.deletes_parts(job, found) else ""

    def _plan_destructive(self, names: list[str], adopting: bool) -> None:
        what = ", ".join(names)
        if adopting:
            raise InvalidInput(
                f"It cannot be adopted, because its {what} is not as declared and cannot be "
                "changed in place. Declare it as it is (`moorage import` prints that)."
            )
        sources = references([self.resource.attributes.get(name) for name in names])
        if self.unknown.issuperset(names) and sources & self.draft.to_delete:
            return self._recreate("its parent is replaced")
        raise self._needs_replace(what)

    def _needs_replace(self, what: str) -> InvalidInput:
        return InvalidInput(
            f"Changing its {what} means destroying it and creating it again. "
            f"If that is what you want, add --replace '{self.address}'."
        )

    def _moving_with_a_pool(self, spec: Spec) -> set[str]:
        """Attributes that take an output from a resource whose id is about to change."""
        rolled = [
            needed for needed in self.resource.needs if self.draft.action_on(needed) == "replace"
        ]
        if not rolled:
            return set()
        values = dict(self.draft.values)
        for needed in rolled:
            kind = self.draft.kind_of(needed)
            outputs = kind.outputs.keys() - kind.spec.model_fields.keys()
            values[needed] = values[needed] | dict.fromkeys(outputs, UNKNOWN)
        later = resolve(self.resource.attributes, values.__getitem__)
        return {
            name
            for name, value in later.items()
            if contains_unknown(value) and spec.change_of(name) is Change.UPDATE
        }

    def _refresh(self, spec: Spec, found: Found) -> None:
        """No operation, but the ledger learns of a new `protect`, order or output."""
        assert self.record
        self._claim(self.record.place)
        record = self.record.model_copy(
            update={"spec": spec.declared(), "outputs": dict(found.outputs), **self._settings()}
        )
        self._keep(record)

    def _keep(self, record: Record) -> None:
        assert self.record
        if record.protect != self.record.protect:
            now = "now protected" if record.protect else "no longer protected"
            self.draft.plan.summary.notes.append(f"{self.address} is {now}.")
        if record != self.record:
            self.draft.plan.bookkeeping.append(ownership.put_record(self.address, record.stored()))

    def _settings(self) -> dict[str, Any]:
        resource = self.resource
        return {
            "protect": self.protect,
            "depends_on": resource.needs,
            "timeouts": resource.timeouts,
            "source": Source(file=self.draft.stack.file, lines=resource.lines),
        }

    def _add(
        self, action: str, locks: Mapping[str, str], differences: list[Difference], **fields: Any
    ) -> None:
        draft, resource = self.draft, self.resource
        if self.record:
            # At once, so that `protect` holds even if the operation never gets to run.
            self._keep(self.record.model_copy(update={"protect": self.protect}))
        if fields.get("destroys") and self.protect:
            raise InvalidInput(
                "A new machine type deletes its present workers and pool, and it is protected. "
                "Set `protect: false` to allow that."
            )
        draft.check_reach(locks)
        operation = Operation(
            resource=self.address,
            action=action,
            kind=resource.kind,
            differences=differences,
            stack=draft.stack.name,
            address=self.address,
            region=draft.request.region,
            resource_group_id=self.group,
            attributes=resource.attributes,
            ignore_changes=resource.ignore_changes,
            adopt=resource.adopt,
            reach=draft.request.reach,
            **self._settings(),
            **fields,
        )
        draft.applying[self.address] = draft.plan.add(operation, locks)

    def _differences(
        self, before: Mapping[str, Any], after: Mapping[str, Any], drifted: Any = ()
    ) -> list[Difference]:
        old = self.kind.shown({name: value for name, value in before.items() if value is not None})
        new = self.kind.shown({name: _spelled_out(after[name]) for name in before})
        return [
            Difference(
                attribute=name, before=old.get(name), after=new.get(name), drift=name in drifted
            )
            for name in before
            if old.get(name) is not None or new.get(name) is not None
        ]

    def _job(self, spec: Spec, place: Place, **fields: Any) -> Job[Any]:
        draft = self.draft
        return Job(
            draft.cloud,
            spec,
            place,
            draft.stack.name,
            self.address,
            self.group,
            objects=dict(self.objects),
            adopt=self.resource.adopt,
            **fields,
        )

    def _locate(self, spec: Spec) -> Place:
        place = self.kind.locate(self.draft.cloud, spec, self.group)
        self._claim(place)
        return place

    def _relocate(self, spec: Spec, recorded: Place) -> Place:
        try:
            return self._locate(spec)
        except ParentMissing as missing:
            if self.unknown:
                return recorded
            raise InvalidInput(str(missing)) from None

    def _claim(self, place: Place) -> None:
        self.draft.check_reach(place.run_locks)
        if self.kind.grouped:
            return
        draft = self.draft
        twin = draft.claimed.setdefault(place.key, self.address)
        if twin != self.address:
            raise InvalidInput(f"It is the same object as {twin}. Remove or rename one of the two.")
        owner = None if place.key in self.objects else draft.estate.owner(place.key)
        if owner and (former := draft.address_of(owner)):
            raise InvalidInput(
                f"This stack already owns it as {former}. If you renamed that, add "
                f"`moved_from: {former}`."
            )
        if owner:
            raise InvalidInput(owned_by_another(place.key, owner.stack, owner.address))

    def _refuse_if_owned_otherwise(self, found: Found) -> None:
        estate = self.draft.estate
        for other_key in found.other_keys:
            owner = estate.owner(other_key)
            if owner and estate.holding(owner).objects.get(other_key) == found.id:
                raise InvalidInput(owned_by_another(other_key, owner.stack, owner.address))

    def _locks_of_known_parents(self) -> Mapping[str, str]:
        """A new pool locks its cluster even while, say, its subnet's id is still unknown."""
        known = {name: value for name, value in self.attributes.items() if name not in self.unknown}
        partial = self.kind.spec.model_construct(**known)
        for name in self.unknown:
            partial.__dict__.pop(name, None)
        try:
            return self.kind.locate(
                self.draft.cloud, partial, self.group
            ).run_locks
        except (AttributeError, TypeError, ParentMissing):
            return {}  # its parent is new as well, and the operation that creates it has the lock


def _spelled_out(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_spelled_out(name): _spelled_out(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_spelled_out(item) for item in value]
    return UNKNOWN.value if value is UNKNOWN else value
