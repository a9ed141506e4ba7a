"""Connections that stay with the primary when it changes, for the ledger and the broker alike."""

import logging
import re
import socket
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .redis_url import RedisAddress, Server, host_and_port

log = logging.getLogger(__name__)

ASK_SECONDS = 0.5
SENTINEL_TIMEOUT_SECONDS = 2.0
# redis-py turns a leading code into a class. From a script, Redis 6 leaves it as text.
_DEMOTED = re.compile("^ReadOnly|READONLY|^MasterDown|MASTERDOWN|UNBLOCKED force unblock")


class NotPrimary(redis.ConnectionError):
    """The server is a replica. The connection is closed, so the next command makes a new one."""


class NoPrimary(redis.ConnectionError):
    """No Sentinel has named the primary."""


class Opinion(NamedTuple):
    epoch: int  # rises with each failover, so a Sentinel that was cut off has a lower one
    primary: Server


class Sentinels:
    """Asks them where the primary is, for as long as this process has a connection to it.

    redis-py's own client asks only when it connects, and believes the first that answers. It would
    stay for good with a primary that is cut off from the Sentinels and not from us.
    """

    def __init__(self, address: RedisAddress) -> None:
        self.service = address.service
        self.clients: dict[Server, Any] = {
            server: redis.Redis(
                *server,
                username=address.sentinel_username or None,
                password=address.sentinel_password or None,
                socket_connect_timeout=SENTINEL_TIMEOUT_SECONDS,
                socket_timeout=SENTINEL_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
                protocol=2,
                decode_responses=True,
                ssl=bool(address.tls),
                **address.tls or {},
            )
            for server in address.sentinels
        }
        self._lock = threading.Lock()
        self._sockets: WeakKeyDictionary[socket.socket, Server] = WeakKeyDictionary()
        self._primary: Server | None = None
        self._watcher: threading.Thread | None = None

    def primary(self) -> Server:
        if self._primary is None or not self._is_watching():
            self._primary = self._ask_all()
        return self._primary

    def opinions(self) -> dict[Server, Opinion | str]:
        """What each says, or what is wrong with it."""
        return {server: self._ask(client) for server, client in self.clients.items()}

    def close_when_deposed(self, connected: socket.socket, server: Server) -> None:
        with self._lock:
            self._sockets[connected] = server
            if not self._is_watching():
                self._watcher = threading.Thread(target=self._watch, daemon=True)
                self._watcher.start()

    def _is_watching(self) -> bool:
        watcher = self._watcher
        return watcher is not None and watcher.is_alive()  # none outlives a fork

    def _ask(self, client: Any) -> Opinion | str:
        try:
            # In mid-failover, only the second command has the address that goes with the epoch.
            epoch = client.sentinel_master(self.service)["config-epoch"]
            host, port = client.sentinel_get_master_addr_by_name(self.service)
            return Opinion(int(epoch), (host, int(port)))
        except redis.AuthenticationError:
            return "refused the password, which goes in the option sentinel_password"
        except (redis.ConnectionError, redis.TimeoutError) as error:
            return f"cannot be reached ({str(error).rstrip('.')})"
        except (redis.RedisError, ValueError, TypeError, LookupError) as error:
            if "No such master" in str(error):
                return f"watches no service named {self.service!r}"
            return f"does not answer as a Sentinel does ({str(error)[:100]!r})"

    def _ask_all(self) -> Server:
        opinions = self.opinions()
        if named := [each for each in opinions.values() if isinstance(each, Opinion)]:
            return max(named, key=lambda each: each.epoch).primary
        raise NoPrimary("; ".join(f"{host_and_port(s)} {why}" for s, why in opinions.items()))

    def _watch(self) -> None:
        while True:
            time.sleep(ASK_SECONDS)
            with suppress(NoPrimary):  # nor can they fail over, so the primary is still right
                if (primary := self._ask_all()) != self._primary:
                    log.info("The Sentinels name a new primary, %s", host_and_port(primary))
                self._primary = primary
            with self._lock:
                for each, server in list(self._sockets.items()):
                    if server != self._primary:
                        # This wakes a thread that waits on it. TLS's own would change its state.
                        with suppress(OSError):
                            socket.socket.shutdown(each, socket.SHUT_RDWR)
                    if server != self._primary or each.fileno() < 0:
                        del self._sockets[each]
                if not self._sockets:
                    self._watcher = None
                    return


@cache
def sentinels_of(address: RedisAddress) -> Sentinels:
    return Sentinels(address)


@cache
def connection_class(address: RedisAddress) -> Any:
    """redis-py's class for this kind of address, which leaves a server that has been demoted."""
    tcp = redis.SSLConnection if address.tls else redis.Connection
    base: Any = redis.UnixDomainSocketConnection if address.socket_path else tcp

    class ToPrimary(base):
        def read_response(self, *arguments: Any, **options: Any) -> Any:
            try:
                return super().read_response(*arguments, **options)
            except redis.ResponseError as error:
                if not _DEMOTED.search(f"{type(error).__name__}: {error}"):
                    raise
                # After a failover behind one name, only a new connection reaches the primary.
                self.disconnect()
                raise NotPrimary(str(error)) from error

    class BySentinels(ToPrimary):
        def _connect(self) -> socket.socket:
            sentinels = sentinels_of(address)
            self.host, self.port = primary = sentinels.primary()
            connected = super()._connect()
            sentinels.close_when_deposed(connected, primary)
            return connected

    return BySentinels if address.sentinels else ToPrimary
