"""To and from Terraform: a stack from a live cluster, and `import` blocks from a stack."""

import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING

from ..config.settings import Settings
from ..errors import InvalidInput
from ..resources.registry import kind_named
from ..stacks.terraform import hcl
from .models import OwnedStack

if TYPE_CHECKING:
    from ..stacks.terraform.importing import Imported


@dataclass
class ImportBlocks:
    ids: dict[str, str] = field(default_factory=dict)  # by Terraform's address
    notes: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n\n".join(hcl.import_block(*pair) for pair in self.ids.items())


def import_blocks(stack: OwnedStack) -> ImportBlocks:
    blocks = ImportBlocks()
    for resource in stack.resources:
        ids = kind_named(resource.kind).terraform_ids(resource.outputs) if resource.outputs else {}
        if not ids:
            why = "it has never been ready. Finish its run with `moorage apply`"
            blocks.notes.append(f"{resource.resource}: left out: {why}.")
        for suffix, import_id in ids.items():
            name = hcl.identifier(f"{resource.resource} {suffix if len(ids) > 1 else ''}")
            addresses = (f"{resource.kind}.{name}{f'_{n}' if n > 1 else ''}" for n in count(1))
            blocks.ids[next(each for each in addresses if each not in blocks.ids)] = import_id
    return blocks


def import_live_cluster(
    settings: Settings, cluster: str, stack: str | None, region: str | None
) -> "Imported":
    """Needs no Redis, and its client refuses every write."""
    from ..cloud.session import Client
    from ..config.endpoints import checked_region
    from ..stacks.terraform.live import import_cluster

    if not settings.credentials:
        raise InvalidInput("There are no credentials for IBM Cloud. Set IBMCLOUD_API_KEY.")
    with closing(Client(replace(settings, read_only=True))) as client:
        cloud = client.session(checked_region(region or settings.region), time.monotonic())
        return import_cluster(cloud, cluster, stack)
