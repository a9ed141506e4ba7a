"""Asks each health check once. No data, or no answer, is never a pass."""

import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, urlencode

from ...errors import InvalidInput
from ...sdk.bodies import at
from ...stacks.conditions.model import HealthCheck
from ...transport.calls import Answer, CallFailed, Connection, Outcome
from ...transport.sending import RATE_LIMITED
from ...transport.session import Cloud
from . import promql

# Between the readings of a soak, in the real cloud's seconds.
INTERVAL_SECONDS = 60.0


class _Bad(Exception):
    pass


def connection_of(check: HealthCheck, cloud: Cloud) -> Connection:
    """Raises InvalidInput, so that a plan can refuse a check that could never be read."""
    connection = cloud.connection(check.connection)
    if not hasattr(connection.spec, "url"):
        raise InvalidInput(f"Connection {check.connection} has no `url`, as a health check needs.")
    return connection


def bad_reading(checks: Iterable[HealthCheck], cloud: Cloud) -> str:
    """The first, in words. Raises CallFailed only if Moorage's own rate limit held one back."""
    for check in dict.fromkeys(checks):
        try:
            connection = connection_of(check, cloud)
            why = (_of_path if check.get else _of_query)(check, cloud, connection)
        except CallFailed as error:
            if error.answer.code == RATE_LIMITED:
                raise
            why = str(error.answer)
        except (_Bad, InvalidInput) as error:
            why = str(error)
        if why:
            return f"Health check failed ({check}): {why.rstrip('.')}."
    return ""


def watched_seconds(since: float | None, now: float, time_scale: float) -> float:
    """How much healthy time lies between two good readings. What nobody watched does not count."""
    longest = max(3 * INTERVAL_SECONDS * time_scale, 2.0)  # the floor is for a busy host
    return 0 if since is None else min(max(now - since, 0), longest) / time_scale


def _get(cloud: Cloud, connection: Connection, path: str) -> Answer:
    """Not `cloud.read`, which asks again after an error and may share an earlier answer."""
    call = connection.call("GET", quote(path, safe="%/:=&?~+!$,;@()*'"))
    answer = cloud.prepare(call).send(lambda: True)
    if answer.status == 401 and answer.outcome is Outcome.NOT_TAKEN:  # its token was old
        answer = cloud.prepare(call).send(lambda: True)
    return answer


def _require_success(answer: Answer) -> None:
    if not 200 <= (answer.status or 0) < 300:
        what = f"it answered {answer.brief}" if answer.status else f"no answer ({answer.brief})"
        raise _Bad(f"{what}: {answer.message}" if answer.message else what)


def _of_path(check: HealthCheck, cloud: Cloud, connection: Connection) -> str:
    _require_success(answer := _get(cloud, connection, check.text_of("get")))
    if not check.holds:
        return ""
    if not answer.is_json:
        return "the answer is not JSON"
    import jmespath

    expression = jmespath.compile(check.text_of("holds"))
    try:
        value = expression.search(answer.body)
        if value not in (None, False, "", [], {}):
            return ""
        # Only what the expression is about is shown, since the rest may hold a secret.
        if expression.parsed["type"] == "comparator":
            value = type(expression)("", expression.parsed["children"][0]).search(answer.body)
    except (ValueError, TypeError):
        return "the answer does not have the shape that `holds` expects"
    return f"the reading is {json.dumps(value, ensure_ascii=False)[:200]}"


def _of_query(check: HealthCheck, cloud: Cloud, connection: Connection) -> str:
    route = "/query" if connection.spec.url.endswith("/api/v1") else "/api/v1/query"

    def ask(query: str, time: Any, *, ours: bool = True) -> Any:
        asked = urlencode({"query": query} | ({"time": time} if time else {}), quote_via=quote)
        answer = _get(cloud, connection, f"{route}?{asked}")
        if ours and answer.status == 400:
            return None
        _require_success(answer)
        if at(answer.body, "status") != "success":
            raise _Bad("the answer is not one of Prometheus. Check the connection's `url`")
        return at(answer.body, "data")

    query = check.text_of("promql")
    return promql.objection(query, ask(query, None, ours=False), ask)
