"""Listing clusters."""

from typing import Annotated

from fastapi import APIRouter, Query

from ...service.inventory.models import ClusterStatus, Selection
from .callers import Authenticated
from .problems import documented

router = APIRouter(prefix="/clusters", responses=documented(404))

Account = Annotated[str | None, Query(description="A name or an id. Default: all.")]


@router.get("")
def list_clusters(
    access: Authenticated,
    name: Annotated[str | None, Query(description="A name, an id or a pattern.")] = None,
    account: Account = None,
    region: str | None = None,
    version: Annotated[str | None, Query(description="Of the master, such as 1.35.")] = None,
    tag: Annotated[list[str] | None, Query(description="It must have them all.")] = None,
    outdated: Annotated[bool, Query(description="Only those with something to update.")] = False,
    with_tags: bool = False,
) -> list[ClusterStatus]:
    """Read from the cloud now. An account or a cluster that cannot be read has an `error`."""
    return access.clusters(
        Selection.checked(
            name=name,
            account=account,
            region=region,
            version=version,
            tags=tag or [],
            outdated=outdated,
            with_tags=with_tags,
        )
    )


@router.get("/{name}")
def read_cluster(
    access: Authenticated,
    name: str,
    account: Account = None,
    region: str | None = None,
    with_tags: bool = False,
) -> list[ClusterStatus]:
    """With its pools and workers. A list, since accounts and regions may share a name."""
    return access.clusters(
        Selection.checked(name=name, account=account, region=region, with_tags=with_tags)
    )
