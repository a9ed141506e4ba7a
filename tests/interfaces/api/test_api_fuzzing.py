"""Schemathesis, from the API's own OpenAPI document."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from support.api import applying, bearer, finish, pool_stack, resize

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
EXAMPLES = 12


def test_no_request_gets_a_5xx_or_an_undocumented_answer(serve, world):
    api = serve(api={"requests_per_minute": 100_000})
    stopped = [
        finish(world, api.start("jenkins", body)).id
        for body in (resize(), resize(cluster="absent"), applying(pool_stack()))
    ]
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    statuses = set()

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(data=st.data())
    def fuzz(cases, data):
        case = data.draw(cases)
        if "run_id" in (case.path_parameters or {}) and data.draw(st.booleans()):
            case.path_parameters["run_id"] = data.draw(st.sampled_from(stopped))
        # With no worker, these two would wait.
        if case.path.startswith("/v1/plans"):
            case.query = {"wait": 0}
        if case.path.endswith("/events"):
            for run_id in stopped:
                api.ask("root", f"/runs/{run_id}/cancel")
        answer = case.call(base_url=str(api.base_url), headers=bearer("root"))
        # Only workers read clusters, and there is none here.
        unserved = case.path.startswith("/v1/clusters") and "No worker is running" in answer.text
        excluded = [not_a_server_error] if unserved else []
        case.validate_response(answer, checks=[each for each in CHECKS if each not in excluded])
        statuses.add(answer.status_code)

    for found in schema.include(path_regex="^/v1").get_all_operations():
        for mode in GenerationMode:
            fuzz(found.ok().as_strategy(generation_mode=mode))

    assert {200, 202, 404, 409, 422} <= statuses
