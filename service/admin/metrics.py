"""Prometheus metrics, read from the ledger at a cost that does not grow with the number of runs.

No label holds a name that a user chose, so the series are few and reveal nothing.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, product
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ...config.settings import Settings
from ...ledger import reading
from ...ledger.counters import DURATION_BUCKETS, add_counts, all_counts
from ...ledger.store import Store, explained_failures
from ...ledger.transitions.replicas import replication
from ...sdk.registry import ACTIONS, APIS, KINDS
from ...transport.calls import Answer
from ..runs.models import RunState
from .key_need import cannot_sign_in, needs_key

# These series start at 0, since `rate()` misses the count that a series begins with.
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_FAILURES = ("none", "429", "500", "502", "503", "504")


class CallCounter:
    """Counts in memory, so that a call to the cloud never waits for Redis."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._unsaved = Counter[str]()

    def count(self, answer: Answer) -> None:
        name = f"cloud_calls:{answer.call.api.name}:{answer.call.method}:{answer.status or 'none'}"
        with self._lock:
            self._unsaved[name] += 1

    def flush(self) -> None:
        with self._lock:
            counts = self._unsaved.copy()
        with explained_failures():
            add_counts(self._store, counts)
        with self._lock:
            self._unsaved -= counts


def exposition(store: Store, settings: Settings | None = None) -> bytes:
    """Without `settings`, every worker is taken to need an IBM key."""
    with explained_failures():
        return generate_latest(_Ledger(store, settings))  # pyright: ignore[reportArgumentType]


class _Ledger(Collector):
    def __init__(self, store: Store, settings: Settings | None) -> None:
        self._store, self._settings = store, settings

    def collect(self) -> Iterator[Metric]:
        yield self._runs()
        yield self._workers()
        yield GaugeMetricFamily(
            "moorage_timer_lag_seconds",
            "How long due work has waited for a worker.",
            reading.timer_lag(self._store),
        )
        yield self._replicas()
        counters = all_counts(self._store)
        yield CounterMetricFamily(
            "moorage_adoptions",
            "Writes found to have taken effect after an answer that did not say so.",
            counters.get(("adoptions",), 0),
        )
        yield _cloud_calls(counters)
        yield _durations(counters)

    def _runs(self) -> Metric:
        runs = GaugeMetricFamily("moorage_runs", "Runs in the ledger.", labels=["state"])
        for state, count in reading.runs_by_state(self._store, get_args(RunState)).items():
            runs.add_metric([state], count)
        return runs

    def _replicas(self) -> Metric:
        known = replication(self._store)
        replicas = GaugeMetricFamily("moorage_redis_replicas", "Of Redis.", labels=["state"])
        replicas.add_metric(["in_touch"], known.in_touch or 0)
        replicas.add_metric(["remembered"], known.remembered)
        return replicas

    def _workers(self) -> Metric:
        needed = cache(lambda: not self._settings or needs_key(self._settings, self._store))
        # A worker has an entry for each of its accounts, and may be in both states.
        live = reading.live_workers(self._store)
        states = {(each.name, cannot_sign_in(each.problem, needed)) for each in live}
        failing = [fails for _, fails in states]
        workers = GaugeMetricFamily("moorage_workers", "Live workers.", labels=["state"])
        workers.add_metric(["ready"], failing.count(False))
        workers.add_metric(["cannot_sign_in"], failing.count(True))
        return workers


def _cloud_calls(counters: dict[tuple[str, ...], float]) -> Metric:
    calls = CounterMetricFamily(
        "moorage_cloud_calls",
        "Calls that workers sent to the cloud, by HTTP status; none if no answer came.",
        labels=["service", "method", "code"],
    )
    zeros = dict.fromkeys(product(["cloud_calls"], APIS, _METHODS, _FAILURES), 0)
    for (name, *labels), count in {**zeros, **counters}.items():
        if name == "cloud_calls":
            calls.add_metric(labels, count)
    return calls


def _durations(counters: dict[tuple[str, ...], float]) -> Metric:
    durations = HistogramMetricFamily(
        "moorage_operation_duration_seconds",
        "From an operation's first step until it succeeded.",
        labels=["kind"],
    )
    zeros = {("operation_seconds", kind): 0 for kind in (*KINDS, *ACTIONS)}
    for (name, *labels), seconds in {**zeros, **counters}.items():
        if name == "operation_seconds":
            counts = (counters.get(("operations", *labels, str(le)), 0) for le in DURATION_BUCKETS)
            limits = map(floatToGoString, DURATION_BUCKETS)
            durations.add_metric(
                labels, list(zip(limits, accumulate(counts), strict=True)), seconds
            )
    return durations
