"""The parts of Terraform's JSON that an import reads. Whatever else it holds is ignored."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field, model_validator


class _Part(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class _Named(_Part):
    mode: str = "managed"
    type: str
    name: str


class RawInstance(_Part):
    index_key: int | str | None = None
    status: str = ""
    deposed: str = ""
    attributes: dict[str, Any] = {}
    attributes_flat: dict[str, Any] = {}
    sensitive_attributes: list[list[dict[str, Any]]] = []


class RawResource(_Named):
    module: str = ""
    instances: list[RawInstance] = []


class RawState(_Part):
    """`terraform.tfstate`, version 4."""

    resources: list[RawResource] = []
    outputs: dict[str, Any] = {}


class ShownResource(_Named):
    index: int | str | None = None
    values: dict[str, Any] = {}
    sensitive_values: Any = None
    tainted: bool = False
    deposed_key: str = ""


class ShownModule(_Part):
    address: str = ""
    resources: list[ShownResource] = []
    child_modules: list["ShownModule"] = []

    def walk(self) -> Iterator[tuple[str, ShownResource]]:
        yield from ((self.address, resource) for resource in self.resources)
        for child in self.child_modules:
            yield from child.walk()


class Values(_Part):
    root_module: ShownModule = ShownModule()
    outputs: dict[str, Any] = {}


class ShownState(_Part):
    values: Values = Values()


class PlannedChange(_Part):
    actions: list[str] = []
    after_unknown: Any = None
    after_sensitive: Any = None


class ResourceChange(_Named):
    module_address: str = ""
    index: int | str | None = None
    deposed: str = ""
    change: PlannedChange = PlannedChange()


class ConfiguredResource(_Named):
    expressions: dict[str, Any] = {}
    depends_on: list[str] = []


class ConfiguredOutput(_Part):
    expression: Any = None


class Variable(_Part):
    sensitive: bool = False
    value: Any = None


class ConfiguredModule(_Part):
    resources: list[ConfiguredResource] = []
    module_calls: dict[str, "ModuleCall"] = {}
    outputs: dict[str, ConfiguredOutput] = {}
    variables: dict[str, Variable] = {}


class ModuleCall(_Part):
    expressions: dict[str, Any] = {}
    module: ConfiguredModule = Field(default_factory=ConfiguredModule)


class ConfiguredProvider(_Part):
    expressions: dict[str, dict[str, Any] | list[Any]] = {}


class PlanConfiguration(_Part):
    root_module: ConfiguredModule = ConfiguredModule()
    provider_config: dict[str, ConfiguredProvider] = {}


class ShownPlan(_Part):
    planned_values: Values = Values()
    prior_state: ShownState = ShownState()
    resource_changes: list[ResourceChange] = []
    configuration: PlanConfiguration = PlanConfiguration()
    variables: dict[str, Variable] = {}
