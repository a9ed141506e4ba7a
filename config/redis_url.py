"""One reading of MOORAGE_REDIS_URL, for the ledger's client and for Celery."""

import re
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..errors import InvalidInput

CONNECT_TIMEOUT_SECONDS = 5.0
REPLY_TIMEOUT_SECONDS = 15.0  # a blocking command must wait for less than this
_MOST_CONNECTIONS = 10_000  # redis-py raises at its limit instead of waiting
_WARM_SECONDS = 0.02  # less than a restart of Redis takes

_CERTIFICATE_CHECKS = {
    "required": ssl.CERT_REQUIRED,
    "optional": ssl.CERT_OPTIONAL,
    "none": ssl.CERT_NONE,
}
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_OPTIONS = (*_TLS_FILES, "ssl_cert_reqs", "ssl_check_hostname")
_OPTIONS = ("db", "virtual_host", "username", "password")


@dataclass(frozen=True)
class _Address:
    socket_path: str
    host: str
    port: int
    db: int
    username: str
    password: str = field(repr=False)
    tls: dict[str, Any] | None

    def url(self, login: str = "") -> str:
        if self.socket_path:
            return f"redis+socket://{login}{quote(self.socket_path)}?virtual_host={self.db}"
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'rediss' if self.tls else 'redis'}://{login}{host}:{self.port}/{self.db}"


class _Client(redis.Redis):
    """Reuses a connection that answered a moment ago. The pool would test it with system calls,
    and count it in and out, which together cost more than most commands."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._warm: list[tuple[Any, float]] = []

    def execute_command(self, *command: Any, **options: Any) -> Any:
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

    def _connection(self) -> Any:
        with suppress(IndexError):
            connection, used_at = self._warm.pop()
            if time.monotonic() - used_at < _WARM_SECONDS:
                return connection
            self.connection_pool.release(connection)
        return self.connection_pool.get_connection()


def connect(url: str) -> redis.Redis:
    """A thread-safe client that connects on first use. Raises InvalidInput for a bad URL."""
    address = _parse(url)
    where: dict[str, Any] = (
        {"unix_socket_path": address.socket_path}
        if address.socket_path
        else {"host": address.host, "port": address.port, "socket_keepalive": True}
    )
    if address.tls:
        where |= {"ssl": True, **address.tls}
    return _Client(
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


def broker_url(url: str) -> str:
    """The same Redis as Celery spells it. With TLS, also set `broker_use_ssl=broker_ssl(url)`."""
    address = _parse(url)
    login = f"{quote(address.username, safe='')}:{quote(address.password, safe='')}@"
    return address.url(login if address.username or address.password else "")


def broker_ssl(url: str) -> dict[str, Any] | None:
    """Without these options Celery would accept any certificate."""
    return _parse(url).tls


def display_url(url: str) -> str:
    """Where Redis is, with no password: for errors and logs."""
    address = _parse(url)
    return address.socket_path or address.url()


def _bad(problem: str) -> InvalidInput:
    # Nothing of the URL is quoted: in a malformed one, any part may be the password.
    return InvalidInput(
        f"MOORAGE_REDIS_URL {problem}. Use redis://:PASSWORD@HOST:6379/0, rediss://… for TLS, "
        "or unix:///PATH, and percent-encode any of / ? # @ in the password."
    )


def _parse(url: str) -> _Address:
    if re.search("[\ud800-\udfff]", url):
        raise _bad("is not UTF-8")
    if "sentinel" in url.partition(":")[0].lower() and "://" in url:
        raise _bad("is for Sentinel, which Moorage does not support: name the primary itself")
    try:
        parts = urlsplit(url)
        port = 6379 if parts.port is None else parts.port
        (parts.hostname or "").encode("idna")  # as the socket will
    except ValueError:
        raise _bad("has a bad host or port") from None
    if parts.scheme not in ("redis", "rediss", "unix", "redis+socket"):
        raise _bad("is not a Redis URL")
    is_socket = parts.scheme in ("unix", "redis+socket")
    if parts.fragment or bool(parts.hostname) == is_socket or (is_socket and not parts.path):
        raise _bad("names no server")
    if port == 0 or not re.fullmatch(r"[\w.:%-]*", parts.hostname or ""):
        raise _bad("has a bad host or port")
    if is_socket and "\0" in unquote(parts.path):
        raise _bad("has a bad path")
    pairs = parse_qsl(parts.query)
    options = dict(pairs)
    if len(options) < len(set(pairs)):
        raise _bad("gives an option twice")
    allowed = _OPTIONS + _TLS_OPTIONS if parts.scheme == "rediss" else _OPTIONS
    if set(options) - set(allowed):
        raise _bad(f"has an option other than {', '.join(allowed)}")
    in_path = "" if is_socket else parts.path.strip("/")
    db = options.get("db") or options.get("virtual_host") or in_path or "0"
    if not (db.isdecimal() and len(db) < 10):
        raise _bad("has a database that is not a number")
    return _Address(
        socket_path=unquote(parts.path) if is_socket else "",
        host=parts.hostname or "",
        port=port,
        db=int(db),
        username=unquote(parts.username or "") or options.get("username", ""),
        password=unquote(parts.password or "") or options.get("password", ""),
        tls=_tls(options) if parts.scheme == "rediss" else None,
    )


def _tls(options: dict[str, str]) -> dict[str, Any]:
    wanted = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if wanted not in _CERTIFICATE_CHECKS:
        raise _bad("has an ssl_cert_reqs other than required, optional or none")
    files = {name: options[name] for name in _TLS_FILES if name in options}
    for name, path in files.items():
        try:
            open(path, "rb").close()
        except (OSError, ValueError):
            raise InvalidInput(
                f"The {name} file in MOORAGE_REDIS_URL cannot be read. Check its path."
            ) from None
    if "ssl_keyfile" in files and "ssl_certfile" not in files:
        raise _bad("has an ssl_keyfile without an ssl_certfile")
    check_name = options.get("ssl_check_hostname", "true").lower() not in ("false", "no", "0")
    return {
        "ssl_cert_reqs": _CERTIFICATE_CHECKS[wanted],
        "ssl_check_hostname": check_name and wanted != "none",
        **files,
    }
