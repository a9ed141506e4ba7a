"""The command line in the test's own process, on the `world`."""

import io
import json
from dataclasses import replace

import pytest

from moorage.interfaces.cli import entry
from moorage.interfaces.cli.connection import Connection
from moorage.service.runs.run_service import RunService
from moorage.service.runs.starting import Caller
from support.fleet import Finished


class Shell:
    """The command line in this process. Whenever it waits, the world's worker takes one step."""

    def __init__(self, world, folder, capsys, patch):
        self.world, self.folder, self._capsys, self._patch = world, folder, capsys, patch
        self.while_waiting = world.step

    def __call__(self, *arguments, typed=""):
        self._patch.setattr("sys.stdin", io.StringIO(typed))
        code = entry.run([str(argument) for argument in arguments])
        finished = Finished(code, *self._capsys.readouterr())
        assert "Traceback" not in finished.err, finished.err
        return finished

    def stack(self, **resources):
        path = self.folder / "stack.json"
        outputs = {"pool": "${edge.worker_pool_name}"} if "edge" in resources else {}
        path.write_text(json.dumps({"stack": "shop", "resources": resources, "outputs": outputs}))
        return path

    def log_in(self, name):
        self._patch.setenv("LOGNAME", name)


@pytest.fixture
def bare_shell(world, redis_server, tmp_path, capsys, monkeypatch):
    def open_world(connection):
        connection.service = replace(world.service, caller=Caller.local("cli"))

    shell = Shell(world, tmp_path, capsys, monkeypatch)
    for name, value in (world.env | {"MOORAGE_REDIS_URL": redis_server.url}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Connection, "open", open_world)
    monkeypatch.setattr(RunService, "wait", lambda *_: shell.while_waiting())
    shell.log_in("ada")
    return shell
