"""One worker on a private Redis, in virtual time. It stands in for Celery and the waking loop."""

import json
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import redis

from ...config.settings import Settings
from ...errors import Unavailable
from ...interfaces.processes.private_redis.server import find_server
from ...ledger import reading
from ...ledger.connection import connect
from ...ledger.leases import Due, Leases
from ...ledger.states import PauseReason
from ...ledger.store import Store
from ...service.moorage import Moorage
from ...service.runs.models import Run
from ...service.runs.run_service import RunService
from ...stacks.loader.connections import read_connections
from ...stacks.yaml.documents import from_object
from ...stacks.yaml.problems import Problems
from ...transport.calls import Answer, Outcome
from ...transport.sending import Prepared
from ...transport.session import Client
from ...workflows.engine import Engine, chain_from
from ...workflows.executor.writes import NOT_SHOWN
from ...workflows.model.connections import Connections
from .. import registry
from .trouble import Death, ProofFailed, Trouble

_FIND = "`find`, or the step's `look`,"
_LONGEST_RUN_SECONDS = 3 * 24 * 3600


@contextmanager
def private_redis() -> Iterator[redis.Redis]:
    with tempfile.TemporaryDirectory(prefix="moorage-") as folder:
        socket = Path(folder, "redis.sock")
        options = ["--port", "0", "--unixsocket", socket, "--dir", folder, "--save", ""]
        with subprocess.Popen([find_server(), *options], stdout=subprocess.DEVNULL) as server:
            try:
                with connect(f"unix://{socket}") as client:
                    while not _answers(client):
                        if server.poll() is not None:
                            raise Unavailable(f"{server.args} ended at once. Try it by hand.")
                        time.sleep(0.01)
                    yield client
            finally:
                server.kill()


def _answers(client: redis.Redis) -> bool:
    with suppress(redis.RedisError):
        return bool(client.ping())
    return False


def _read(connections: Mapping[str, Any]) -> Connections:
    """As those of a service's file in the working directory."""
    problems = Problems("connections")
    found = read_connections(from_object(connections, problems), Path(), problems)
    problems.raise_if_any()
    return Connections(found)


class Rig:
    def __init__(
        self,
        client: redis.Redis,
        connections: Mapping[str, Any],
        env: Mapping[str, str],
        transport: httpx.BaseTransport | None,
        wait: Callable[[float], object],
    ) -> None:
        self.trouble = Trouble()
        self.may_resend = False  # a write that arrived, if something counts what that does
        self._now, self._wait = time.time(), wait
        self._store = Store(client, self._clock)
        self._settings, self._transport = Settings.from_env(env), transport
        self._leases = Leases(self._store, "proof", random.Random(0))
        self._connections = _read(connections)
        self._start_worker()

    def close(self) -> None:
        if not self._transport:  # which is its owner's to close
            self._client.close()

    def finish(self, run: Run) -> Run:
        """Work until it stops. A person's verdict is given only for a write that never went out."""
        end, seen = self._now + _LONGEST_RUN_SECONDS, 0
        while True:
            if (summary := self.moorage.summary(run.id)).stopped:
                if summary.pause_reason != PauseReason.DOUBT or not self.trouble.withheld:
                    return self.moorage.run(run.id)
                doubted = [op for op in self.moorage.run(run.id).operations if op.state == "paused"]
                self.moorage.resume(run.id, assume="not-done", operation=doubted[0].resource)
            if self._now > end:
                raise ProofFailed(f"the run never ends: {summary.detail}")
            self._work()
            for event in reading.events(self._store, run.id, seen):
                seen = event["id"]
                if event["type"] == "write.absent" and not self.may_resend:
                    self._require_truly_absent(f"{run.id}/{event['operation']}")

    def _clock(self) -> float:
        return self._now

    def _sleep(self, seconds: float) -> None:
        # No time would make a write show that never went out.
        if not self.trouble.withheld:
            self._wait(seconds)
        self._now += seconds

    def _start_worker(self) -> None:
        """A new process keeps nothing: not a credential, a shared read or a kind's own fields."""
        registry.forget_instances()
        wiring = {"transport": self._transport, "clock": self._clock, "sleep": self._sleep}
        self._client = Client(self._settings, registry.APIS, around_write=self._troubled, **wiring)
        self._engine = Engine(
            self._leases, self._client, clock=self._clock, connections=self._connections
        )
        self.moorage = Moorage._around(RunService.on(self._store, self._settings, self._client))

    def _work(self) -> None:
        claim = self._leases.claim(reading.busy_lanes(self._store), 1)
        if not claim.due:
            self._sleep((claim.seconds_to_next or 1) + 0.001)
        for self._due in claim.due:
            try:
                self._run_chain(self._due)
            except Death:
                self.close()
                self._start_worker()

    def _run_chain(self, due: Due) -> None:
        for link in chain_from(due.phase):
            self._now += 0.001
            result = self._engine.run(due.run, due.op, link)
            if result.text.endswith(NOT_SHOWN) and self._now > self._intent()["settled_at"]:
                self._require_truly_absent(f"{due.run}/{due.op}")
            if result.status != "done":
                return

    def _intent(self) -> dict[str, Any]:
        operations = reading.operations(self._store, self._due.run, int(self._due.op) + 1)
        return json.loads(operations[-1].intent)

    def _troubled(self, prepared: Prepared) -> Prepared:
        def send(in_time: Callable[[], bool]) -> Answer:
            operation = f"{self._due.run}/{self._due.op}"
            return self.trouble.send(operation, self._intent()["step"], prepared, in_time)

        return Prepared(prepared.call, send)

    def _require_truly_absent(self, operation: str) -> None:
        if not (answer := self.trouble.answers.get(operation)):
            return
        if answer.outcome is not Outcome.ACCEPTED:
            raise ProofFailed(f"a write failed by itself, and left no trace: {answer}.")
        raise ProofFailed(
            f"the service accepted a write ({answer}), and {_FIND} never saw its effect. Moorage "
            "would send it twice, or stop for a person. It must find the effect from the spec "
            "alone, without the write's answer or anything kept in the process. If the service is "
            "only slow to show it, give the proof `wait=time.sleep`."
        )
