"""What keeps Terraform's next plan empty after an action, should Terraform own the object.

Each text is comments and HCL, so it can be pasted whole.
"""

import json
import re
import textwrap
from collections.abc import Mapping

from ...resources.iks.clusters import Cluster
from ...resources.iks.pools import DEFAULT_POOL, Pool

NEW_POOL_ID = "<the new pool's id>"


def cluster_type(cluster: Cluster) -> str:
    return "ibm_container_vpc_cluster" if cluster.vpc else "ibm_container_cluster"


def pool_type(cluster: Cluster) -> str:
    return "ibm_container_vpc_worker_pool" if cluster.vpc else "ibm_container_worker_pool"


def new_value(what: str, resource_type: str, attribute: str, value: str | int) -> str:
    return "\n".join(
        [
            _comment(f"If Terraform manages {what}, set this in its {resource_type}:"),
            _assignments({attribute: value}),
            _comment("Or leave that attribute to Moorage:"),
            f"lifecycle {{\n  ignore_changes = [{attribute}]\n}}",
        ]
    )


def replaced_pool(cluster: Cluster, old: Pool, name: str, flavor: str) -> str:
    """Terraform ignores an import to an address that it has in its state, hence the new names."""
    values = {"flavor" if cluster.vpc else "machine_type": flavor}
    values |= {} if name == old.name else {"worker_pool_name": name}
    before, after = _identifier(old.name), _identifier(f"{name}_{flavor}")
    lines = [
        _comment(
            f"If Terraform manages pool {old.name} as an {pool_type(cluster)}, rename that "
            "resource as below (with your own addresses), and set this in it:"
        ),
        _assignments(values),
        _comment("Then add these blocks, which need Terraform 1.7:"),
        _hand_over(pool_type(cluster), before, after, f"{cluster.id}/{NEW_POOL_ID}"),
    ]
    if not cluster.vpc:
        lines += [
            _hand_over(
                "ibm_container_worker_pool_zone_attachment",
                _identifier(f"{before}_{zone.name}"),
                _identifier(f"{after}_{zone.name}"),
                f"{cluster.id}/{NEW_POOL_ID}/{zone.name}",
            )
            for zone in old.zones
        ]
    if old.name == DEFAULT_POOL:
        note = f"If only the {cluster_type(cluster)} describes this pool, its plan stays empty."
        lines.append(_comment(note))
    return "\n".join(lines)


def _hand_over(resource_type: str, before: str, after: str, import_id: str) -> str:
    return (
        f"removed {{\n  from = {resource_type}.{before}\n"
        "  lifecycle {\n    destroy = false\n  }\n}\n"
        f"import {{\n  to = {resource_type}.{after}\n  id = {_literal(import_id)}\n}}"
    )


def _assignments(values: Mapping[str, str | int]) -> str:
    width = max(map(len, values))
    return "\n".join(f"{name:<{width}} = {_literal(value)}" for name, value in values.items())


def _literal(value: str | int) -> str:
    return json.dumps(value, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")


def _identifier(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)


def _comment(text: str) -> str:
    return textwrap.fill(text, 88, initial_indent="# ", subsequent_indent="# ")
