"""Chat takes the advice that it prints, and a stack's own `account` variable."""

import re

import pytest
import yaml

from moorage.errors import InvalidInput
from moorage.interfaces.chat.commands import run_command
from moorage.service.access.permissions import GrantedService
from moorage.service.configuration.loading import Configuration, load_configuration
from moorage.service.configuration.sections import Grant
from moorage.simulator import Fault
from support.api import pool_stack

OPERATOR = Grant(name="on-call", role="operator")


def test_the_advice_on_a_write_in_doubt_works_as_printed(world):
    world.sim.seed_cluster("shop", size=1, version="1.33")
    world.act("update-master", cluster="shop", version="1.34")
    world.sim.add_faults(Fault("error", route="iks.*_worker", write=True, times=1))
    run = world.act("update-workers", cluster="shop")
    access = GrantedService(world.service, Configuration(), OPERATOR, "test")
    [advice] = re.findall(r"`moorage resume[^`]*`", run_command(access, f"show {run.id}").text)[:1]

    with pytest.raises(InvalidInput, match="not-done"):
        run_command(access, advice)  # the person has to choose
    run_command(access, advice.replace("done|", ""))

    assert world.finish(run).state == "succeeded"


def test_a_stacks_own_account_variable_is_still_set(world, tmp_path):
    world.sim.seed_cluster("dev")
    stack = pool_stack(worker_pool_name="${var.account}") | {"variables": {"account": None}}
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(stack))
    (tmp_path / "moorage.yaml").write_text("stacks: {shop: shop.yaml}")
    access = GrantedService(
        world.service, load_configuration(tmp_path / "moorage.yaml"), OPERATOR, "test"
    )

    world.finish(run_command(access, "apply shop account=billing").run)

    assert "billing" in [pool.name for pool in world.sim.inventory("pool")]
