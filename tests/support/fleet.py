"""Real processes: a durable Redis, Celery workers and the command line, against the simulator
over HTTP."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass

from moorage.config.settings import Settings
from moorage.ledger import reading
from moorage.ledger.store import Store
from moorage.service.moorage import Moorage
from moorage.service.runs.run_service import RunService
from moorage.simulator import Simulator
from moorage.simulator.server import Server
from support.redis_server import RedisServer, wait_for

MOORAGE = [sys.executable, "-P", "-m", "moorage"]


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Fleet(ExitStack):
    """With `embedded`, there is no shared Redis, and each command starts its own."""

    def __init__(
        self, folder, time_scale=0.002, embedded=False, env=None, redis=None, **simulator_options
    ):
        super().__init__()
        self.folder = folder
        self.sim = Simulator(time_scale=time_scale, **simulator_options)
        self.server = self.enter_context(Server(self.sim))
        self.env = self.server.environment() | {"MOORAGE_HOME": str(folder / "home")} | (env or {})
        self.logs = []
        if not embedded:
            self.redis = redis or self.enter_context(RedisServer(durable=True))
            self.env["MOORAGE_REDIS_URL"] = self.redis.url
            self.store = Store(self.redis.client)
            self.moorage = Moorage._around(RunService.on(self.store, Settings.from_env(self.env)))

    def spawn(self, *arguments, env=None, **options):
        """A command in the background. Unless told otherwise, it writes to `process.log`."""
        log = self.folder / f"{len(self.logs)}-{arguments[0]}.log"
        self.logs.append(log)
        with log.open("w") as output:
            process = subprocess.Popen(
                [*MOORAGE, *map(str, arguments)],
                env=os.environ | self.env | (env or {}),
                cwd=self.folder,
                text=True,
                **{"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output} | options,
            )
        process.log = log
        self.callback(_end, process)
        return process

    def worker(self, *arguments, env=None):
        """A worker that has announced itself."""
        process = self.spawn("worker", *arguments, env=env)

        def announced():
            assert process.poll() is None, process.log.read_text()
            return any(f"-{process.pid}-" in each.name for each in reading.live_workers(self.store))

        wait_for(announced, "the worker")
        return process

    def run(self, *arguments, env=None):
        process = self.spawn(*arguments, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = process.communicate(timeout=240)
        process.log.write_text(out + err)
        return Finished(process.returncode, out, err)

    def finish(self, run):
        """The run, once it has stopped."""
        run = self.moorage.wait(run.id, timeout=240)
        assert run.stopped, run
        return run


def _end(process):
    if process.poll() is None:
        process.kill()
    process.communicate()
