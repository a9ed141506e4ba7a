"""Plans what a resource that exists needs: nothing, or to be adopted, changed or made again."""

from collections import ChainMap
from dataclasses import replace
from typing import Any

from ...errors import InvalidInput
from ...sdk.attributes import Change, Difference
from ...sdk.clusters import InCluster, locked_clusters
from ...sdk.declaring import MayLeaveOut
from ...sdk.described import DescribesItsCalls
from ...sdk.kind import Found, ParentMissing, Place, StepContext
from ...stacks.templates.references import UNKNOWN, contains_unknown, references, resolve
from ..model.specs import acting_attributes, agrees, build_spec, keep_ignored, unlike
from .creations import PARENT_REPLACED, plan_recreate
from .deletions import check_rebuild
from .resource_planner import ResourcePlanner
from .sleeping import sleeping_sizes


def plan_update(planner: ResourcePlanner, recorded: StepContext[Any], found: Found) -> None:
    """`recorded` is the resource as last applied, or as declared if it is being adopted."""
    _Update(planner, recorded, found).plan()


class _Update:
    """Compares one live object with its declaration."""

    def __init__(self, planner: ResourcePlanner, recorded: StepContext[Any], found: Found) -> None:
        self.planner, self.builder, self.kind = planner, planner.builder, planner.kind
        self.recorded_place = recorded.place
        self.ignored = set(planner.resource.ignore_changes)
        self.adopting = recorded.previous is None or not planner.owns(found)
        self.record = record = None if self.adopting else planner.record
        self.previous = None if self.adopting else recorded.previous
        self.pending = set(record.pending if record else ())
        self.never_ready = bool(record and not record.complete)
        if record and self.never_ready and not found.unfinished:
            # A create counts every attribute as pending, but has begun no replacement.
            self.pending = {
                n for n in self.pending if self.kind.spec.change_of(n) is not Change.ROLL
            }
        self.interrupted = bool(record and (record.pending or not record.complete))
        # A value that is not known yet is taken to be as last applied, to give a valid spec.
        self.stand_ins = {n: record.spec[n] for n in planner.unknown if record and n in record.spec}
        attributes = keep_ignored(planner.known | self.stand_ins, record, self.ignored)
        self.spec = build_spec(self.kind, attributes)
        self.wanted = self.spec.model_dump(mode="json")
        # `found` was read against what was last applied, so its unlike parts are drift.
        self.drifted_parts = found.unlike_parts if record and not self.interrupted else {}
        if self.kind.grouped and not (self.adopting or planner.unknown):
            # Against the new spec, so that the plan names each object that comes or goes.
            found = self.kind.read(replace(recorded, spec=self.spec)) or found
        elif isinstance(self.kind, DescribesItsCalls) and self.previous not in (None, self.spec):
            found = self.kind.read(replace(recorded, spec=self.spec)) or found
        overlaps = self.kind.overlaps(replace(recorded, spec=self.spec), found)
        keys = set[str]().union(*overlaps.values())
        taken = {key for key in sorted(keys) if self.builder.is_anothers(key, planner.address)}
        self.left_to_others = {name for name in overlaps if taken.issuperset(overlaps[name])}
        asleep = sleeping_sizes(planner, found, self.wanted)
        self.found = replace(found, unmanaged=found.unmanaged | self.left_to_others | asleep)

    def plan(self) -> None:
        if not self.found.unfinished:
            reason = self.builder.must_run.get(self.planner.address, "")
            self.found = replace(self.found, unfinished=reason)
        planner, found, record = self.planner, self.found, self.record
        self._refuse_removals()
        self._refuse_if_in_another_group()
        self._warn_of_idle_edits()
        before = self._unlike()
        for name in self._known_only_later():
            before[name], self.wanted[name] = self.stand_ins.get(name, self.wanted[name]), UNKNOWN
        if destructive := [name for name in before if self.spec.change_of(name) is Change.RECREATE]:
            return self._plan_destructive(destructive)
        self._refuse_if_blocking_a_delete()
        changes = before.keys() | (self.pending - self.ignored - found.unmanaged)
        changes |= self._changed_with_others() - self.ignored
        after = {name: self.wanted[name] for name in before}
        self.builder.values[planner.address] = {**self.wanted, **found.outputs, **after}
        if record and not (self.interrupted or changes or found.unfinished):
            planner.look_ahead("none", planner.context(self.spec, record.place), found)
            return planner.refresh(record, self.spec, found)
        return self._add_operation(before, changes)

    def _unlike(self) -> dict[str, Any]:
        """The present value of each attribute that is not as wanted."""
        spec, previous, record = self.spec, self.previous, self.record
        names = acting_attributes(spec) | acting_attributes(previous)
        names -= self.ignored | self.planner.unknown
        before = unlike(spec, previous, self.found, names)
        if before or not record or record.pending or record.spec != spec.declared():
            # A change that is taken back at once would read, stale, as needing nothing.
            keys = {self.recorded_place.key, *self.planner.objects}
            self.builder.freshness.require(self.planner.address, keys)
        return before

    def _changed_with_others(self) -> set[str]:
        builder, again = self.builder, set[str]()
        for needed in builder.applying.keys() & self.planner.resource.needs:
            differences = builder.plan.operations[builder.applying[needed]].differences
            new = {each.attribute: each.after for each in differences}
            again.update(self.kind.changed_with(self.spec, new))
        return again

    def _known_only_later(self) -> list[str]:
        names = (
            (self.planner.unknown | self._using_replaced_outputs())
            - self.ignored
            - self.left_to_others
        )
        return sorted(name for name in names if self.spec.change_of(name) is not Change.LOCAL)

    def _using_replaced_outputs(self) -> set[str]:
        """Attributes that take an output from a resource whose id is about to change."""
        builder, resource = self.builder, self.planner.resource
        rolled: dict[str, dict[str, Any]] = {}
        for needed in resource.needs:
            kind, action = builder.kind_of(needed), builder.action_on(needed)
            if action == "replace":
                outputs = kind.outputs.keys() - kind.spec.model_fields.keys()
            elif action and isinstance(kind, DescribesItsCalls):
                outputs = {"id", *kind.named_outputs(builder.stack.resources[needed].attributes)}
            else:
                continue
            rolled[needed] = builder.values[needed] | dict.fromkeys(outputs, UNKNOWN)
        if not rolled:
            return set()
        later = resolve(resource.attributes, ChainMap(rolled, builder.values).__getitem__)
        return {
            name
            for name, value in later.items()
            if contains_unknown(value) and self.spec.change_of(name) is Change.UPDATE
        }

    def _warn_of_idle_edits(self) -> None:
        applied = self.previous.model_dump(mode="json") if self.previous else self.wanted
        self.builder.plan.summary.warnings += [
            f"{self.planner.address}: the new {name} changes nothing, since another resource "
            "manages what it describes. Change it there."
            for name in sorted(self.left_to_others & applied.keys())
            if applied[name] != self.wanted[name]
        ]

    def _refuse_removals(self) -> None:
        # One that was being set when a run stopped may be in the cloud too.
        applied = acting_attributes(self.previous) | self.pending
        applied -= self.ignored | self.planner.unknown
        if isinstance(self.kind, MayLeaveOut):
            applied -= self.kind.removable
        if not (removed := sorted(name for name in applied if self.wanted[name] is None)):
            return
        names, cure = ", ".join(removed), "Give it a value, or list it under `ignore_changes`."
        if any(self.spec.change_of(name) is Change.RECREATE for name in removed):
            try:
                build_spec(self.kind, keep_ignored(self.spec.declared(), self.record, removed))
            except InvalidInput:
                # Another attribute has taken its place, so it cannot be kept.
                raise self.planner.needs_replace(names) from None
            cure += f" To make it again without, add --replace '{self.planner.address}'."
        raise InvalidInput(f"{names} was removed, and has no default to go back to. {cure}")

    def _refuse_if_in_another_group(self) -> None:
        """It was made in the account's default group, and the stack has since named one."""
        group = self.planner.group
        if not group or not self.record or self.record.resource_group_id:
            return
        for name in self.kind.group_attributes - self.spec.model_fields_set - self.ignored:
            if not agrees(self.found.attributes.get(name) or group, group):
                raise self.planner.needs_replace(self.kind.group_noun)

    def _refuse_if_blocking_a_delete(self) -> None:
        resource = self.planner.resource
        in_use = references([resource.attributes.get(name) for name in self.kind.blocks_delete_of])
        if used := sorted(in_use & self.builder.to_delete):
            raise InvalidInput(
                f"It uses {used[0]}, which cannot be replaced while it is in use. Add "
                f"--replace '{resource.address}' as well, or first apply without that reference."
            )

    def _plan_destructive(self, names: list[str]) -> None:
        planner, what = self.planner, ", ".join(names)
        if self.adopting:
            raise InvalidInput(
                f"It cannot be adopted, because its {what} is not as declared and cannot be "
                "changed in place. Declare it as it is (`moorage import` prints that)."
            )
        sources = references([planner.resource.attributes.get(name) for name in names])
        if planner.unknown.issuperset(names) and sources & self.builder.to_delete:
            return plan_recreate(planner, PARENT_REPLACED)
        raise planner.needs_replace(what)

    def _add_operation(self, before: dict[str, Any], changes: set[str]) -> None:
        planner, kind, found = self.planner, self.kind, self.found
        if reason := self.builder.second_owners.get(planner.address):
            raise InvalidInput(reason)
        action, place = self._action(changes), self._place()
        context = planner.context(
            self.spec, place, action=action, changes=frozenset(changes), previous=self.previous
        )
        if not kind.grouped and (self.adopting or place.key not in context.objects):
            context.objects[place.key] = found.id
        planner.take_members(found)
        kind.check(context, found)
        planner.look_ahead(action, context, found)
        if action == "replace" and planner.protect:
            raise InvalidInput(
                f"{kind.replacement_words.deletes}, and it is protected. "
                "Set `protect: false` to allow that."
            )
        if action == "replace":
            self._check_rebuild(context)
        self.builder.sizes |= kind.sizes(context)
        resumed = "finishes what an earlier run began" if self.interrupted else ""
        planner.add_operation(
            action,
            kind.locks(context),
            self._differences(before),
            kind.losses(context),
            summary=found.unfinished or resumed,
            place=None if planner.unknown and not self._stays() else place,
            cluster_id=place.facts.get("cluster_id", "") if planner.unknown else "",
            found_id=found.id,
            never_ready=self.never_ready and action != "create",
            changes=sorted(changes),
            destroys=[found.id] if action == "replace" else [],
        )

    def _check_rebuild(self, context: StepContext[Any]) -> None:
        builder = self.builder

        def is_protected(address: str) -> bool:
            return builder.is_protected(builder.moved.get(address, address))

        keys, reach = self.kind.recreated_objects(context), builder.request.reach
        words = self.kind.replacement_words
        check_rebuild(words, builder.owners, keys, builder.stack.name, is_protected, reach)

    def _action(self, changes: set[str]) -> str:
        rolls = any(self.spec.change_of(name) is Change.ROLL for name in changes)
        if rolls or self.kind.needs_roll(self.spec, self.found, changes):
            if self.adopting:
                raise InvalidInput(self.kind.replacement_words.not_while_adopting)
            return "replace"
        if self.adopting:
            return "adopt"
        return "create" if self.never_ready else "update"

    def _stays(self) -> bool:
        """A cluster, and what is in one, cannot be renamed. So its name is not looked up again."""
        in_cluster = isinstance(self.kind, InCluster) and self.record and self.record.connection
        if not (self.previous and (in_cluster or locked_clusters(self.recorded_place.run_locks))):
            return False
        applied = self.previous.model_dump(mode="json")
        fixed = (name for name in applied if self.spec.change_of(name) is Change.RECREATE)
        # Unless an action has replaced it with one of another name, which has another key.
        return not self.found.unfinished or all(applied[n] == self.wanted[n] for n in fixed)

    def _place(self) -> Place:
        if self.adopting or self._stays():
            self.planner.claim(self.recorded_place)
            return self.recorded_place
        try:
            return self.planner.locate(self.spec)
        except ParentMissing:
            if self.planner.unknown:
                return self.recorded_place
            raise

    def _differences(self, before: dict[str, Any]) -> list[Difference]:
        applied = self.previous.model_dump(mode="json") if self.previous else {}
        drifted = {n for n in before if n in applied and not agrees(before[n], applied[n])}
        return self.planner.differences(before, self.wanted, drifted) + [
            Difference(attribute=name, before=live, after=wanted, drift=True)
            for name, (live, wanted) in self.drifted_parts.items()
        ]
