"""The path of one call: route, credentials, rate limit, faults, handler, log."""

import threading
from collections import defaultdict, deque
from dataclasses import replace
from urllib.parse import parse_qsl

from ..faults import ON_READS, ON_WRITES, Fault
from ..iam import Iam
from ..messages import ApiError, Request, Response, reply, text
from ..observation import CallRecord
from ..world import World
from .routing import Call, Router
from .spoiling import spoil

GATEWAY_PAGE = "<html><head><title>{0}</title></head><body><h1>{0}</h1></body></html>"
LATEST_LANDING = 120
RATE_WINDOWS = {"iks": 10, "tags": 60}  # in seconds, by service


class Gateway:
    def __init__(self, world: World, router: Router, rate_limit: bool) -> None:
        self.held: list[tuple[CallRecord, threading.Event]] = []
        self._world = world
        self._router = router
        self._rate_limit = rate_limit
        self._recent: dict[str, deque[float]] = defaultdict(deque)
        self._answers: dict[tuple[str, str], deque[tuple[float, Response]]] = {}
        self._serial = 0

    def handle(self, request: Request) -> Response:
        world = self._world
        path, _, query = request.target.partition("?")
        found = self._router.find(request.method, path)
        if found is None:
            write = request.method != "GET"
            world.observed.record_call(
                CallRecord(world.now, request.method, "unknown", request.target, 404, write, "", "")
            )
            return text(404, "404 page not found\n")
        route, params = found
        call = Call(world, request, route, params, dict(parse_qsl(query, keep_blank_values=True)))
        if route.write and route.api.dry_run_parameter in call.query:
            route = call.route = replace(route, write=False)
        self._serial += 1
        request_id = f"00000000-0000-4000-8000-{self._serial:012x}"
        fault = None
        try:
            if route.api.iam:
                call.identity = world.service(Iam).authenticate(request)
            if self._over_limit(call):
                fault = Fault("rate_limited", seconds=RATE_WINDOWS[route.api.name])
            else:
                fault = self._fault(call, ON_WRITES if route.write else ON_READS)
            response = self._play(fault, call, request_id)
        except ApiError as error:
            response = route.api.render_error(error, request_id)
        response.headers["X-Request-Id"] = request_id
        record = CallRecord(
            world.now,
            request.method,
            route.name,
            request.target,
            0 if response.drop or response.hang else response.status,
            route.write,
            call.identity.key,
            fault.kind if fault else "",
        )
        world.observed.record_call(record)
        if latency := self._fault(call, ("latency",)):
            response.delay += world.scaled(latency.seconds_or(1))
        if self._fault(call, ("hold",)):
            response.hold = threading.Event()
            self.held.append((record, response.hold))
        return response

    def _fault(self, call: Call, kinds: frozenset[str] | tuple[str]) -> Fault | None:
        return self._world.faults.for_call(kinds, call.route, call.request)

    def _over_limit(self, call: Call) -> bool:
        service = call.route.api.name
        if not (self._rate_limit and (window := RATE_WINDOWS.get(service))):
            return False
        world, recent = self._world, self._recent[service]
        while recent and recent[0] <= world.now - world.scaled(window):
            recent.popleft()
        if len(recent) >= world.quotas[f"{service}.calls_per_{window}_s"]:
            return True
        recent.append(world.now)
        return False

    def _serve(self, call: Call, request_id: str) -> Response:
        world = self._world
        if call.route.write and (hidden := self._fault(call, ("invisible",))):
            world.hide_new_for = hidden.seconds_or(120)
        try:
            call.route.api.check(call)
            return call.route.handler(call)
        except ApiError as error:
            return call.route.api.render_error(error, request_id)
        finally:
            world.hide_new_for = 0.0

    def _play(self, fault: Fault | None, call: Call, request_id: str) -> Response:
        world = self._world
        if fault is None:
            response = self._serve(call, request_id)
            self._remember(call, response)
            return response

        def refuse(status: int, message: str) -> Response:
            return call.route.api.render_error(ApiError(status, "", message), request_id)

        def fail() -> Response:
            return refuse(fault.status or 500, "The request could not be completed. Try again.")

        kind = fault.kind
        if kind.endswith("_after_commit") or kind in ("html_504", "not_json"):
            self._serve(call, request_id)
        match kind:
            case "error":
                return fail()
            case "error_after_commit":
                usual = world.durations.get(f"{call.route.api.name}.error_answer", 0)
                return replace(fail(), delay=world.scaled(fault.seconds_or(usual)))
            case "error_lands_later":
                lag = fault.seconds_or(world.faults.random.uniform(1, LATEST_LANDING))
                world.after(lag, lambda: self._serve(call, request_id))
                return fail()
            case "hang" | "hang_after_commit":
                return Response(0, hang=True)
            case "drop" | "drop_after_commit":
                return Response(0, drop=True, delay=world.scaled(fault.seconds_or(0)))
            case "html_504":
                return text(504, GATEWAY_PAGE.format("504 Gateway Time-out"), "text/html")
            case "stray_522":
                return text(522, GATEWAY_PAGE.format("522 Connection timed out"), "text/html")
            case "not_json":
                return text(200, GATEWAY_PAGE.format("Down for maintenance"), "text/html")
            case "stray_404":
                return refuse(404, "The specified resource could not be found.")
            case "forbidden":
                return refuse(403, "You do not have the permissions that this action needs.")
            case "revoke_token":
                world.service(Iam).revoke(call.request)
                return refuse(401, "The token is no longer valid.")
            case "rate_limited":
                response = refuse(429, "Too many requests.")
                response.headers["Retry-After"] = str(round(fault.seconds_or(2)))
                return response
            case "spoiled":
                return self._spoiled(self._serve(call, request_id), fault.state)
            case _:
                return self._stale(call, fault.seconds_or(30)) or self._play(None, call, request_id)

    def _spoiled(self, response: Response, way: str | None) -> Response:
        if response.status != 200 or "json" not in response.headers.get("Content-Type", ""):
            return response
        document = spoil(response.json(), way, self._world.faults.random)
        return replace(response, body=reply(200, document).body)

    def _remember(self, call: Call, response: Response) -> None:
        """Keep the answers that a stale read may repeat, and only while a rule could use them."""
        if call.route.write:
            return
        world = self._world
        ages = [r.fault.seconds_or(30) for r in world.faults.rules if r.fault.kind == "stale_read"]
        if ages:
            answers = self._answers.setdefault(_question(call), deque())
            while answers and answers[0][0] < world.now - world.scaled(max(ages)):
                answers.popleft()
            answers.append((world.now, _copy(response)))

    def _stale(self, call: Call, seconds: float) -> Response | None:
        oldest = self._world.now - self._world.scaled(seconds)
        answers = self._answers.get(_question(call), ())
        return next((_copy(answer) for time, answer in answers if time >= oldest), None)


def _question(call: Call) -> tuple[str, str]:
    return call.identity.account, call.request.target + call.request.body.decode(errors="replace")


def _copy(response: Response) -> Response:
    return replace(response, headers=dict(response.headers))
