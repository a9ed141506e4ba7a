"""Commands that leave together still succeed and fail one by one."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from moorage.config.redis_pipelining import Pipeliner
from moorage.ledger.connection import connect
from support.redis_server import wait_for

ECHO_OR_FAIL = (
    "if ARGV[1] % 3 == 0 then return redis.error_reply('ERR ' .. ARGV[1]) end return ARGV[1]"
)


def test_each_thread_gets_its_own_reply_or_refusal(redis_server):
    with connect(redis_server.url) as client:
        script = client.script_load(ECHO_OR_FAIL)

        def ask(number):
            try:
                return client.evalsha(script, 0, number)
            except redis.ResponseError as refusal:
                return f"refused {refusal}"

        with ThreadPoolExecutor(16) as threads:
            answers = list(threads.map(ask, range(600)))

    assert answers == [str(n) if n % 3 else f"refused {n}" for n in range(600)]


class Held:
    """Holds the first batch on its way. A later one loses its connection at the command `drop`."""

    def __init__(self):
        self.batches, self.release = [], threading.Event()
        self.pipeliner = Pipeliner(self.exchange)

    def exchange(self, commands):
        self.batches.append(commands)
        if len(self.batches) == 1:
            assert self.release.wait(60)
        for (word,) in commands:
            if word == "drop":
                raise redis.ConnectionError("lost")
            yield word


def test_a_lost_connection_fails_only_what_had_no_reply_and_nothing_is_sent_twice(monkeypatch):
    monkeypatch.setattr("moorage.config.redis_pipelining.PATIENCE_SECONDS", 60)
    held, calls = Held(), []
    with ThreadPoolExecutor(4) as threads:
        for word in ("first", "kept", "drop", "behind"):
            calls.append(threads.submit(held.pipeliner.execute, (word,)))
            wait_for(lambda: len(held.batches) + len(held.pipeliner._waiting) == len(calls))
        held.release.set()

    assert held.batches == [[("first",)], [("kept",), ("drop",), ("behind",)]]
    assert [call.result() for call in calls[:2]] == ["first", "kept"]
    for call in calls[2:]:
        with pytest.raises(redis.ConnectionError):
            call.result()
    assert held.pipeliner.execute(("again",)) == "again"


def test_a_command_does_not_wait_out_one_that_hangs():
    held = Held()
    with ThreadPoolExecutor(1) as threads:
        hanging = threads.submit(held.pipeliner.execute, ("first",))
        wait_for(lambda: held.batches)

        assert held.pipeliner.execute(("heartbeat",)) == "heartbeat"
        assert not hanging.done()
        held.release.set()
