"""A real Alertmanager, Prometheus and PowerDNS, on loopback, from Debian's or Ubuntu's packages."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import platformdirs
import pytest
from filelock import FileLock

from support.redis_server import wait_for

PACKAGES = ("prometheus-alertmanager", "pdns-server", "pdns-backend-sqlite3")
ALERTMANAGER, TEMPLATES = "usr/bin/prometheus-alertmanager", "/usr/share/prometheus/alertmanager"
POWERDNS_KEY = "powerdns-key-for-tests"


@contextmanager
def alertmanager():
    """Gives its address. It has no peers, and no receiver that could send anything."""
    program = _root() / ALERTMANAGER
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "share").symlink_to(_root() / TEMPLATES.lstrip("/"))
        Path(folder, "config.yml").write_text("route: {receiver: none}\nreceivers: [{name: none}]")
        [port] = _free_ports(1)
        flags = (
            f"--config.file=config.yml --storage.path=data --web.listen-address=127.0.0.1:{port} "
            "--cluster.listen-address="
        )
        with _serving([program, *flags.split()], folder, port, "/api/v2/status") as url:
            yield url


@contextmanager
def prometheus(target):
    """Gives its address. It scrapes `target`, a host and port, ten times a second."""
    program = _root(("prometheus",), "debian-prometheus") / "usr/bin/prometheus"
    job = {"job_name": "app", "scrape_interval": "100ms", "static_configs": [{"targets": [target]}]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
        [port] = _free_ports(1)
        flags = f"--config.file=config.yml --web.listen-address=127.0.0.1:{port}"
        with _serving([program, *flags.split()], folder, port, "/-/ready") as url:
            yield url


@contextmanager
def powerdns():
    """Gives the address of its API. It polls nobody for security notices."""
    root = _root()
    [backend] = root.glob("usr/lib/*/pdns/libgsqlite3backend.so")
    schema = root / "usr/share/pdns-backend-sqlite3/schema/schema.sqlite3.sql"
    with tempfile.TemporaryDirectory() as folder:
        with closing(sqlite3.connect(Path(folder, "zones.db"))) as database:
            database.executescript(schema.read_text())
        port, dns_port = _free_ports(2)
        flags = (
            f"--no-config --socket-dir={folder} --module-dir={backend.parent} --launch=gsqlite3 "
            f"--gsqlite3-database={folder}/zones.db --gsqlite3-pragma-synchronous=0 "
            f"--local-address=127.0.0.1 --local-port={dns_port} --security-poll-suffix= "
            f"--api=yes --api-key={POWERDNS_KEY} --webserver-address=127.0.0.1 "
            f"--webserver-port={port} --disable-syslog"
        )
        command = [root / "usr/sbin/pdns_server", *flags.split()]
        libraries = os.pathsep.join(map(str, [backend.parents[1], *root.glob("lib/*-linux-*")]))
        with _serving(command, folder, port, "/api", LD_LIBRARY_PATH=libraries) as url:
            yield url


def _root(packages=PACKAGES, name="debian-servers"):
    """Where the packages are unpacked: once, into the user's cache, which needs no root."""
    cache = platformdirs.user_cache_path("moorage", ensure_exists=True) / name
    with FileLock(f"{cache}.lock"):
        if not cache.exists():
            if not shutil.which("apt-get"):
                pytest.skip(f"needs apt, to fetch {', '.join(packages)}")
            with tempfile.TemporaryDirectory(dir=cache.parent) as scratch:
                _unpack(Path(scratch), packages)
                Path(scratch, "root").replace(cache)
    return cache


def _unpack(scratch, packages):
    for folder in ("lists/partial", "archives/partial"):
        (scratch / folder).mkdir(parents=True)
    options = (f"Dir::State::Lists={scratch}/lists", f"Dir::Cache={scratch}", "Debug::NoLocking=1")
    apt = ["apt-get", "-qq", *(f"-o{option}" for option in options)]
    fetch = ["install", "--download-only", "--reinstall", "--no-install-recommends", "-y"]
    for command in (["update"], [*fetch, *packages]):
        done = subprocess.run([*apt, *command], capture_output=True, text=True)
        assert done.returncode == 0, f"apt-get {command[0]} failed:\n{done.stderr}"
    for package in (scratch / "archives").glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, scratch / "root"], check=True)
    # No flag says where its templates are. So this copy is relocated, as conda would do it: the
    # folder's name gives way to one of the same length, below where the server runs.
    program, fixed = scratch / "root" / ALERTMANAGER, TEMPLATES.encode()
    if program.exists():
        program.write_bytes(program.read_bytes().replace(fixed, b"share".ljust(len(fixed), b"/")))


@contextmanager
def _serving(command, folder, port, path, **env):
    url, log = f"http://127.0.0.1:{port}", Path(folder, "log")
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | env, stdout=output, stderr=output
        )

    def answers():
        assert process.poll() is None, f"{command[0]} stopped:\n{log.read_text()[-3000:]}"
        with suppress(httpx.TransportError):
            return httpx.get(url + path, trust_env=False, verify=False)

    try:
        wait_for(answers, command[0])
        yield url
    finally:
        process.kill()
        process.wait()


def _free_ports(count):
    with ExitStack() as stack:
        servers = (
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        )
        return [server.getsockname()[1] for server in servers]
