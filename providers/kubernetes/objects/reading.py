"""Reads many objects in few calls."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from ....sdk.bodies import at
from ....transport.calls import CallFailed
from ....transport.shapes import judge
from ..api.server import ApiServer, Route
from .identity import ObjectId

# From this many objects of a kind, a list is cheaper than a read of each.
FEWEST_TO_LIST = 8
# A list is given up once it has brought this many objects for each that is wanted.
LISTED_PER_WANTED = 10
PAGE = 500

Located = tuple[ObjectId, Route]


class Reader:
    """Makes no call until one object is asked for, and then reads them all."""

    def __init__(self, api: ApiServer, objects: Callable[[], Iterable[Located]]) -> None:
        self._api, self._objects = api, objects

    def __getitem__(self, identity: ObjectId) -> Any | None:
        return self._live.get(identity)

    @cached_property
    def _live(self) -> dict[ObjectId, Any | None]:
        api, objects = self._api, list(self._objects())
        by_route: dict[Route, set[ObjectId]] = defaultdict(set)
        for identity, route in objects:
            by_route[route].add(identity)
        live: dict[ObjectId, Any | None] = {}
        for route, wanted in by_route.items():
            if len(wanted) >= FEWEST_TO_LIST:
                live |= self._listed(route, wanted)
        rest = [(identity, route) for identity, route in objects if identity not in live]
        found = api.cloud.each(api.find, [route.path(i.namespace, i.name) for i, route in rest])
        return live | {identity: body for (identity, _), body in zip(rest, found, strict=True)}

    def _listed(self, route: Route, wanted: set[ObjectId]) -> dict[ObjectId, Any | None]:
        """Those that a list tells about. The user may not be allowed one."""
        group, kind, namespace, _ = next(iter(wanted))
        shared = all(identity.namespace == namespace for identity in wanted)
        collection, most = route.collection(namespace * shared), LISTED_PER_WANTED * len(wanted)
        query, items, whole = {"limit": str(min(most, PAGE))}, [], False
        with suppress(CallFailed):
            while not whole and len(items) < most:
                page: Any = self._api.get(collection, **query) or {}
                if not isinstance(at(page, "items"), list):
                    break
                items += page["items"]
                following = at(page, "metadata", "continue")
                if following and not page["items"]:
                    break
                query, whole = query | {"continue": following}, not following
        known: dict[ObjectId, Any | None] = dict.fromkeys(wanted) if whole else {}
        one = self._api.call("GET", route.path(namespace, "any"))
        for item in items:
            names = item["metadata"]
            identity = ObjectId(group, kind, names.get("namespace") or "", names["name"])
            if identity in wanted:
                # The items of a built-in kind's list do not repeat their type.
                known[identity] = {**item, "apiVersion": route.api_version, "kind": kind}
                if (check := judge(one, known[identity])).problem or check.vague:
                    del known[identity]
        return known
