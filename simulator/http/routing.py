"""APIs and their routes. They are built once, at import, and shared by every simulator."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from ..messages import ApiError, Request, Response
from ..observation import Effect, Thing

if TYPE_CHECKING:
    from ..world import World


@dataclass(frozen=True, slots=True)
class Identity:
    key: str
    account: str


NOBODY = Identity("", "")


@dataclass(slots=True)
class Call:
    """One request, as a handler sees it."""

    world: World
    request: Request
    route: Route
    params: dict[str, str]
    query: dict[str, str]
    identity: Identity = NOBODY

    def json(self) -> dict[str, Any]:
        try:
            document = json.loads(self.request.body)
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict):
            raise ApiError(400, "", "The request body is not a JSON object.")
        return document

    def effect(self, verb: str, thing: Thing) -> None:
        """Record that this call changed something. A write that changes nothing records none."""
        what = (thing.type, thing.id, thing.name, thing.parent)
        effect = Effect(self.world.now, verb, *what, self.identity.key, self.route.name)
        self.world.observed.effects.append(effect)

    def set(self, thing: Thing, attribute: str, value: object) -> None:
        """Set an attribute, with the effect `set_ATTRIBUTE` if that changes it."""
        if getattr(thing, attribute) != value:
            setattr(thing, attribute, value)
            self.effect(f"set_{attribute}", thing)


Handler = Callable[[Call], Response]


@dataclass(frozen=True, slots=True)
class Route:
    api: Api
    name: str
    method: str
    path: str
    write: bool
    handler: Handler


@dataclass(eq=False)
class Api:
    """One service: its routes, and the shape of its errors.

    `render_error(error, request_id)` must cope with an empty `error.code`: faults and the
    core know only a status. With `iam=False` the handlers check credentials themselves.
    `check` runs before every handler, and may refuse the call.
    `conditions` declares the fault kinds that its handlers ask for with `world.faults.take`.
    """

    name: str
    prefix: str
    render_error: Callable[[ApiError, str], Response]
    iam: bool = True
    conditions: tuple[str, ...] = ()
    check: Callable[[Call], None] = lambda _: None
    dry_run_parameter: str | None = None  # a write that has it stores nothing, so it is a read
    routes: list[Route] = field(default_factory=list)

    def route(
        self, method: str, path: str, name: str, *, write: bool | None = None
    ) -> Callable[[Handler], Handler]:
        """`{id}` in a path takes one segment, a last `{rest*}` takes any. Names may repeat."""
        writes = method != "GET" if write is None else write

        def register(handler: Handler) -> Handler:
            full_name = f"{self.name}.{name}"
            self.routes.append(Route(self, full_name, method, self.prefix + path, writes, handler))
            return handler

        return register


@dataclass(slots=True)
class _Node:
    children: dict[str, _Node] = field(default_factory=dict)
    routes: dict[str, tuple[Route, list[str]]] = field(default_factory=dict)


class Router:
    """A tree of path segments, in which a literal beats a placeholder."""

    def __init__(self, apis: Iterable[Api]) -> None:
        self._root = _Node()
        for api in apis:
            for route in api.routes:
                self._add(route)

    def _add(self, route: Route) -> None:
        node, names = self._root, []
        for segment in route.path.strip("/").split("/"):
            if segment.startswith("{"):
                names.append(segment.strip("{*}"))
                segment = "/rest" if segment.endswith("*}") else "/one"
            node = node.children.setdefault(segment, _Node())
        node.routes[route.method] = (route, names)

    def find(self, method: str, path: str) -> tuple[Route, dict[str, str]] | None:
        return self._walk(self._root, method, path.strip("/").split("/"), [])

    def _walk(
        self, node: _Node, method: str, segments: list[str], values: list[str]
    ) -> tuple[Route, dict[str, str]] | None:
        if not segments:
            if method not in node.routes:
                return None
            route, names = node.routes[method]
            return route, dict(zip(names, map(unquote, values), strict=True))
        head, tail = segments[0], segments[1:]
        if (child := node.children.get(head)) and (
            found := self._walk(child, method, tail, values)
        ):
            return found
        if (child := node.children.get("/one")) and (
            found := self._walk(child, method, tail, [*values, head])
        ):
            return found
        if child := node.children.get("/rest"):
            return self._walk(child, method, [], [*values, "/".join(segments)])
        return None
