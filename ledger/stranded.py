"""Since when each run has had no worker, and whether people have been told."""

from collections.abc import Collection, Iterator

from .keys import key
from .store import Store

_PAGE = 100
_TOLD = "told"
# It expires so that no backup holds it. Whoever watches a stranded run renews it.
_KEPT_SECONDS = 7 * 24 * 3600


def waiting_in(store: Store, lane: str) -> Iterator[list[str]]:
    """The runs that have anything for a worker to do, now or later, a page at a time."""
    run_ids = store.redis.zrange(key("due", lane), 0, -1)
    return (run_ids[first : first + _PAGE] for first in range(0, len(run_ids), _PAGE))


def note(store: Store, cloud: str, run_ids: Collection[str]) -> dict[str, float]:
    """These, and no others, are stranded now. Gives since when, for those not yet told of."""
    name = key("stranded", cloud)
    noted = store.redis.hgetall(name)
    if noted or run_ids:
        now, pipeline = store.now(), store.redis.pipeline()
        for run_id in noted.keys() - run_ids:
            pipeline.hdel(name, run_id)
        for run_id in set(run_ids) - noted.keys():
            pipeline.hsetnx(name, run_id, repr(now))
        noted = pipeline.expire(name, _KEPT_SECONDS).hgetall(name).execute()[-1]
    return {run_id: float(since) for run_id, since in noted.items() if since != _TOLD}


def tell(store: Store, cloud: str, run_id: str, since: float, text: str, notice: str) -> None:
    """Only the first call for one stranding has an effect."""
    store.call(
        "tell_stranded",
        cloud=cloud,
        run=run_id,
        since=repr(since),
        told=_TOLD,
        text=text,
        notice=notice,
    )
