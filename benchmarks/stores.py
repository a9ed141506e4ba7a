"""Starts what the peers keep their state in. Each function gives the process and its address."""

import os
import shutil
import socket
import subprocess
import sys

from rig import free_port

from support.redis_server import wait_for


def start_postgres(rig):
    data, port = rig.folder / "postgres", free_port()
    # Postgres refuses to run as root.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    rig.folder.chmod(0o777)
    rig.spawn(_program("initdb"), "-U", "postgres", data, **user).wait()
    server = rig.spawn(_program("postgres"), "-D", data, "-p", port, "-k", data, **user)
    ready = [_program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
    wait_for(lambda: subprocess.run(ready).returncode == 0, "Postgres")
    return server, f"postgresql://postgres@127.0.0.1:{port}/dbos"


def start_temporal(rig):
    port = free_port()
    options = f"--headless --ip 127.0.0.1 --port {port} --db-filename temporal.db".split()
    no_version_check = {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    server = rig.spawn(_program("temporal"), "server", "start-dev", *options, env=no_version_check)
    wait_for(lambda: _listens(port), "Temporal")
    return server, f"127.0.0.1:{port}"


def _program(name):
    found = shutil.which(name)
    if not found:
        sys.exit(f"{name} is not on PATH. See docs/performance.md for how to install the peers.")
    return found


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
