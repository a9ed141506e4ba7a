"""What keeps Terraform's next plan empty after an action, should Terraform own the object.

Each text is comments and HCL, so it can be pasted whole.
"""

from ....sdk.action import RUN_ID
from ..iks.reads.calls import given
from ..iks.reads.clusters import Cluster
from ..iks.reads.pools import DEFAULT_POOL, Pool
from ..terraform.hcl import assignments, comment, identifier, import_block

NEW_POOL_ID = "<the new pool's id>"


def cluster_type(cluster: Cluster) -> str:
    return "ibm_container_vpc_cluster" if cluster.vpc else "ibm_container_cluster"


def pool_type(cluster: Cluster) -> str:
    return "ibm_container_vpc_worker_pool" if cluster.vpc else "ibm_container_worker_pool"


def new_value(what: str, resource_type: str, attribute: str, value: str | int) -> str:
    return "\n".join(
        [
            comment(f"If Terraform manages {what}, set this in its {resource_type}:"),
            assignments({attribute: value}),
            comment("Or leave that attribute to Moorage:"),
            f"lifecycle {{\n  ignore_changes = [{attribute}]\n}}",
        ]
    )


def replaced_pool(
    cluster: Cluster, old: Pool, name: str, flavor: str | None, system: str | None
) -> str:
    """Terraform ignores an import to an address that it has in its state, hence the new names."""
    values = given(**{"flavor" if cluster.vpc else "machine_type": flavor}, operating_system=system)
    values |= {} if name == old.name else {"worker_pool_name": name}
    before, after = identifier(old.name), identifier(f"{name}_{flavor or system}")
    lines = [
        comment(
            f"If Terraform manages pool {old.name}, this prints the blocks for your own "
            "addresses, in a module or under for_each too:"
        ),
        f"#   terraform state pull | moorage terraform {RUN_ID} --state -",
        comment(
            f"Or, for a single {pool_type(cluster)} in the root module, rename that resource as "
            "below, and set this in it:"
        ),
        assignments(values),
        comment(
            "Then add these blocks, which need Terraform 1.7. Where a resource gives its cluster "
            "or pool by name, put that name in its import id too."
        ),
        _hand_over(pool_type(cluster), before, after, f"{cluster.id}/{NEW_POOL_ID}"),
    ]
    if not cluster.vpc:
        lines += [
            _hand_over(
                "ibm_container_worker_pool_zone_attachment",
                identifier(f"{before}_{zone.name}"),
                identifier(f"{after}_{zone.name}"),
                f"{cluster.id}/{NEW_POOL_ID}/{zone.name}",
            )
            for zone in old.zones
        ]
    if old.name == DEFAULT_POOL:
        note = f"If only the {cluster_type(cluster)} describes this pool, its plan stays empty."
        lines.append(comment(note))
    return "\n".join(lines)


def _hand_over(resource_type: str, before: str, after: str, import_id: str) -> str:
    return (
        f"removed {{\n  from = {resource_type}.{before}\n"
        "  lifecycle {\n    destroy = false\n  }\n}\n"
    ) + import_block(f"{resource_type}.{after}", import_id)
