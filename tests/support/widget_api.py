"""An HTTP API in memory, with the habits of real ones. It shares no code with the client."""

import json
from copy import deepcopy
from dataclasses import dataclass, field
from urllib.parse import urlencode

import httpx

URL = "http://widgets.test/v1"  # never dialled: the transport answers by itself


@dataclass
class WidgetApi(httpx.BaseTransport):
    """It chooses the ids, accepts duplicates, adds fields, writes colours in capitals, sorts tags
    and never shows a password. Calls for other hosts go to `fallback`."""

    clock: object
    fallback: object = None
    lag: float = 0  # reads show what was, this many seconds ago
    ready_after: float = 0
    paging: str = ""  # link, next, cursor, offset or number
    page_size: int = 2
    unique_names: bool = False
    new_id_on_update: bool = False
    # Each is given a request and a function that serves it, and may answer in the API's place.
    quirks: list = field(default_factory=list)

    def __post_init__(self):
        self.widgets, self.requests, self.effects = {}, [], []
        self._history, self._made = [(float("-inf"), {})], 0

    @property
    def writes(self):
        return [f"{r.method} {r.url.raw_path.decode()}" for r in self.requests if r.method != "GET"]

    def once(self, method, quirk):
        """Applies to the next call with this method."""

        def first(request, serve):
            if request.method == method:
                self.quirks.remove(first)
                return quirk(request, serve)
            return None

        self.quirks.append(first)

    def add(self, **fields):
        self._made += 1
        widget = {"id": self._made, "made": self.clock(), "revision": 0}
        self.widgets[self._made] = widget
        return self.change(self._made, **fields)

    def change(self, id, **fields):
        widget = self.widgets[id]
        widget.update(fields, revision=widget["revision"] + 1, id=id)
        if isinstance(widget.get("colour"), str):
            widget["colour"] = widget["colour"].upper()
        if "tags" in widget:
            widget["tags"] = sorted(widget["tags"])
        self._record()
        return widget

    def remove(self, id):
        del self.widgets[id]
        self._record()

    def handle_request(self, request):
        if request.url.host != "widgets.test":
            return self.fallback.handle_request(request)
        self.requests.append(request)
        answers = (quirk(request, lambda: self.serve(request)) for quirk in list(self.quirks))
        return next(filter(None, answers), None) or self.serve(request)

    def serve(self, request):
        route, _, name = request.url.path.removeprefix("/v1/").partition("/")
        body = json.loads(request.read() or "{}")
        if route != "widgets":
            return httpx.Response(404, text="no such route")
        if request.method == "GET":
            return self._read(request, name)
        if request.method == "POST":
            if self.unique_names and body["name"] in [w["name"] for w in self.widgets.values()]:
                return httpx.Response(409, json={"error": "that name is taken"})
            return self._effect(request, "create", self.add(**body), 201)
        if not (widget := self.widgets.get(int(name) if name.isdecimal() else None)):
            return httpx.Response(404, json={"error": "no such widget"})
        if request.method == "DELETE" or self.new_id_on_update:
            del self.widgets[widget["id"]]
        if request.method == "DELETE":
            self._record()
            return self._effect(request, "delete", widget, 204)
        if self.new_id_on_update:
            return self._effect(request, "update", self.add(**_without_id(widget | body)), 200)
        return self._effect(request, "update", self.change(widget["id"], **_without_id(body)), 200)

    def _effect(self, request, verb, widget, status):
        self.effects.append((verb, widget.get("name")))
        return httpx.Response(status, json=None if status == 204 else self._shown(widget))

    def _record(self):
        self._history.append((self.clock(), deepcopy(self.widgets)))

    def _shown(self, widget):
        state = "ready" if self.clock() >= widget["made"] + self.ready_after else "starting"
        return {"state": state} | {k: v for k, v in widget.items() if k != "password"}

    def _read(self, request, name):
        then = next(w for at, w in reversed(self._history) if at <= self.clock() - self.lag)
        items = [self._shown(widget) for widget in then.values()]
        if name:
            named = [each for each in items if each.get("name") == name]
            return httpx.Response(200, json=named[0]) if named else httpx.Response(404)
        if not self.paging:
            return httpx.Response(200, json={"items": items})
        query, size = dict(request.url.params), self.page_size
        start = int(query.get("skip", 0)) + size * (int(query.get("page", 1)) - 1)
        if "after" in query:
            start = sum(each["id"] <= int(query["after"].strip("+/")) for each in items)
        page, more = items[start : start + size], start + size < len(items)
        following = f"?{urlencode(query | {'skip': start + size})}" if more else None
        body, headers = {"items": page, "has_more": more}, {}
        if self.paging == "link" and more:
            headers["Link"] = (
                f'<{URL}/widgets?skip=0>; rel="first", <{URL}/widgets{following}>; rel="next"'
            )
        elif self.paging == "next":
            body["links"] = {"next": following}
        elif self.paging == "cursor":
            body["cursor"] = f"+{page[-1]['id']}/" if more else ""
        return httpx.Response(200, json=body, headers=headers)


def _without_id(fields):
    return {name: value for name, value in fields.items() if name != "id"}


def lose_the_answer(request, serve):
    serve()
    raise httpx.ReadError("connection reset")


def lose_the_request(request, serve):
    raise httpx.ReadError("connection reset")


def widget(**changes):
    """A resource for one widget. `body` is added to that of its create."""
    body = {"name": "${self.key}", **changes.pop("body", {})}
    resource = {
        "kind": "http_resource",
        "connection": "widgets",
        "find": {"get": "/widgets", "pick": "items[?name=='${self.key}']"},
        "create": {"post": "/widgets", "body": body},
        "update": {"put": "/widgets/${self.id}"},
        "ready": "state == 'ready'",
        "delete": {"delete": "/widgets/${self.id}"},
    }
    return {name: value for name, value in (resource | changes).items() if value is not None}


def stack_with(stack="shop", connection=None, variables=None, outputs=None, **resources):
    return {
        "stack": stack,
        "connections": {"widgets": {"url": URL, **(connection or {})}},
        "variables": variables or {},
        "resources": resources,
        "outputs": outputs or {},
    }
