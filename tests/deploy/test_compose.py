"""docker-compose.yml, as the real Compose reads it."""

import json
import shutil
import subprocess

import httpx
import pytest

from moorage.config.settings import ALIASES, CREDENTIALS, GUARDED, Settings, load_dotenv
from support.containers import ROOT, Container, helm_and_compose

PARTS = ("worker", "api", "flower")
KEYS = [name for setting in CREDENTIALS for name in ALIASES[setting]]
OF_THE_HOST = {"MOORAGE_REDIS_URL", "MOORAGE_HOME", "MOORAGE_CONFIG"}
SETTINGS = {*Settings().to_env({}), "MOORAGE_LOG_FORMAT", "MOORAGE_LOG_LEVEL", "FLOWER_URL_PREFIX"}


@pytest.fixture
def services(tmp_path):
    project = tmp_path / "project"
    for folder in ("deploy/compose", "examples"):
        shutil.copytree(ROOT / folder, project / folder)
    shutil.copy(ROOT / "docker-compose.yml", project)

    def read(files=None, **shell):
        for name, text in (files or {}).items():
            (project / name).write_text(text)
        command = [helm_and_compose()[1], "config", "--format", "json"]
        env = shell | {"HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.replace("$$", "$"))["services"]

    return read


def as_moorage_reads(service, tmp_path):
    env = dict(service["environment"])
    load_dotenv(tmp_path / "none", env)
    return env


@pytest.mark.parametrize("where", ["shell", ".env", "worker.env"])
def test_every_setting_reaches_the_workers(services, where):
    given = dict.fromkeys(SETTINGS - {GUARDED}, "given")
    lines = "".join(f"{name}=given\n" for name in given)

    found = services(**given) if where == "shell" else services({where: lines})

    dropped = {name for name in given if found["worker"]["environment"].get(name) != "given"}
    assert dropped == (set() if where == "worker.env" else OF_THE_HOST)
    for part in ("api", "flower"):
        env = found[part]["environment"]
        assert not any(map(env.get, KEYS))
        assert ("MOORAGE_READ_ONLY" in env) == (where != "worker.env")


def test_a_service_s_own_file_wins_then_the_shell_then_the_shared_file(services):
    files = {".env": "MOORAGE_READ_ONLY=0\n", "api.env": "MOORAGE_READ_ONLY=yes\n"}

    found = services(files, MOORAGE_READ_ONLY="1")

    assert [found[part]["environment"]["MOORAGE_READ_ONLY"] for part in PARTS] == ["1", "yes", "1"]


@pytest.mark.parametrize("written", ["a:pa$word", "'a:pa$word'", '"a:pa$word"', "a:pa$word # new"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_dollar_in_a_secret_survives(services, tmp_path, written, ending):
    names = {
        ".env": "FLOWER_BASIC_AUTH",
        "worker.env": "MOORAGE_SECRET_DB",
        "api.env": "CI_TOKEN",
    }

    found = services({file: f"{name}={written}{ending}" for file, name in names.items()})

    for part, name in zip(("flower", "worker", "api"), names.values(), strict=True):
        assert as_moorage_reads(found[part], tmp_path)[name] == "a:pa$word"


def test_a_bare_name_is_a_directory_and_the_file_may_lie_deeper(services, tmp_path):
    found = services(MOORAGE_CONFIG_DIR="examples", MOORAGE_CONFIG_FILE="service/moorage.yaml")

    (mount,) = found["worker"]["volumes"]
    assert (mount["type"], mount["source"]) == ("bind", str(tmp_path / "project/examples"))
    assert found["worker"]["environment"]["MOORAGE_CONFIG"] == "/etc/moorage/service/moorage.yaml"


def test_the_rehearsal_runs_and_reads_none_of_production_s_files(services, fleet):
    production = {".env": "IC_API_KEY=real\n", "worker.env": "MOORAGE_SECRET_DB=real\n"}
    found = services(production, COMPOSE_ENV_FILES="examples/service/simulator.env")
    assert "real" not in found["worker"]["environment"].values()
    fleet.sim.seed_cluster("dev", size=1)
    running = {
        part: Container(
            fleet, found[part]["command"], found[part]["environment"], ROOT / "examples"
        )
        for part in PARTS
    }

    for part, container in running.items():
        check = found[part]["healthcheck"]["test"][1:]
        container.wait_until(lambda: container.run(*check)[0] == 0)  # noqa: B023
    resize = "moorage run resize-pool --cluster dev --pool default --size 2 --yes"
    code, output = running["worker"].run(*resize.split())

    assert (code, len(fleet.sim.inventory("worker"))) == (0, 2), output
    login = (running["flower"].home / "flower/login").read_text().strip().split(":")
    assert httpx.get(f"{running['flower'].url}/tasks", auth=tuple(login)).status_code == 200
