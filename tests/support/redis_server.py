"""A real Redis on a private socket."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import redis

from moorage.interfaces.processes.private_redis.server import find_server
from moorage.ledger.connection import connect


def wait_for(condition, what="the condition", seconds=120):
    """The limit is generous: it only ends a test that would otherwise hang."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


class RedisServer:
    def __init__(self, *options, durable=False):
        self.folder = Path(tempfile.mkdtemp(prefix="moorage-"))
        self.url = f"unix://{self.folder}/redis.sock"
        persistence = ["--appendonly", "yes", "--appendfsync", "always"] if durable else []
        self.options = [*persistence, *options]
        self.client = connect(self.url)
        self.start()

    def start(self):
        place = ["--port", "0", "--unixsocket", self.folder / "redis.sock", "--dir", self.folder]
        command = [find_server(), *place, "--save", "", *self.options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(self._answers, "Redis")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.RedisError:
            return False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)
