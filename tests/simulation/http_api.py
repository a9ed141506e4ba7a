"""An API for `http_resource`, with the habits and faults that one seed draws."""

from dataclasses import dataclass

import httpx

from moorage.simulator.messages import Response
from simulation.workers import ORIGIN
from support.widget_api import WidgetApi

PAGES = {
    "": None,
    "link": None,
    "next": {"next": "links.next"},
    "cursor": {"cursor": "cursor", "parameter": "after"},
    "offset": {"offset": "skip"},
    "number": {"number": "page", "more": "has_more"},
}
SPOILED = (b"", b"null", b"[]", b'{"items": null}', b'{"items": [', b"<html>Sign in</html>")
WRITE_FAULTS = ("answer lost", "request lost", "late", "500 after", "500 before", "garbled", "429")
READ_FAULTS = ("answer lost", "500 before", "spoiled", "429")


@dataclass(frozen=True)
class Habits:
    paging: str
    by_name: bool  # `find` asks for one object, and not for the list
    unique_names: bool
    new_id_on_update: bool
    as_jobs: bool  # a write is answered with 202, and carried out later
    ready_after: float
    # A read's age and a write's delay together stay within `settle`, as the promise assumes.
    settle: str | None
    stalest: float
    latest: float


def draw_habits(rng):
    settle, stalest, latest = rng.choice(((None, 25, 120), ("1m", 20, 30), ("10m", 200, 300)))
    return Habits(
        paging=rng.choice(("", "", *PAGES)),
        by_name=rng.random() < 0.2,
        unique_names=rng.random() < 0.3,
        new_id_on_update=rng.random() < 0.3,
        as_jobs=rng.random() < 0.2,
        ready_after=rng.choice((0, 0, 3, 40)),
        settle=settle,
        stalest=rng.choice((0, 0.1, 1)) * stalest,
        latest=latest,
    )


class FaultyApi:
    """Takes the simulator's place at the end of the workers' network."""

    def __init__(self, simulation, habits):
        self.simulation, self.habits, self.rng = simulation, habits, simulation.rng
        self.api = WidgetApi(
            simulation.scheduler.now,
            ready_after=habits.ready_after,
            paging=habits.paging,
            page_size=3,
            unique_names=habits.unique_names,
            new_id_on_update=habits.new_id_on_update,
        )
        self._jobs = []
        self._faults = {
            False: (self.rng.sample(READ_FAULTS, 2), self.rng.choice((0, 0.02, 0.2))),
            True: (self.rng.sample(WRITE_FAULTS, 3), self.rng.choice((0, 0.3, 0.7))),
        }

    def clear_faults(self):
        self._faults = dict.fromkeys((False, True), ((), 0))

    def repair_workers(self):
        pass  # it has none

    def handle(self, sent):
        request = httpx.Request(
            sent.method,
            f"http://widgets.test{sent.target}",
            headers=sent.headers,
            content=sent.body,
        )
        faults, chance = self._faults[sent.method != "GET"]
        fault = self.rng.choice(faults) if self.rng.random() < chance else None
        if fault:
            self.simulation.note(f"API faults: {fault}")
        if fault == "late":
            self._later(lambda: self._write(request))
        elif fault not in ("request lost", "500 before", "429"):
            answer = self._serve(request)
        match fault:
            case None:
                return Response(answer.status_code, dict(answer.headers), answer.read())
            case "429":
                return Response(429, {"Retry-After": "3"}, b"")
            case "500 before" | "500 after":
                return Response(500, {}, b"")
            case "spoiled":
                return Response(200, {}, self.rng.choice(SPOILED))
            case "garbled" if answer.is_success:
                return Response(200, {}, b"OK")
        return Response(0, {}, b"", drop=True)

    def _serve(self, request):
        if request.url.path.startswith("/v1/jobs/"):
            return httpx.Response(200, json=self._jobs[int(request.url.path.rpartition("/")[2])])
        if request.method == "GET":
            self.api.lag = self.habits.stalest * self.rng.random()
            return self.api.serve(request)
        if not self.habits.as_jobs:
            return self._write(request)

        def work():
            job["status"] = "succeeded" if self._write(request).is_success else "failed"

        self._jobs.append(job := {"status": "running"})
        self._later(work)
        return httpx.Response(202, headers={"Location": f"/v1/jobs/{len(self._jobs) - 1}"})

    def _later(self, work):
        self.simulation.scheduler.spawn(work, after=self.habits.latest * self.rng.random())

    def _write(self, request):
        answer = self.api.serve(request)
        if answer.is_success:
            self.simulation.checks.effect(request.headers[ORIGIN], *self.api.effects[-1])
        return answer
