"""From Terraform's instances to a stack file, with a note for all that is left out."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any, Self

from ....durations import duration_seconds
from ....errors import InvalidInput
from ....sdk.registry import KINDS, kind_named
from ....sdk.secrets import SECRET_MARKER
from ....stacks.loader.loading import load_text
from ....stacks.loader.options import TIMED_ACTIONS
from ....stacks.templates.references import leaves
from ....stacks.yaml.validation import spec_errors
from ...kubernetes.secrets import masked
from .instances import Instance, Inventory, Pending, Sensitive, holds
from .linking import Linker, names_of
from .printing import stack_text
from .quirks import MANIFEST, QUIRKS, RULE
from .reading import read_inventory
from .regions import most_common, regions_of
from .shaping import shaped

# Without an attribute, a rule would allow more than it did, and an ALB would be enabled.
_ALL_OR_NOTHING = (RULE, MANIFEST, "ibm_container_alb", "ibm_container_vpc_alb")


@dataclass(frozen=True)
class Imported:
    text: str  # YAML
    document: dict[str, Any]  # the same as data
    notes: list[str]

    def in_account(self, account: str) -> Self:
        """With `account:`, so that the stack cannot be applied to a namesake in another account."""
        added = f'\naccount: "{account}"'
        text = re.sub(r"(?m)^stack: .*$", lambda line: line[0] + added, self.text, count=1)
        heading = {"stack": self.document["stack"], "account": account}
        return replace(self, text=text, document=heading | self.document)


class _LeftOut(Exception):
    """Says why a whole resource cannot be imported."""


def import_terraform(
    content: bytes, stack: str = "imported", region: str | None = None, cluster: str | None = None
) -> Imported:
    """From a state or a plan. `cluster` is where its Kubernetes manifests are."""
    try:
        inventory = read_inventory(content)
        inventory.manifest_cluster = cluster
        return stack_from(inventory, stack, region)
    except RecursionError:
        raise InvalidInput("The file nests too deeply to be Terraform's. Check it.") from None


def stack_from(inventory: Inventory, stack: str, region: str | None) -> Imported:
    instances, region = _in_one_region(inventory, _supported(inventory), region)
    for instance in instances:
        if quirk := QUIRKS.get(instance.type):
            quirk(instance, inventory)
    names = names_of(instances)
    resources = _resources(inventory, {each: _declared(inventory, each) for each in names}, names)
    if not resources:
        inventory.remarks.append("Nothing could be imported, so the stack is empty.")
    heading = {"stack": stack} | ({"region": region} if region else {})
    origins = {name: each.address for each, name in names.items() if each.remembered}
    text = stack_text(heading, resources, origins)
    try:
        load_text(text)
    except InvalidInput as error:
        raise InvalidInput(f"The imported stack would not be valid:\n{error}") from None
    return Imported(text, heading | {"resources": resources}, inventory.notes())


def _supported(inventory: Inventory) -> list[Instance]:
    if data := dict.fromkeys(each.resource for each in inventory.instances if each.data):
        inventory.remarks.append(
            f"Data sources are left out; their values stay: {', '.join(data)}."
        )
    first: dict[tuple[str, str], Instance] = {}
    for instance in inventory.instances:
        if instance.data:
            continue
        if instance.type not in KINDS:
            inventory.leave_out(instance, "Moorage has no such kind")
            continue
        twin = first.setdefault((instance.type, instance.text("id") or instance.address), instance)
        if twin is not instance:
            inventory.leave_out(instance, f"it is the same object as {twin.address}")
    return list(first.values())


def _in_one_region(
    inventory: Inventory, instances: list[Instance], region: str | None
) -> tuple[list[Instance], str | None]:
    regions = regions_of(instances)
    region = region or most_common(regions) or inventory.region
    if instances and not region:
        inventory.remarks.append("The file shows no region. Give one with --region.")
    for instance, own in regions.items():
        if own != region:
            inventory.leave_out(instance, f"it is not in {region}. Import it with --region {own}")
    return [each for each in instances if regions.get(each, region) == region], region


def _declared(inventory: Inventory, instance: Instance) -> dict[str, Any]:
    kind = kind_named(instance.type)
    lacking: list[str] = []
    attributes = shaped(kind.spec, instance.values, [*kind.outputs, "timeouts"], lacking.append)
    if lacking:
        names = ", ".join(dict.fromkeys(lacking))
        inventory.note(instance, f"attributes that Moorage does not have are left out: {names}.")
    for name, value in attributes.items():
        if isinstance(value, Pending) and value.sources and _takes_a_list(instance, name):
            attributes[name] = [Pending((source,)) for source in value.sources]
    return attributes


def _takes_a_list(instance: Instance, name: str) -> bool:
    schema = kind_named(instance.type).spec.model_json_schema()["properties"][name]
    return any(each.get("type") == "array" for each in (schema, *schema.get("anyOf", ())))


def _resources(
    inventory: Inventory, declared: dict[Instance, dict[str, Any]], names: dict[Instance, str]
) -> dict[str, Any]:
    """Starts again whenever one is left out, since others may have referred to it."""
    while True:
        linker = Linker({each: names[each] for each in declared})
        resources: dict[str, Any] = {}
        seen: dict[str, Instance] = {}
        before = len(declared)
        for instance, attributes in list(declared.items()):
            try:
                linked = _linked(inventory, linker, instance, attributes)
                twin = seen.setdefault(json.dumps([instance.type, linked]), instance)
                if twin is not instance:
                    raise _LeftOut(f"Moorage cannot tell it from {twin.address}")
            except _LeftOut as why:
                inventory.leave_out(instance, str(why))
                del declared[instance]
                continue
            options = _options(linker, instance, linked)
            resources[names[instance]] = {"kind": instance.type, **linked, **options}
        if len(declared) == before:
            return resources


def _linked(
    inventory: Inventory, linker: Linker, instance: Instance, attributes: dict[str, Any]
) -> dict[str, Any]:
    """Takes out of `attributes` what cannot be written, if the resource can do without it."""
    spec = kind_named(instance.type).spec
    linked = {name: linker.linked(instance, name, value) for name, value in attributes.items()}
    if instance.type == MANIFEST:
        _check_manifest(linked)

    def give_up(name: str, why: str) -> None:
        if instance.type in _ALL_OR_NOTHING or spec.model_fields[name].is_required():
            raise _LeftOut(f"its {name} {why}")
        del attributes[name], linked[name]
        inventory.note(instance, f"{name} is left out: it {why}.")

    for name, value in list(linked.items()):
        if holds(value, Sensitive):
            give_up(name, "is sensitive")
        elif holds(value, Pending):
            give_up(name, "is not known until Terraform applies")
    while error := next(spec_errors(spec, linked, (), show=False), None):
        path, message = error
        if not path or path[0] not in linked:
            raise _LeftOut(message.removesuffix(" Add it.").rstrip("."))
        give_up(path[0], f"has a value that Moorage does not take ({message.rstrip('.')})")
    return linked


def _check_manifest(attributes: dict[str, Any]) -> None:
    manifest = attributes.get("manifest")
    if masked(manifest) != manifest or SECRET_MARKER in leaves(manifest):
        raise _LeftOut("it holds secret values. Declare it by hand, with ${secret.NAME}")
    if "cluster" not in attributes:
        raise _LeftOut("the file does not say which cluster it is in. Name that with --cluster")


def _options(linker: Linker, instance: Instance, attributes: dict[str, Any]) -> dict[str, Any]:
    stored = instance.values.get("timeouts")
    stored = stored[0] if isinstance(stored, list) and stored else stored
    timeouts = {
        action: text
        for action in TIMED_ACTIONS
        if isinstance(stored, dict)
        and isinstance(text := stored.get(action), str)
        and duration_seconds(text)
    }
    options = {
        "depends_on": linker.depends_on(instance),
        "timeouts": timeouts,
        "ignore_changes": [name for name in attributes if name in instance.ignore_changes],
    }
    return {name: value for name, value in options.items() if value} | {
        "adopt": True,
        "protect": True,
    }
