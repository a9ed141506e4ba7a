"""`doctor` misses an IBM key only where some work needs one."""

import json

from moorage.interfaces.cli.entry import run as command
from support.hosting import POOL
from support.redis_server import wait_for

KEYLESS = "connections: {alerts: {url: 'http://127.0.0.1:9'}}\n"  # never dialled


def test_a_missing_key_is_a_problem_only_for_ibm_work(fleet, monkeypatch, capsys, tmp_path):
    fleet.env["IBMCLOUD_API_KEY"] = ""
    fleet.worker()
    (tmp_path / "pool.yaml").write_text(POOL)
    monkeypatch.chdir(tmp_path)
    for name, value in (fleet.env | {"MOORAGE_CONFIG": "doctor.yaml"}).items():
        monkeypatch.setenv(name, value)

    def verdicts(configuration):
        (tmp_path / "doctor.yaml").write_text(configuration)
        code = command(["doctor", "--json"])
        checks = json.loads(capsys.readouterr().out)["checks"]
        statuses = {each["check"]: each["status"] for each in checks}
        return code, statuses["workers"], statuses["credentials"]

    with_ibm = KEYLESS + "stacks: {pool: pool.yaml}"
    wait_for(lambda: verdicts(with_ibm) == (1, "problem", "problem"), "the worker to try its key")
    assert verdicts(KEYLESS) == (0, "ok", "ok")
    assert verdicts("tokens: []") == (0, "ok", "warning")
