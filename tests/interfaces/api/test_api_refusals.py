"""Tokens, limits and bad requests. Every refusal is a problem that names the cause."""

import pytest

from moorage.errors import InvalidInput
from moorage.service.access.api_tokens import ApiTokens
from moorage.service.configuration.loading import load_configuration
from support.api import (
    ENVIRONMENT,
    applying,
    bearer,
    pool_stack,
    problem,
    resize,
    serving,
    write_configuration,
)
from support.redis_server import RedisServer
from support.world import World


def every_operation(api):
    for path, methods in api.get("/openapi.json").json()["paths"].items():
        if path.startswith("/v1"):
            yield from ((method, path) for method in methods)


def test_every_path_needs_a_known_token(api):
    operations = list(every_operation(api))

    assert ("get", "/v1/clusters") in operations
    for method, path in operations:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
            answer = api.request(method, path, headers=headers, content="not JSON")
            problem(answer, 401)
            assert answer.headers["www-authenticate"] == "Bearer"


def test_with_no_token_configured_nothing_is_open(serve):
    api = serve(tokens=[])

    for method, path in every_operation(api):
        assert "No token is configured" in problem(
            api.request(method, path, headers=bearer("root")), 401
        )
    problem(api.post("/slack/events"), 404)


def test_unset_and_shared_tokens_stop_the_start(tmp_path, monkeypatch):
    for name, value in (
        ENVIRONMENT | {"ANA_TOKEN": " ", "BEN_TOKEN": "x", "ROOT_TOKEN": "x"}
    ).items():
        monkeypatch.setenv(name, value)

    with pytest.raises(InvalidInput, match=r"ANA_TOKEN is not set.*\nBEN_TOKEN and ROOT_TOKEN"):
        ApiTokens(load_configuration(write_configuration(tmp_path)))


def test_bad_requests_name_their_cause(api, world):
    for content, status, cause in [
        ("action: apply", 400, "not JSON"),
        (b'{"action": "\xff"}', 400, "not JSON"),
        ("[" * 100_000, 400, "nested"),
        ("[]", 422, "a list"),
        ("", 422, "action is required"),
        ('{"action": "a", "action": "b"}', 422, "Duplicate key"),
        ('{"action": "\\ud800"}', 422, "Unicode"),
        ('{"action": "resize_pool"}', 422, "Did you mean 'resize-pool'"),
        ('{"action": "apply", "parms": {}}', 422, "Did you mean 'params'"),
        ('{"action": "apply"}', 422, "stack is required"),
        ('{"action": "resize-pool", "params": {"cluster": "dev"}}', 422, "size"),
    ]:
        assert cause in problem(api.ask("jenkins", "/runs", content=content), status)
    misspelled = applying(pool_stack(size_per_zon=1))
    assert "size_per_zone" in problem(api.ask("jenkins", "/runs", misspelled), 422)
    assert "255" in problem(api.ask("jenkins", "/runs", resize(), key="k" * 256), 422)
    assert "limit" in problem(api.read("jenkins", "/runs", limit=0), 422)
    assert "no run" in problem(api.read("jenkins", "/runs/r0"), 404)
    assert "/openapi.json" in problem(api.get("/v2"), 404)
    assert "GET, POST" in problem(api.delete("/v1/runs"), 405)
    assert world.moorage.runs() == []


def test_a_body_over_the_limit_is_refused_even_in_chunks(serve):
    api = serve(api={"max_body": "2KiB"})

    for content in (b" " * 3000, iter([b" " * 1000] * 3)):
        assert "2,048" in problem(api.ask("jenkins", "/runs", content=content), 413)
    assert api.ask("jenkins", "/runs", resize()).status_code == 202


def test_each_token_has_its_own_rate(serve, world):
    api = serve(api={"requests_per_minute": 3})

    *allowed, refused = (api.read("jenkins", "/runs") for _ in range(4))

    assert [answer.status_code for answer in allowed] == [200] * 3
    assert "3 requests a minute" in problem(refused, 429)
    assert api.read("ana", "/runs").status_code == 200
    world.clock.sleep(int(refused.headers["retry-after"]))
    assert api.read("jenkins", "/runs").status_code == 200


def test_the_api_says_when_redis_is_down_and_recovers(tmp_path):
    path = write_configuration(tmp_path)
    with RedisServer() as redis, serving(World(redis.client), redis, path) as api:
        redis.kill()
        for answer in (api.read("jenkins", "/runs"), api.ask("jenkins", "/runs", resize())):
            assert "Redis cannot be reached" in problem(answer, 503)
        redis.start()

        assert api.ask("jenkins", "/runs", resize()).status_code == 202
