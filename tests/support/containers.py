"""A container's command and environment, run with no container engine.

Only addresses change: its mounts become folders, and its port a free one on loopback.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path

from support.conda import conda_programs
from support.fleet import MOORAGE
from support.redis_server import wait_for

ROOT = Path(__file__).parents[2]
IMAGE_ENV = {"HOME": "/var/lib/moorage", "MOORAGE_HOME": "/var/lib/moorage"}


def helm_and_compose():
    packages = ("kubernetes-helm", "docker-compose >=2.30")
    return conda_programs("deploy-tools", packages, ("helm", "docker-compose"))


class Container:
    def __init__(self, fleet, arguments, env, config_folder):
        self.home = fleet.folder / f"{arguments[0]}-home"
        self.home.mkdir()
        self._swaps = {
            "/var/lib/moorage": str(self.home),
            "/etc/moorage": str(config_folder),
            "redis://redis:6379/0": fleet.redis.url,
            "http://simulator:8080": fleet.env["IBMCLOUD_IAM_API_ENDPOINT"],
            "0.0.0.0": "127.0.0.1",
        }
        self.env = {name: self._here(value) for name, value in (IMAGE_ENV | env).items()}
        self.env["PATH"] = os.environ["PATH"]
        if "--port" in arguments:
            with socket.create_server(("127.0.0.1", 0)) as free:
                self.port = free.getsockname()[1]
            self._swaps = {arguments[arguments.index("--port") + 1]: str(self.port)} | self._swaps
            self.url = f"http://127.0.0.1:{self.port}"
        self.log = self.home.with_suffix(".log")
        with self.log.open("w") as log:
            self.process = self._start(["moorage", *arguments], stdout=log)
        fleet.callback(self.process.wait)
        fleet.callback(self.process.kill)

    def run(self, *command):
        """As `exec` would. Gives the exit code and the output."""
        process = self._start(command, stdout=subprocess.PIPE, text=True)
        output, _ = process.communicate(timeout=200)
        return process.returncode, output

    def wait_until(self, probe):
        def passes():
            assert self.process.poll() is None, self.log.read_text()
            return probe()

        wait_for(passes, f"the probe of {self.log.stem}")

    def _start(self, command, **options):
        program = {"moorage": MOORAGE, "python": [sys.executable]}[command[0]]
        return subprocess.Popen(
            [*program, *map(self._here, command[1:])],
            env=self.env,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            **options,
        )

    def _here(self, text):
        for there, here in self._swaps.items():
            text = text.replace(there, here)
        return text
