"""Every door checks an action's parameters in one place, and says what is wrong in plain words."""

import re

import pytest

from moorage.errors import InvalidInput
from moorage.sdk.registry import ACTIONS, action_named
from moorage.service.runs.requests import action_request

PYDANTIC_WORDS = re.compile(r"should|pattern|Field required|Extra inputs|Value error|unable to")


def refusal(action, params):
    try:
        action_request(action, params, "us-south")
    except InvalidInput as error:
        return str(error)
    return ""


def examples(action):
    return {name: field.examples[0] for name, field in action_named(action).model_fields.items()}


@pytest.mark.parametrize("action", ACTIONS)
def test_the_examples_are_valid_and_no_bad_value_gets_pydantics_words(action):
    good = examples(action)
    assert not refusal(action, good)
    for name in (*good, "unknown"):
        for bad in ("", "! ?", "x" * 2000, "9" * 5000, -1, 10**9, 1.5, None, True, [], {}):
            assert not PYDANTIC_WORDS.search(refusal(action, good | {name: bad}))


@pytest.mark.parametrize(
    ("action", "change", "words"),
    [
        ("rotate-certificate", {"crn": "abc"}, "crn must start with crn: and have no spaces (for"),
        ("resize-pool", {"size": "many"}, "size must be a whole number (for example, 3)."),
        ("resize-pool", {"size": -1}, "size must be at least 0 (for example, 3)."),
        ("resize-pool", {"sise": 1}, "'sise' is unknown (there are cluster, pool, size"),
    ],
)
def test_an_error_gives_the_rule_and_an_example(action, change, words):
    assert words in refusal(action, examples(action) | change)


def test_a_missing_parameter_comes_with_an_example():
    assert "pool is required (for example, default)" in refusal("resize-pool", {"cluster": "a"})
