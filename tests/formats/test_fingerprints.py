"""A later release may add an optional field, and the same request still joins its old run."""

import pytest
from formats.internals import Request, Resource, Stack
from formats.scenarios import edge

from support.world import load


class LaterResource(Resource):
    novelty: bool = False


class LaterStack(Stack):
    resources: dict[str, LaterResource]
    novelty: list[str] = []


class LaterRequest(Request):
    stack: LaterStack | None = None
    novelty: str | None = None


@pytest.fixture
def old():
    return Request(action="apply", region="us-south", stack=load(edge()))


def test_a_new_field_at_its_default_leaves_the_fingerprint_alone(old):
    assert LaterRequest.model_validate_json(old.stored()).fingerprint() == old.fingerprint()


@pytest.mark.parametrize(
    ("part", "value"),
    [
        (lambda request: request, "set"),
        (lambda request: request.stack, ["set"]),
        (lambda request: request.stack.resources["edge"], True),
    ],
    ids=["request", "stack", "resource"],
)
def test_a_new_field_that_is_set_changes_the_fingerprint(old, part, value):
    later = LaterRequest.model_validate_json(old.stored())

    part(later).novelty = value

    assert later.fingerprint() != old.fingerprint()
