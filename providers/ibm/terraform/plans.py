"""What a plan says beyond its values: what is still to happen, and where unknowns come from.

A plan gives no expressions, only what each one names, and nothing at all about locals.
"""

import re
from collections import defaultdict
from typing import Any

from ....stacks.templates.references import leaves
from .formats import ConfiguredModule, ConfiguredResource, ShownPlan
from .instances import Instance, Inventory, Pending, ValueSource, hide

_KEY = r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]'
_MODULE = re.compile(rf"module\.([\w-]+)(?:{_KEY})?")
_REFERENCE = re.compile(rf"((?:data\.)?[\w-]+)\.([\w-]+)({_KEY})?\.?(.*)")
_DEEPEST = 20
_STILL_TO_DO = {
    ("create",): "Terraform has yet to create it. If Moorage applies first, Moorage does.",
    ("update",): "Terraform has yet to change it. If Moorage applies first, Moorage does.",
    ("create", "delete"): "Terraform is to replace it. Apply that first, then import again.",
    ("delete",): "left out: Terraform is to destroy it.",
    ("forget",): "left out: Terraform is to forget it. Import the state instead of this plan.",
}


def add_what_the_plan_knows(inventory: Inventory, plan: ShownPlan) -> None:
    by_address = {each.address: each for each in inventory.instances}
    configuration, secrets = _Configuration(plan, inventory), _sensitive_variables(plan)
    for instance in inventory.instances:
        instance.values = hide(instance.values, _containing(instance.values, secrets))
    for planned in plan.resource_changes:
        if planned.deposed or planned.mode == "data":
            continue
        named = Instance(planned.type, planned.name, {}, planned.module_address, planned.index)
        if still_to_do := _STILL_TO_DO.get(tuple(sorted(planned.change.actions))):
            inventory.note(named, still_to_do)
        if instance := by_address.get(named.address):
            instance.values = hide(instance.values, planned.change.after_sensitive)
            configuration.fill_in(instance, planned.change.after_unknown)
    inventory.region = _provider_region(plan)


class _Configuration:
    def __init__(self, plan: ShownPlan, inventory: Inventory) -> None:
        self._root = plan.configuration.root_module
        self._instances: dict[str, list[Instance]] = defaultdict(list)
        for instance in inventory.instances:
            self._instances[instance.resource].append(instance)

    def fill_in(self, instance: Instance, unknown: Any) -> None:
        configured = self._resource(instance)
        expressions = configured.expressions if configured else {}
        for name, marks in unknown.items() if isinstance(unknown, dict) else ():
            # What is wholly unknown and has no expression is for the cloud to choose.
            if name in expressions or marks is not True:
                sources = self._sources(instance, instance.module, expressions.get(name), 0)
                pending = Pending(tuple(dict.fromkeys(sources)))
                instance.values[name] = _with_pending(instance.values.get(name), marks, pending)
        for needed in configured.depends_on if configured else ():
            named = self._follow(instance, instance.module, needed, False, 0)
            instance.depends_on += [source.address for source in named]

    def _module(self, address: str) -> ConfiguredModule:
        module = self._root
        for name in _MODULE.findall(address):
            call = module.module_calls.get(name)
            module = call.module if call else ConfiguredModule()
        return module

    def _resource(self, instance: Instance) -> ConfiguredResource | None:
        wanted = ("managed", instance.type, instance.name)
        resources = self._module(instance.module).resources
        return next((r for r in resources if (r.mode, r.type, r.name) == wanted), None)

    def _sources(
        self, user: Instance, module: str, expression: Any, depth: int
    ) -> list[ValueSource]:
        named = _references(expression) if depth < _DEEPEST else []
        paired = any(each.startswith(("count.", "each.")) for each in named)
        # Terraform lists `a.b[0].id` along with `a.b[0]` and `a.b`.
        whole = [a for a in named if not any(b.startswith((f"{a}.", f"{a}[")) for b in named)]
        return [
            source for text in whole for source in self._follow(user, module, text, paired, depth)
        ]

    def _follow(
        self, user: Instance, module: str, reference: str, paired: bool, depth: int
    ) -> list[ValueSource]:
        if not (match := _REFERENCE.fullmatch(reference)):
            return []
        root, name, key, path = match.groups("")
        prefix = f"{module}." if module else ""
        if root == "var" and (calls := list(_MODULE.finditer(module))):
            parent = module[: calls[-1].start()].removesuffix(".")
            call = self._module(parent).module_calls.get(calls[-1][1])
            given = call.expressions.get(name) if call else None
            return self._sources(user, parent, given, depth + 1)
        if root == "module":
            child = f"{prefix}module.{name}{key}"
            output = self._module(child).outputs.get(re.split(r"[.\[]", path)[0])
            return self._sources(user, child, output and output.expression, depth + 1)
        found = self._instances.get(f"{prefix}{root}.{name}", [])
        if key:
            found = [each for each in found if each.address.endswith(key)]
        elif paired and len(found) > 1:
            # Instances are paired by key only if both resources have the very same keys.
            keys = {each.index for each in self._instances[user.resource]}
            if keys == {each.index for each in found}:
                found = [each for each in found if each.index == user.index]
            else:
                return [ValueSource("")]
        return [ValueSource(each.address, path) for each in found] or [ValueSource("")] * (
            root == "local"
        )


def _references(expression: Any) -> list[str]:
    if isinstance(expression, list):
        return [text for item in expression for text in _references(item)]
    if not isinstance(expression, dict) or "constant_value" in expression:
        return []
    if isinstance(named := expression.get("references"), list):
        return [text for text in named if isinstance(text, str)]
    return _references(list(expression.values()))


def _with_pending(value: Any, marks: Any, pending: Pending) -> Any:
    if marks is True:
        return pending
    if isinstance(marks, dict) and isinstance(value, dict):
        return value | {n: _with_pending(value.get(n), m, pending) for n, m in marks.items() if m}
    if isinstance(marks, list) and isinstance(value, list) and len(marks) == len(value):
        return [_with_pending(*pair, pending) for pair in zip(value, marks, strict=True)]
    return value


def _sensitive_variables(plan: ShownPlan) -> list[str]:
    """Plans of Terraform 0.14 mark the variable, and not the attributes that it reaches."""
    declared = plan.configuration.root_module.variables
    values = [
        given.value
        for name, given in plan.variables.items()
        if name in declared and declared[name].sensitive
    ]
    return [leaf for leaf in leaves(values) if isinstance(leaf, str) and len(leaf) > 3]


def _containing(value: Any, secrets: list[str]) -> Any:
    if secrets and isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {name: _containing(item, secrets) for name, item in items}
    return isinstance(value, str) and any(secret in value for secret in secrets)


def _provider_region(plan: ShownPlan) -> str | None:
    provider = plan.configuration.provider_config.get("ibm")
    expression = provider.expressions.get("region") if provider else None
    region = expression.get("constant_value") if isinstance(expression, dict) else None
    for reference in _references(expression):
        name = reference.removeprefix("var.")
        declared = plan.configuration.root_module.variables.get(name)
        if name in plan.variables and not (declared and declared.sensitive):
            region = plan.variables[name].value
    return region if isinstance(region, str) else None
