"""`validate` finds a mistake in an `http_resource` or its connection, and gives its line."""

import pytest

from moorage.errors import InvalidInput
from support.world import load

STACK = """\
stack: s
connections:
  alerts:
    url: http://alerts.test/api/v2
    rate_limit: 10/s
resources:
  quiet:
    kind: http_resource
    connection: alerts
    find:
      get: /silences
      pick: "[?comment=='${self.key}']"
    id: id
    create:
      post: /silences
      body: {comment: "${self.key}"}
    ready: status.state == 'active'
    outputs:
      since: startsAt
    settle: 1m
    delete:
      delete: /silence/${self.id}
outputs:
  since: ${quiet.since}
"""


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        (4, "url: alerts.test", "whole address"),
        (4, "url: http://me:hunter2@alerts.test", "under `basic`"),
        (4, "url: http://alerts.test/?a=b", "before the ?"),
        (5, "rate_limit: fast", "10/s"),
        (5, "headers: {Host: other.test}", "sets Host itself"),
        (11, "get: http://other.test/x", "no whole URL"),
        (11, "get: //other.test/x", "no whole URL"),
        (11, "get: /a/../../x", "leads elsewhere"),
        (11, "get: /a?key=${secret.KEY}", "secret"),
        (12, "pick: \"[?comment=='${self.key}'\"", "ends too soon"),
        (12, "pick: \"[?comment='${self.key}']\"", "Compare with =="),
        (12, "pick: \"[?comment=='${self.name}']\"", "only ${self.key} and ${self.id}"),
        (12, "pick: \"[?comment=='${var.absent}']\"", "does not declare"),
        (12, "pick: [a]", "put it in quotes"),
        (12, "pik: a", "Did you mean"),
        (13, "id: lenght(id)", "length"),
        (15, "post: /silences/${self.id}", "no ${self.id} before"),
        (11, "get: /silence/${self.id}", "answer is lost"),
        (17, 'ready: status.state == "active"', "single quotes"),
        (17, "ready: size > 3", "backticks"),
        (17, "ready: ok == true", "backticks"),
        (17, "ready: a and b", "&&"),
        (17, "ready: contains(a)", "takes 2 arguments"),
        (19, "since: startsAt[", "not JMESPath"),
        (19, "since: login.access_token", "credential"),
        (20, "settle: soon", "not a duration"),
        (24, "since: ${quiet.sinse}", "since"),
    ],
)
def test_a_mistake_is_reported_with_its_line(line, text, message):
    lines = STACK.splitlines()
    old = lines[line - 1]
    lines[line - 1] = old[: len(old) - len(old.lstrip())] + text

    with pytest.raises(InvalidInput) as raised:
        load("\n".join(lines))

    said = str(raised.value)
    assert message in said and "hunter2" not in said
    assert f"line {line}" in said.lower()


def test_find_is_required():
    without = STACK[: STACK.index("    find:")] + STACK[STACK.index("    id: id") :]

    with pytest.raises(InvalidInput, match="find"):
        load(without)


def test_a_credential_that_is_written_out_is_warned_of():
    assert not load(STACK).warnings
    [warning] = load(STACK.replace("{comment:", "{password: hunter2, comment:")).warnings

    assert "${secret.NAME}" in warning and "hunter2" not in warning


def test_a_key_that_is_looked_for_must_be_sent():
    with pytest.raises(InvalidInput, match=r"(?i)line 12: .*which `create` does not send"):
        load(STACK.replace('{comment: "${self.key}"}', "{comment: quiet}"))
