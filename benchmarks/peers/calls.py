"""The HTTP calls of one operation, and how a peer's process is timed. Shared by every peer."""

import os
import sys
import time

import httpx

POLL_SECONDS = 0.2
THREADS = 32
URL = os.environ.get("STUB_URL", "")
client = httpx.Client(trust_env=False, limits=httpx.Limits(max_keepalive_connections=64))


def create(name):
    return client.post(f"{URL}/groups/all", json={"name": name}).json()["id"]


def poll(name):
    return client.get(f"{URL}/widgets/{name}").json()["ready"]


def verify(name):
    return client.get(f"{URL}/widgets/{name}/detail").json()["id"]


def measure(run_all):
    """Warm up, then run on the harness's word. It reads the CPU time at both ends."""
    run_all([f"warm-{n}" for n in range(4)])
    print("ready", flush=True)
    names = [f"w-{n}" for n in range(int(sys.stdin.readline()))]
    began = time.monotonic()
    run_all(names)
    print("done", time.monotonic() - began, flush=True)
    sys.stdin.readline()
