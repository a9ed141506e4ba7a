"""The client, and the view of the cloud that one attempt at an operation has."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import httpx

from ..config.settings import Settings
from ..errors import InvalidInput
from .api import Api
from .calls import Answer, Call, CallFailed, Connection, Outcome, unproven
from .sending import RATE_LIMITED, Prepared, Sender
from .single_flight import SingleFlight

__all__ = ["Client", "Cloud", "Prepared"]

CACHED_SECONDS = 600.0
MOST_PAGES = 1000
CALLS_AT_ONCE = 8

T = TypeVar("T")
R = TypeVar("R")

# Gives the connection with this name, or raises InvalidInput.
ConnectionLookup = Callable[[str], Connection]


def _no_connections(name: str) -> Connection:
    raise InvalidInput(f"Connection {name} can be used only in a run.")


class Client:
    """One per process, thread-safe: connection pools, credentials and shared reads.

    `apis` are the installed ones, among which it finds the one that names the account.
    `limiter(api)` counts a call and gives 0, or gives the seconds to wait before asking again.
    `on_answer` sees every HTTP exchange, retries included. `around_write` lets a proof of
    `sdk.testing` stand between a write and its sender.
    """

    def __init__(
        self,
        settings: Settings,
        apis: Mapping[str, Api],
        *,
        limiter: Callable[[Api], float] | None = None,
        transport: httpx.BaseTransport | None = None,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], object] = time.sleep,
        on_answer: Callable[[Answer], None] | None = None,
        around_write: Callable[[Prepared], Prepared] | None = None,
    ) -> None:
        self._around_write = around_write
        self._apis, self._clock, self._sleep = apis, clock, sleep
        self._cached_seconds = CACHED_SECONDS * settings.time_scale
        self._sender = Sender(settings, limiter, transport, clock, sleep, on_answer)
        self._concurrent = transport is None  # one that is handed in need not be thread-safe
        self._reads = SingleFlight[Answer](clock, capacity=256)
        self._facts = SingleFlight[Answer](clock, capacity=1024)

    def account_id(self) -> str:
        return self._sender.sign_in(self._account_api).account_id()

    @cached_property
    def _account_api(self) -> Api:
        # Ownership is recorded by account, so a newly installed provider must not rename it.
        found = [api for api in self._apis.values() if api.names_account]
        if len(found) != 1:
            raise InvalidInput(
                f"One installed API must name the account, but {len(found)} do: {found}. "
                "Check which providers are installed."
            )
        return found[0]

    def session(
        self,
        region: str,
        since: float,
        *,
        region_stated: bool = False,
        patient: bool = False,
        connections: ConnectionLookup = _no_connections,
    ) -> "Cloud":
        """A view whose reads all began at or after `since`, a time on the client's clock.

        A `patient` one waits for the rate limiter however long it takes, where another fails.
        """
        return Cloud(self, region, since, region_stated, patient, connections)

    def close(self) -> None:
        self._sender.transport.close()

    def _read(self, key: Hashable, call: Call, region: str, since: float, cached: bool) -> Answer:
        def fetch() -> Answer:
            answer = self._sender.read(call, region)
            if answer.status != 404 and answer.outcome is not Outcome.ACCEPTED:
                raise CallFailed(answer)
            return answer

        def recent() -> Answer:
            return self._reads.get(key, since, fetch)

        if cached:
            answer = self._facts.get(key, self._clock() - self._cached_seconds, recent, _is_fact)
            if _is_fact(answer):
                return answer
        return recent()  # another attempt's 404 may be older than `since`


class Cloud:
    """One attempt's view. A repeated read gives the same answer. Never edit a body."""

    def __init__(
        self,
        client: Client,
        region: str,
        since: float,
        region_stated: bool,
        patient: bool,
        connections: ConnectionLookup,
    ) -> None:
        self.region = region
        self.region_stated = region_stated  # someone named it; otherwise it is only a default
        # When its reads began, in the real cloud's seconds. Workers share this clock, so a step
        # may keep a moment in its memo, and measure from it later. It stands still in a plan.
        self.moment = 0.0
        # In a rollout, or a run with a window or health checks: how many of those seconds the
        # window has left. Steps then take one node at a time where they can. Otherwise None.
        self.window_left: Callable[[], float] | None = None
        self._patient = patient
        self._client = client
        self._since = since
        self._connections = connections
        self._seen: dict[tuple[Hashable, bool], Answer] = {}
        # Kept by a patient view, so that a plan's many checks wait for a dead server only once.
        self._failed: dict[Hashable, CallFailed] = {}

    @property
    def account_id(self) -> str:
        return self._client.account_id()

    def with_connections(self, connections: ConnectionLookup) -> "Cloud":
        view = copy(self)
        view._connections = connections
        return view

    def in_region(self, region: str) -> "Cloud":
        if region == self.region:
            return self
        view = copy(self)  # it shares what has been read
        view.region = region
        return view

    def connection(self, name: str, spec_type: type = object) -> Connection:
        """Raises InvalidInput if it is unknown, of another type, or not the requester's to use."""
        found = self._connections(name)
        if not isinstance(found.spec, spec_type):
            raise InvalidInput(f"Connection {name} is of the wrong type for this. Name another.")
        return found

    def address_of(self, call: Call) -> str:
        """The base URL that its credentials came with. Raises CallFailed."""
        return self._client._sender.sign_in(call.api).authorize(call, self.region).server

    def read(self, call: Call, *, cached: bool = False) -> Answer:
        """A 2xx of the right shape, or a 404; anything else raises CallFailed.

        `cached` is for a fact that never changes, and may give a 2xx that is minutes old.
        """
        if call.method != "GET":
            raise ValueError(f"{call} is a write, and reads are repeated: use prepare()")
        query, headers = frozenset(call.query.items()), frozenset(call.headers.items())
        key = (call.api, self.region, call.cluster_id, call.connection, call.path, query, headers)
        answer = self._seen.get((key, cached)) or self._seen.get((key, False))
        while answer is None:
            if key in self._failed:
                raise self._failed[key]
            try:
                answer = self._client._read(key, call, self.region, self._since, cached)
                self._seen[key, cached] = answer
            except CallFailed as failure:
                if not self._patient:
                    raise
                if failure.answer.code == RATE_LIMITED:
                    self._client._sleep(failure.answer.retry_after)
                else:
                    self._failed[key] = failure
        return answer

    def get(self, call: Call, *, cached: bool = False) -> Any | None:
        """The JSON body, or None on 404 and for a `null` that the route's shape allows."""
        answer = self.read(call, cached=cached)
        if answer.status == 404:
            return None
        if not answer.is_json:
            raise unproven(answer, "the body is not JSON")
        return answer.body

    def pages(self, call: Call, collection: str) -> list[Any] | None:
        """All of a paged list, or None if its first page is 404. Never part of one."""
        items: list[Any] = []
        asked: list[Mapping[str, str]] = []
        while True:
            page, answer = self.get(call), self.read(call)
            if answer.status == 404 and not asked:
                return None
            entries = page.get(collection) if isinstance(page, dict) else None
            if not isinstance(entries, list):
                raise unproven(answer, f"a page of {collection} is missing")
            items += entries
            if (following := call.api.next_page(answer.body)) is None:
                return items
            if not following or following in asked or len(asked) >= MOST_PAGES:
                raise unproven(answer, f"the list of {collection} has no usable next page")
            asked.append(following)
            call = replace(call, query={**call.query, **following})

    def rehearse(self, call: Call) -> Answer | None:
        """The answer, whatever it is, to a write that is marked so that its API stores nothing.

        None while Moorage is read-only, when nothing but reads may leave. Raises CallFailed.
        """
        sender = self._client._sender
        if sender.settings.read_only:
            return None
        query = frozenset(call.query.items())
        key = (call.cluster_id, call.connection, call.path, query, call.api.encode(call))
        if (key, False) not in self._seen:
            self._seen[key, False] = sender.read(call, self.region, once=True)
        return self._seen[key, False]

    def each(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """`function` of each item, for independent calls, of which several are made at once."""
        if len(items) < 2 or not self._client._concurrent:
            return [function(item) for item in items]
        with ThreadPoolExecutor(CALLS_AT_ONCE, "call") as threads:
            return list(threads.map(function, items))

    def prepare(self, call: Call) -> Prepared:
        """Do all that may wait or fail before a write. Raises CallFailed; never sends it."""
        client = self._client
        prepared = client._sender.prepare(call, self.region, client._reads.forget_current_tick)
        return client._around_write(prepared) if client._around_write else prepared


def _is_fact(answer: Answer) -> bool:
    return answer.outcome is Outcome.ACCEPTED and bool(answer.body)
