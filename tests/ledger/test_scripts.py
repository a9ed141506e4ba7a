"""Lua finds a missing name only on the branch that uses it, so these read the scripts instead."""

import re
from pathlib import Path
from typing import get_args

import pytest

from moorage.ledger import keys, states
from moorage.ledger.store import script_source
from moorage.service.runs import models

LEDGER = Path(keys.__file__).parent
FILES = sorted(LEDGER.glob("scripts/*/*.lua"))
SCRIPTS = [file for file in FILES if file.parent.name != "shared"]
LUA = {"assert", "ipairs", "next", "pairs", "tonumber", "type", "unpack", "function"}
KEYWORDS = {"and", "or", "not", "if", "in", "return"}

each_script = pytest.mark.parametrize("script", SCRIPTS, ids=lambda file: file.stem)


def code_of(text):
    return re.sub(r"--.*", "", text)


@each_script
def test_a_script_defines_each_function_before_it_calls_it(script):
    code = re.sub(r"'[^'\n]*'", "''", code_of(script_source(script.stem)))
    defined = LUA | KEYWORDS
    for local, called in re.findall(r"local (?:function )?(\w+)|(?<![\w.:])(\w+)\(", code):
        assert local or called in defined
        defined.add(local)


@each_script
def test_a_header_names_each_argument_and_refusal(script):
    header, _, body = script.read_text().partition("\n\n")
    header = header.replace("LEASE", "run op token").replace("TARGET", "lane estate account")
    takes, replies = re.search(r"-- takes:(.*)-- replies:(.*)", header, re.DOTALL).groups()

    assert set(re.findall(r"\bargs\.(\w+)", body)) <= set(re.findall(r"\w+", takes))
    assert set(re.findall(r"refusal = '(\w+)'", body)) <= {"fenced", *re.findall(r"\w+", replies)}


def test_the_table_of_keys_has_each_key_that_a_script_uses():
    used = {name for file in FILES for name in re.findall(r"\bkey\('([\w-]+)'", file.read_text())}
    listed = " ".join(re.findall(r"^\| (.*?) \|", keys.__doc__, re.MULTILINE))

    assert len(used) > 30
    assert used <= set(re.findall(r"[\w-]+", listed))


def test_the_public_states_are_the_stored_ones():
    assert get_args(models.RunState) == tuple(states.RunState)
    assert get_args(models.OperationState) == tuple(states.OperationState)
