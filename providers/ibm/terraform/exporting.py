"""Terraform's `import` blocks for the resources that a stack owns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

from ....sdk.declaring import HasTerraformIds
from ....sdk.registry import kind_named
from . import hcl


class Exportable(Protocol):
    resource: str  # its address in the stack
    kind: str
    outputs: dict[str, Any]


@dataclass
class ImportBlocks:
    ids: dict[str, str] = field(default_factory=dict)  # by Terraform's address
    notes: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n\n".join(hcl.import_block(*pair) for pair in self.ids.items())


def import_blocks(resources: Iterable[Exportable]) -> ImportBlocks:
    blocks = ImportBlocks()
    for resource in resources:
        ids = _ids(resource.kind, resource.outputs) if resource.outputs else {}
        if not ids:
            why = "it has never been ready. Finish its run with `moorage apply`"
            blocks.notes.append(f"{resource.resource}: left out: {why}.")
        for suffix, import_id in ids.items():
            name = hcl.identifier(f"{resource.resource} {suffix if len(ids) > 1 else ''}")
            addresses = (f"{resource.kind}.{name}{f'_{n}' if n > 1 else ''}" for n in count(1))
            blocks.ids[next(each for each in addresses if each not in blocks.ids)] = import_id
    return blocks


def _ids(kind_name: str, outputs: Mapping[str, Any]) -> Mapping[str, str]:
    kind = kind_named(kind_name)
    return kind.terraform_ids(outputs) if isinstance(kind, HasTerraformIds) else {"": outputs["id"]}
