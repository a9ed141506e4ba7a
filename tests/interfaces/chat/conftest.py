import json

import pytest

from support.api import pool_stack
from support.slack_standin import SlackStandIn


@pytest.fixture
def slack():
    with SlackStandIn() as slack:
        yield slack


@pytest.fixture
def sections(tmp_path):
    """A configuration that names one stack, and wants approval for replacing."""
    stack = pool_stack(size="${var.size}") | {"variables": {"size": 1}}
    (tmp_path / "shop.json").write_text(json.dumps(stack))
    return {"stacks": {"shop": "shop.json"}, "approvals": {"required_for": "replace"}}
