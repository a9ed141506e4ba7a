"""The tutorial and the example plug-in, as they are written, against a real Alertmanager."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import httpx
import pytest
from hatchling import build

from support.debian_servers import alertmanager
from support.fleet import Fleet
from support.plugins import lay_out

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs/plugin-tutorial.md").read_text()
FILES = dict(re.findall(r"ave this as `(\S+)`:\n\n```\w+\n(.*?)```", TUTORIAL, re.DOTALL))
NO_KEY, NO_CONFIG = {"IBMCLOUD_API_KEY": ""}, {"MOORAGE_CONFIG": ""}


@pytest.fixture
def url():
    with alertmanager() as url:
        yield url


def states(url):
    return sorted(each["status"]["state"] for each in httpx.get(f"{url}/api/v2/silences").json())


def python(folder, *arguments, **env):
    command, env = [sys.executable, *arguments], os.environ | env
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def tutorial(tmp_path, url):
    """Its files are in `tmp_path`. Gives its environment."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return {"ALERTS_URL": f"{url}/api/v2"}


def test_the_tutorial_proves_a_kind_in_under_60_lines_and_then_uses_it(tmp_path, url, tutorial):
    code, said = python(tmp_path, "prove.py", **tutorial)

    assert (code, f"It prints `{said.strip()}`" in TUTORIAL) == (0, True), said
    assert (FILES["silences.py"] + FILES["prove.py"]).count("\n") < 60

    entry_points = tomllib.loads(FILES["pyproject.toml"])["project"]["entry-points"]
    assert entry_points == {"moorage.providers": {"silences": "silences:PROVIDER"}}
    env = tutorial | NO_KEY | lay_out(tmp_path / "site", "silences", FILES["silences.py"])
    with Fleet(tmp_path, embedded=True, env=env) as fleet:
        assert fleet.run("apply", "quiet.yaml", "--yes").code == 0
    assert states(url).count("active") == 1


def test_the_tutorials_wrong_find_fails_the_proof(tmp_path, tutorial):
    wrong = re.search("have `find` match with `(.*?)`", TUTORIAL)[1]
    source = FILES["silences.py"].replace('s["comment"] == f"moorage {self.alert}"', wrong)
    (tmp_path / "silences.py").write_text(source)

    code, said = python(tmp_path, "prove.py", **tutorial)

    assert (code, "ProofFailed: In the create" in said) == (1, True), said


def test_the_example_installs_passes_its_proofs_and_runs(tmp_path, url, monkeypatch):
    example = shutil.copytree(ROOT / "examples/plugin", tmp_path / "plugin")
    site = tmp_path / "site"
    monkeypatch.chdir(example)
    with zipfile.ZipFile(tmp_path / build.build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(site)
    service = example / "moorage.yaml"
    service.write_text(service.read_text().replace("http://127.0.0.1:9093", url))
    env = {"PYTHONPATH": str(site), "MOORAGE_CONFIG": str(service)}

    with Fleet(tmp_path, embedded=True, env=env) as fleet:
        flags = ["--connection", "alerts", "--labels", "job=db", "--yes"]
        acted = fleet.run("run", "silence-alerts", *flags, env=NO_KEY)

        fleet.sim.seed_cluster("shop", size=1)
        flags = ["--cluster", "shop", "--worker", fleet.sim.inventory("worker")[0].id, "--yes"]
        hooked = fleet.run("run", "replace-worker", *flags)

        flags = ["--var", f"alertmanager={url}", "--yes"]
        applied = fleet.run("apply", example / "stack.yaml", *flags, env=NO_CONFIG | NO_KEY)

    assert (acted.code, hooked.code, applied.code) == (0, 0, 0), (acted, hooked, applied)
    silences = httpx.get(f"{url}/api/v2/silences").json()
    assert sorted(each["matchers"][0]["name"] for each in silences) == ["alertname", "job", "node"]
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "ALERTMANAGER_URL": url}
    code, said = python(example, "-m", "pytest", "-q", **alone)
    assert (code, "2 passed" in said) == (0, True), said
