"""The Redis client that the ledger uses."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..config.redis_pipelining import Command, Pipeliner
from ..config.redis_primary import connection_class
from ..config.redis_url import CONNECT_TIMEOUT_SECONDS, REPLY_TIMEOUT_SECONDS, parse_address

_MOST_CONNECTIONS = 10_000  # redis-py raises at its limit instead of waiting
_WARM_SECONDS = 0.02  # less than a restart of Redis takes
# What every attempt sends. redis-py gives their replies as they come.
_PIPELINED = frozenset(("EVALSHA", "HGET"))


class _WarmRedis(redis.Redis):
    """Reuses a connection that answered a moment ago, which the pool would first test and count.

    With redis-py 8.2 a GET then takes about 30 microseconds of CPU, against 40 without.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._warm: list[tuple[Any, float]] = []
        self._pipeliner = Pipeliner(self._exchange)

    def execute_command(self, *command: Any, **options: Any) -> Any:
        if command[0] in _PIPELINED:
            return self._pipeliner.execute(command)
        connection = self._connection()
        try:
            connection.send_command(*command)
            return self.parse_response(connection, command[0], **options)
        except redis.ResponseError:
            raise
        except BaseException:
            connection.disconnect()  # or the next command might read this one's reply
            raise
        finally:
            self._warm.append((connection, time.monotonic()))

    def _exchange(self, commands: Sequence[Command]) -> Iterator[Any]:
        connection = self._connection()
        try:
            packed = (piece for each in commands for piece in connection.pack_command(*each))
            connection.send_packed_command([b"".join(packed)])
            for _ in commands:
                try:
                    reply = connection.read_response()
                except redis.ResponseError as refusal:
                    reply = refusal
                yield reply
        except BaseException:
            connection.disconnect()
            raise
        finally:
            self._warm.append((connection, time.monotonic()))

    def _connection(self) -> Any:
        with suppress(IndexError):
            connection, used_at = self._warm.pop()
            if time.monotonic() - used_at < _WARM_SECONDS:
                return connection
            self.connection_pool.release(connection)
        return self.connection_pool.get_connection()


def connect(url: str) -> redis.Redis:
    """A thread-safe client that connects on first use. Raises InvalidInput for a bad URL."""
    address = parse_address(url)
    where: dict[str, Any] = (
        {"unix_socket_path": address.socket_path}
        if address.socket_path
        else {"host": address.host, "port": address.port, "socket_keepalive": True}
    )
    if address.tls:
        where |= {"ssl": True, **address.tls}
    client = _WarmRedis(
        **where,
        db=address.db,
        username=address.username or None,
        password=address.password or None,
        socket_connect_timeout=CONNECT_TIMEOUT_SECONDS,
        socket_timeout=REPLY_TIMEOUT_SECONDS,
        max_connections=_MOST_CONNECTIONS,
        # A script whose reply was lost has run. Sending it again would run it twice unseen.
        retry=Retry(NoBackoff(), 0),
        protocol=2,
        decode_responses=True,
    )
    client.connection_pool.connection_class = connection_class(address)
    return client
