"""The processes of one measurement, and what they cost."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import widget

from moorage.config.settings import Settings
from moorage.ledger import reading
from moorage.ledger.store import Store
from moorage.service.moorage import Moorage
from moorage.service.runs.run_service import RunService
from moorage.stacks.loader.loading import load_object
from support.redis_server import RedisServer, wait_for

HERE = Path(__file__).parent
POLL_SECONDS = 0.2
GROUP_SIZE = 100  # widgets to a list
widget.register()


class Rig(ExitStack):
    """The stub cloud, and whatever else is started beside it."""

    def __init__(self, latency=0.0):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="moorage-")))
        stub = self.spawn(sys.executable, HERE / "stub.py", latency, stdout=subprocess.PIPE)
        self.url = stub.stdout.readline().strip()

    def spawn(self, *command, env=None, **options):
        log = self.enter_context((self.folder / "log").open("a"))
        options = {"stdout": log, "stderr": log, "text": True, "cwd": self.folder} | options
        process = subprocess.Popen(list(map(str, command)), env=os.environ | (env or {}), **options)
        self.callback(_end, process)
        return process

    def calls(self):
        return httpx.get(f"{self.url}/calls", trust_env=False).json()


class Ours(Rig):
    """Moorage's production path: Celery chains, `appendfsync always`, Flower's events on."""

    def __init__(self, workers=1, latency=0.0, time_scale=POLL_SECONDS, threads=32):
        super().__init__(latency)
        try:
            self._start(workers, time_scale, threads)
        except BaseException:
            self.close()  # no `with` block has it yet
            raise

    def _start(self, workers, time_scale, threads):
        self.redis = self.enter_context(RedisServer(durable=True))
        self.env = {
            "IBMCLOUD_API_KEY": "benchmark-key",
            "IBMCLOUD_IAM_API_ENDPOINT": self.url,
            "IBMCLOUD_CS_API_ENDPOINT": self.url,
            "MOORAGE_REDIS_URL": self.redis.url,
            "MOORAGE_TIME_SCALE": str(time_scale),
            # The limiter does its work, but is not what holds the run back.
            "MOORAGE_RATE_LIMIT": "20000",
        }
        self.store = Store(self.redis.client)
        self.moorage = Moorage._around(RunService.on(self.store, Settings.from_env(self.env)))
        command = (sys.executable, HERE / "widget.py", "worker", "--threads", threads)
        self.workers = [self.spawn(*command, env=self.env) for _ in range(workers)]
        wait_for(lambda: len(reading.live_workers(self.store)) == workers)
        self.finish([self.moorage.apply(widgets("warm", 4 * workers))])

    def finish(self, runs):
        for run in runs:
            while not (summary := self.moorage.summary(run.id)).stopped:
                time.sleep(0.05)
            assert summary.state == "succeeded", self.moorage.run(run.id).error

    def timed(self, stacks):
        """From the first request, planning included, to the end of the last run."""
        before = cpu_seconds(*self.workers), cpu_seconds(self.redis.process)
        began = time.monotonic()
        self.finish([self.moorage.apply(stack) for stack in stacks])
        return {
            "seconds": time.monotonic() - began,
            "worker_cpu": cpu_seconds(*self.workers) - before[0],
            "store_cpu": cpu_seconds(self.redis.process) - before[1],
        }

    def redis_megabytes(self):
        return self.redis.client.info("memory")["used_memory"] / 1e6


def widgets(name, count):
    resources = {
        f"w{n}": {"kind": "widget", "group": f"{name}-{n // GROUP_SIZE}", "name": f"{name}-{n}"}
        for n in range(count)
    }
    return load_object({"stack": name, "resources": resources})


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(*processes):
    total = 0.0
    for process in processes:
        for member in family(process):
            with suppress(psutil.NoSuchProcess):
                total += sum(member.cpu_times()[:4])
    return total


def megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _end(process):
    if process.poll() is None:
        for member in family(process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.communicate()
