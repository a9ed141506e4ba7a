import re
import runpy
from pathlib import Path

import jsonschema_rs
import pytest
import yaml

from moorage.stacks.loader.loading import load_text
from moorage.stacks.loader.schema import stack_schema

ROOT = Path(__file__).parents[2]
EXAMPLES = [yaml.safe_load_all(path.read_text()) for path in sorted(ROOT.glob("examples/*.yaml"))]
MANUAL = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/stack-files.md").read_text(), re.DOTALL)[0]


@pytest.fixture(scope="module")
def validator():
    return jsonschema_rs.validator_for(stack_schema())


def test_the_reference_pages_match_the_kinds():
    folder = ROOT / "docs/reference"
    written = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.md")}
    expected = runpy.run_path(str(folder / "generate.py"))["pages"]()
    assert written == expected, "Run: python docs/reference/generate.py"


def test_the_stack_in_the_manual_loads():
    assert "pools[db]" in load_text(MANUAL).resources


def test_the_schema_accepts_every_example(validator):
    stacks = [each for documents in EXAMPLES for each in documents if each and "stack" in each]
    for each in [yaml.safe_load(MANUAL), *stacks]:
        validator.validate(each)


@pytest.mark.parametrize(
    ("right", "wrong"), [("flavor", "flavour"), ("${var.size}", "many"), ("ibm_", "ibn_")]
)
def test_the_schema_refuses_a_mistake(validator, right, wrong):
    assert not validator.is_valid(yaml.safe_load(MANUAL.replace(right, wrong)))
