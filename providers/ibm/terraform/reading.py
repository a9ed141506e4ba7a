"""Tells which of Terraform's formats a file is, and reads its instances."""

import json
import re
from typing import Any

from pydantic import ValidationError

from ....errors import InvalidInput
from ....stacks.yaml.tree import children
from .formats import RawInstance, RawState, ShownPlan, ShownState, Values
from .instances import Instance, Inventory, hide
from .plans import add_what_the_plan_knows

MOST_BYTES = 256 * 2**20
_SHOW = "Give the output of `terraform show -json`, or a terraform.tfstate."


def read_inventory(content: bytes) -> Inventory:
    document = _parse(content)
    try:
        if "format_version" in document:
            return _shown(document)
        if "version" in document and document.keys() & {"resources", "modules", "lineage"}:
            return _raw(document)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"][:12]))
        raise InvalidInput(f"This is not as Terraform writes it, at {where}. {_SHOW}") from None
    raise InvalidInput(f"This JSON is neither a state nor a plan. {_SHOW}")


def _parse(content: bytes) -> dict[str, Any]:
    if len(content) > MOST_BYTES:
        raise InvalidInput(f"The file is larger than the limit of {MOST_BYTES // 2**20} MiB.")
    if content.startswith(b"PK"):
        raise InvalidInput("This is a saved plan. Convert it with `terraform show -json PLAN`.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        if not content.strip():
            raise InvalidInput(f"The input is empty. {_SHOW}") from None
        if b'"@level"' in content[:200]:
            raise InvalidInput(
                "This is the log of `terraform plan -json`. Save the plan with -out=PLAN, and "
                "give the output of `terraform show -json PLAN`."
            ) from None
        if re.search(rb'^\s*(resource|module|provider|variable) +"', content, re.MULTILINE):
            raise InvalidInput(f"This is HCL, or Terraform's output for people. {_SHOW}") from None
        where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InvalidInput(f"This is not valid JSON{where}. {_SHOW}") from None
    if not isinstance(document, dict):
        return {}
    if "encrypted_data" in document:
        raise InvalidInput("This state is encrypted. Give the output of `tofu show -json`.")
    return document


def _shown(document: dict[str, Any]) -> Inventory:
    version = str(document["format_version"])
    if version.partition(".")[0] not in ("0", "1"):
        raise InvalidInput(
            f"Format version {version[:10]} is newer than this Moorage reads (0.1 to 1.x). "
            "Give the output of `terraform state pull`, or upgrade Moorage."
        )
    if "planned_values" in document:
        plan = ShownPlan.model_validate(document)
        inventory = _values(plan.planned_values)
        read = {each.address for each in inventory.instances}
        earlier = _values(plan.prior_state.values).instances
        inventory.instances += [e for e in earlier if e.data and e.address not in read]
        add_what_the_plan_knows(inventory, plan)
        return inventory
    if "values" not in document:
        raise InvalidInput(
            "Terraform has no state here. Run `terraform show -json` in the folder and "
            "workspace that hold your resources."
        )
    return _values(ShownState.model_validate(document).values)


def _values(values: Values) -> Inventory:
    inventory = Inventory()
    for module, shown in values.root_module.walk():
        attributes = hide(shown.values, shown.sensitive_values)
        data = shown.mode == "data"
        instance = Instance(shown.type, shown.name, attributes, module, shown.index, data)
        _add(inventory, instance, deposed=bool(shown.deposed_key), tainted=shown.tainted)
    _note_outputs(inventory, values.outputs)
    return inventory


def _raw(document: dict[str, Any]) -> Inventory:
    if document["version"] != 4:
        older = document["version"] in (1, 2, 3)
        raise InvalidInput(
            f"This is state version {str(document['version'])[:10]}, and Moorage reads version 4. "
            + ("Run `terraform refresh` with Terraform 0.12 or 0.13 first." if older else _SHOW)
        )
    state, inventory = RawState.model_validate(document), Inventory()
    for resource in state.resources:
        for raw in resource.instances:
            where = resource.module, raw.index_key, resource.mode == "data"
            instance = Instance(resource.type, resource.name, _attributes(raw), *where)
            if raw.attributes_flat:
                why = "it is still in Terraform 0.11's form. Run `terraform refresh` first"
                inventory.note(instance, f"left out: {why}.")
            else:
                _add(inventory, instance, bool(raw.deposed), raw.status == "tainted")
    _note_outputs(inventory, state.outputs)
    return inventory


def _attributes(raw: RawInstance) -> dict[str, Any]:
    attributes = {
        # An attribute that may be of any type, such as a manifest, is stored beside its type.
        name: value["value"] if _is_typed(value) else value
        for name, value in raw.attributes.items()
    }
    for path in raw.sensitive_attributes:
        attributes = hide(attributes, _marks(attributes, [step.get("value") for step in path]))
    return attributes


def _is_typed(value: Any) -> bool:
    keys = value.keys() if isinstance(value, dict) else ()
    return keys == {"value", "type"} and isinstance(value["type"], list)


def _marks(value: Any, path: list[Any]) -> Any:
    """Where a path cannot be followed, as into a set, everything from there on is sensitive."""
    if not path:
        return True
    step = path[0].get("value") if isinstance(path[0], dict) else path[0]
    for name, item in children(value):
        if name == step:
            return {name: _marks(item, path[1:])}
    return None if isinstance(value, dict) else True


def _add(inventory: Inventory, instance: Instance, deposed: bool, tainted: bool) -> None:
    if deposed:
        inventory.note(instance, "its deposed object is left out: Terraform is to destroy it.")
        return
    if tainted:
        inventory.note(instance, "it is tainted, so Terraform's next apply replaces it.")
    inventory.instances.append(instance)


def _note_outputs(inventory: Inventory, outputs: dict[str, Any]) -> None:
    if outputs:
        inventory.remarks.append(f"Outputs are left out: {', '.join(outputs)}.")
