"""The stand-in's command line: `apply [-replace=ADDRESS]`, `destroy`, `plan` and `state pull`.

It reads `main.json`, which has `resources`, and perhaps `providers` by alias.
"""

import json
import os
import signal
import ssl
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from .clients import Failed, Provider
from .core import Terraform
from .state_file import StateFile

STATE = Path("terraform.tfstate")
PARALLELISM = 10


def main(verb: str, *flags: str) -> int:
    if verb == "state":
        print(STATE.read_text() if STATE.exists() else "")
        return 0
    document, stopping = json.loads(Path("main.json").read_text()), threading.Event()
    scale = float(os.environ.get("MOORAGE_TIME_SCALE") or 1)

    def sleep(seconds: float) -> None:
        if stopping.wait(seconds * scale):
            raise Failed("execution halted")

    def interrupt(*_: object) -> None:
        if stopping.is_set():
            print("Two interrupts received. Exiting immediately.", flush=True)
            os._exit(1)
        print("Interrupt received.", flush=True)
        terraform.interrupted = True
        stopping.set()

    # It speaks only plain HTTP, and need not load certificates.
    transport = httpx.HTTPTransport(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    blocks = {"": {}} | document.get("providers", {})
    providers = {name: Provider(os.environ, transport, sleep, **blocks[name]) for name in blocks}
    terraform = Terraform(document["resources"], StateFile(STATE), providers, _together)
    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    if verb == "plan" and (changes := terraform.plan()):
        print(f"To create or replace: {', '.join(changes)}")
        return 2
    if verb == "apply":
        terraform.apply([flag.removeprefix("-replace=") for flag in flags])
    elif verb == "destroy":
        terraform.destroy()
    for address, error in sorted(terraform.errors.items()):
        print(f"Error: {address}: {error}")
    if not terraform.errors:
        print(f"{verb.title()} complete. Resources in the state: {len(terraform.state)}.")
    return 1 if terraform.errors else 0


def _together(jobs: Sequence[Callable[[], None]]) -> None:
    with ThreadPoolExecutor(PARALLELISM) as threads:
        list(threads.map(lambda job: job(), jobs))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
