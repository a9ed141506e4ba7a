"""Writes that are answered with 202, and carried out later."""

import httpx
import pytest

from support.http_runs import actions, applied
from support.widget_api import stack_with, widget


class Jobs:
    """Makes each write a job that takes `seconds`. With `early`, its effect shows at once."""

    def __init__(self, api, seconds, *, early=False, ending="succeeded", address="/v1/jobs/1"):
        self.api, self.seconds, self.early = api, seconds, early
        self.ending, self.address = ending, address
        self.work, self.ends, self.asked = None, 0, []
        api.quirks.append(self)

    def __call__(self, request, serve):
        now = self.api.clock()
        if request.method != "GET":
            self.work, self.ends = serve, now + self.seconds
            headers = {"Location": self.address, "Retry-After": "30"}
            return httpx.Response(202, json={"task": self.address}, headers=headers)
        if self.work and (self.early or now >= self.ends) and self.ending == "succeeded":
            self.work()
            self.work = None
        if request.url.path != "/v1/jobs/1":
            return None
        self.asked.append(now)
        status = self.ending if now >= self.ends else "running"
        body = {"status": status, "percent": 100 * (now >= self.ends), "error": "no room"}
        return httpx.Response(200, json=body, headers={"Retry-After": "30"})


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("job", [None, {"address": "task", "done": "percent == `100`"}])
def test_each_write_waits_for_its_job_even_past_the_settle_window(world, api, early, job):
    jobs = Jobs(api, 100, early=early)
    first, second = (stack_with(w=widget(body={"size": n}, job=job, settle="20s")) for n in (1, 2))

    for ask, stack in ((world.apply, first), (world.apply, second), (world.destroy, second)):
        assert actions(ask(stack))
        assert world.clock() >= jobs.ends

    assert len(api.writes) == len(api.effects) == 3
    assert min(b - a for a, b in zip(jobs.asked, jobs.asked[1:], strict=False)) >= 30


def test_a_job_that_fails_says_why_and_a_resume_sends_again(world, api):
    jobs = Jobs(api, 60, ending="FAILED")

    run = world.apply(stack_with(w=widget()))
    jobs.ending = "succeeded"

    assert run.state == "failed" and "The create job failed: no room." in run.error
    assert actions(world.resume(run)) and len(api.widgets) == 1


@pytest.mark.parametrize("address", ["http://other.test/v1/jobs/1", "/v1/forgotten"])
def test_find_decides_where_the_job_cannot_be_followed(world, api, address):
    jobs = Jobs(api, 100, address=address)

    applied(world, stack_with(w=widget()))

    assert len(api.writes) == len(api.widgets) == 1 and not jobs.asked
