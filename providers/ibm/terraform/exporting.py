"""To and from Terraform: a stack from a live cluster, and `import` blocks from a stack."""

import re
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING, Any

from ....config.settings import Settings
from ....errors import InvalidInput
from ....sdk.declaring import HasTerraformIds
from ....sdk.registry import APIS, kind_named
from ....service.runs.models import OwnedStack
from . import hcl

if TYPE_CHECKING:
    from .importing import Imported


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


def naming_account(imported: "Imported", account: str) -> "Imported":
    """So that the stack cannot be applied to a namesake in another account."""
    added = f'\naccount: "{account}"'
    text = re.sub(r"(?m)^stack: .*$", lambda line: line[0] + added, imported.text, count=1)
    heading = {"stack": imported.document["stack"], "account": account}
    return replace(imported, text=text, document=heading | imported.document)


def import_live_cluster(
    settings: Settings,
    cluster: str,
    stack: str | None,
    region: str | None,
    account: str | None = None,
) -> "Imported":
    """Needs no Redis, and its client refuses every write."""
    from ....config.endpoints import checked_region
    from ....service.access.accounts import settings_for
    from ....service.configuration.loading import load_configuration
    from ....transport.session import Client
    from .live import import_cluster

    settings = replace(settings, read_only=True)
    if account is not None:
        settings = settings_for(account, settings, load_configuration(settings.config_path))
    elif not settings.credentials:
        raise InvalidInput(
            "There are no credentials for IBM Cloud. Set IBMCLOUD_API_KEY, or give --account."
        )
    with closing(Client(settings, APIS)) as client:
        cloud = client.session(
            checked_region(region or settings.region), time.monotonic(), region_stated=bool(region)
        )
        return import_cluster(cloud, cluster, stack)
