"""No door drops or misreads a value in silence."""

import json

import pytest
import typer

from moorage.errors import InvalidInput
from moorage.interfaces.chat.parsing import arguments, split
from moorage.interfaces.cli import entry
from moorage.sdk.registry import action_named
from moorage.service.configuration.loading import load_configuration
from moorage.service.runs.requests import action_request

RESIZE = ["run", "resize-pool", "--cluster", "shop", "--pool", "default"]


def single_options(command, words=()):
    for each in command.params:
        if each.opts[0].startswith("-") and not each.multiple:
            if each.secondary_opts:
                yield [*words, each.opts[0], each.secondary_opts[0]]
            elif not each.is_flag:
                yield [*words, each.opts[0], "1", f"{each.opts[0]}=2"]
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        yield from single_options(command.get_command(None, name), (*words, name))


def test_every_single_option_of_every_command_refuses_two_values(shell):
    lines = list(single_options(typer.main.get_command(entry._app)))
    assert ["run", "resize-pool", "--cluster", "1", "--cluster=2"] in lines
    assert ["run", "upgrade-cluster", "--drain", "--no-drain"] in lines
    for line in lines:
        done = shell(*line)
        assert done.code == 2 and "Leave one out" in done.err, line


def test_the_refusal_names_both_values_and_starts_nothing(shell):
    done = shell("--json", *RESIZE, "--cluster", "other", "--size", "3", "--yes")
    assert "--cluster takes one value, but is given 'shop' and 'other'" in done.json["error"]
    assert "moorage run resize-pool --help" in done.err
    assert shell.world.moorage.runs() == []


def test_one_value_may_be_given_twice(shell):
    assert shell(*RESIZE, "--size", "3", "--size=3", "--yes", "-y").code == 0


def test_a_later_variable_wins(shell):
    path = shell.folder / "named.json"
    path.write_text(json.dumps({"stack": "${var.x}", "variables": {"x": "a"}, "resources": {}}))
    done = shell("validate", path, "--var", "x=early", "--var", "x=late")
    assert done.code == 0 and "late" in done.out


def from_chat(text):
    name, *words = split(text)
    return action_request(name, arguments(name, action_named(name), words), "us-south")


@pytest.mark.parametrize("more", ["--cluster a --cluster b", "cluster=a --cluster=b"])
def test_chat_refuses_two_values(more):
    with pytest.raises(InvalidInput, match="given twice"):
        from_chat(f"resize-pool pool=default size=3 {more}")


@pytest.mark.parametrize("size", ["+1", '"+1"', "+1.0", "-0"])
def test_a_size_with_a_sign_is_refused_at_every_door(shell, size):
    done = shell(*RESIZE, "--size", size.strip('"'), "--yes")
    assert done.code == 2 and "to end up with" in done.err
    with pytest.raises(InvalidInput, match="to end up with"):
        from_chat(f"resize-pool shop default {size}")
    path = shell.folder / "moorage.yaml"
    path.write_text(
        "schedules:\n- {name: grow, cron: '0 8 * * *', action: resize-pool,\n"
        f"   params: {{cluster: shop, pool: default, size: {size}}}}}\n"
    )
    with pytest.raises(InvalidInput, match="to end up with"):
        load_configuration(path)
