"""The fleet, one cluster, and the schedules."""

from datetime import date

from fastapi import Request, Response

from ....service.console.access import Search
from ....service.console.fleet import Reading
from ....service.inventory.models import ClusterStatus, Selection
from ..rendering import is_poll, page
from ..routing import page_router
from ..site import site_of
from ..visitors import SignedIn, Visitor
from .runs import Text

router = page_router()

FRESH_SECONDS = 10  # opening the page reads the cloud again after this
# An open page does so seldom, as each reading spends the rate limit that runs need.
FRESH_WHILE_OPEN_SECONDS = 300
CLUSTERS_ON_A_PAGE = 200


@router.get("/fleet")
def fleet_page(
    request: Request, visitor: SignedIn, q: Text = "", account: Text = "", only: Text = ""
) -> Response:
    reading, today = _reading(request, visitor, Selection()), date.today()

    def fits(row: ClusterStatus) -> bool:
        said = " ".join([row.name, row.id, row.region, row.version, *row.stacks]).lower()
        marked = {"outdated": row.is_behind(today), "unhealthy": row.unhealthy or row.error}
        is_named = all(word in said for word in q.lower().split())
        return is_named and account in ("", row.account) and bool(marked.get(only, True))

    clusters = [row for row in reading.rows if row.id]
    fitting = [*filter(fits, clusters)]
    return page(
        request,
        "fleet",
        reading=reading,
        clusters=clusters,
        fitting=len(fitting),
        rows=visitor.access.with_runs(fitting[:CLUSTERS_ON_A_PAGE]),
        filters={"q": q, "account": account, "only": only},
        accounts=visitor.access.account_names(),
        today=today,
    )


@router.get("/fleet/{name}")
def cluster_page(
    request: Request, visitor: SignedIn, name: str, account: Text = "", region: Text = ""
) -> Response:
    access = visitor.access
    selection = Selection.checked(name=name, account=account or None, region=region or None)
    reading = _reading(request, visitor, selection)
    runs = access.search(site_of(request).catalog, Search(name=name, account=account), 10)
    rows = access.with_runs([row for row in reading.rows if row.id])
    return page(
        request, "cluster", name=name, reading=reading, rows=rows, runs=runs, today=date.today()
    )


@router.get("/schedules")
def schedules_page(request: Request, visitor: SignedIn) -> Response:
    return page(request, "schedules", schedules=visitor.access.schedules())


def _reading(request: Request, visitor: Visitor, selection: Selection) -> Reading:
    max_age = FRESH_WHILE_OPEN_SECONDS if is_poll(request) else FRESH_SECONDS
    return site_of(request).fleet.get(visitor.access, selection, max_age)
