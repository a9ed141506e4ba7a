"""Resources as Terraform holds them, whichever of its formats they came from."""

from dataclasses import dataclass, field
from typing import Any

from ....stacks.templates.references import leaves
from . import hcl


@dataclass(frozen=True)
class Sensitive:
    """A value that must not be printed. It can still become a reference, if it is an id."""

    value: Any = field(repr=False)


@dataclass(frozen=True)
class ValueSource:
    """What an expression names: an instance, and the path within it if the plan gives one."""

    address: str
    path: str = ""


@dataclass(frozen=True)
class Pending:
    """A value that the configuration sets, and that is known only after Terraform's apply."""

    sources: tuple[ValueSource, ...] = ()


@dataclass(eq=False)
class Instance:
    type: str
    name: str
    values: dict[str, Any]
    module: str = ""  # such as `module.a["x"].module.b`
    index: int | str | None = None
    data: bool = False
    # False if the values were just read from the cloud, so that none of them can be stale.
    remembered: bool = True
    depends_on: list[str] = field(default_factory=list)  # Terraform's addresses
    ignore_changes: list[str] = field(default_factory=list)

    @property
    def resource(self) -> str:
        parts = (self.module, "data" if self.data else "", self.type, self.name)
        return ".".join(filter(None, parts))

    @property
    def address(self) -> str:
        if self.index is None:
            return self.resource
        key = f'"{self.index}"' if isinstance(self.index, str) else self.index
        return f"{self.resource}[{key}]"

    @property
    def written_address(self) -> str:
        """As HCL and Terraform's commands take it, with the key escaped."""
        return self.resource + ("" if self.index is None else f"[{hcl.literal(self.index)}]")

    def text(self, name: str) -> str:
        """An attribute for comparing, never for printing. Empty unless it is known text."""
        return text_of(self.values.get(name))


@dataclass
class Inventory:
    instances: list[Instance] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # about the file as a whole
    _notes: dict[str, list[str]] = field(default_factory=dict)  # by address
    region: str | None = None  # the provider's, if the file says
    manifest_cluster: str | None = None  # where its manifests are, if the user says

    def note(self, instance: Instance, text: str) -> None:
        self._notes.setdefault(instance.address, []).append(text)

    def leave_out(self, instance: Instance, why: str) -> None:
        """Whatever else was noted about it no longer matters."""
        self._notes[instance.address] = [f"left out: {why}."]

    def notes(self) -> list[str]:
        each = [f"{address}: {text}" for address, texts in self._notes.items() for text in texts]
        return each + self.remarks

    def of_type(self, *types: str) -> list[Instance]:
        return [each for each in self.instances if each.type in types and not each.data]


def text_of(value: Any) -> str:
    value = value.value if isinstance(value, Sensitive) else value
    return value if isinstance(value, str) else ""


def blocks(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def is_empty(value: Any) -> bool:
    """Terraform writes an attribute that is not set as null, or as its type's zero."""
    if isinstance(value, dict | list):
        return all(map(is_empty, value.values() if isinstance(value, dict) else value))
    return not (value.value if isinstance(value, Sensitive) else value)


def holds(value: Any, what: type) -> bool:
    return any(isinstance(leaf, what) for leaf in leaves(value))


def hide(value: Any, marks: Any) -> Any:
    """The value with `Sensitive` around each part that `marks`, of the same shape, sets true."""
    if marks is not True and not (marks and isinstance(marks, dict | list)):
        return value
    if isinstance(value, dict):
        return {name: hide(item, _mark(marks, name)) for name, item in value.items()}
    if isinstance(value, list):
        return [hide(item, _mark(marks, index)) for index, item in enumerate(value)]
    return value if value in (None, "") or isinstance(value, Sensitive) else Sensitive(value)


def _mark(marks: Any, step: str | int) -> Any:
    if isinstance(marks, dict):
        return marks.get(step)
    if isinstance(marks, list) and isinstance(step, int):
        return marks[step] if step < len(marks) else None
    return True  # all of it, or marks of another shape than the value
