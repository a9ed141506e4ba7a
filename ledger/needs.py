"""What a run needs of a worker, and what each worker has: kinds and actions, with their versions.

A claim passes over the runs whose needs its worker does not meet.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

from .keys import key
from .store import Store

Versions = Mapping[str, int]  # by label, such as `kind dns_record`


def raise_to(store: Store, run_id: str, needs: Versions) -> None:
    """For a need that shows only once a worker has begun. A run's needs never fall."""
    store.call("need", run=run_id, needs=needs)


def having_any(store: Store, run_ids: Sequence[str]) -> list[str]:
    pipeline = store.redis.pipeline(transaction=False)
    for run_id in run_ids:
        pipeline.hexists(key("run", run_id), "needs")
    return list(compress(run_ids, pipeline.execute()))


def of_workers(store: Store, names: Iterable[str]) -> dict[str, Versions]:
    """A worker of the first release says nothing, and so meets no need."""
    names, pipeline = sorted(set(names)), store.redis.pipeline(transaction=False)
    for name in names:
        pipeline.hgetall(key("worker-has", name))
    return {
        name: {label: int(version) for label, version in has.items()}
        for name, has in zip(names, pipeline.execute(), strict=True)
    }


def unmet(needs: Versions, has: Versions) -> dict[str, int]:
    return {label: version for label, version in needs.items() if has.get(label, 0) < version}


def in_words(needs: Versions) -> str:
    return ", ".join(
        f"the {label}" + (f" at version {version} or later" if version > 1 else "")
        for label, version in sorted(needs.items())
    )
