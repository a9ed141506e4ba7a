"""One reading of MOORAGE_REDIS_URL, for the ledger's client and for Celery."""

import re
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from redis.connection import parse_url

from ..errors import InvalidInput

CONNECT_TIMEOUT_SECONDS = 5.0
REPLY_TIMEOUT_SECONDS = 15.0  # a blocking command must wait for less than this

_CERTIFICATE_CHECKS = {
    "required": ssl.CERT_REQUIRED,
    "optional": ssl.CERT_OPTIONAL,
    "none": ssl.CERT_NONE,
}
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_OPTIONS = (*_TLS_FILES, "ssl_cert_reqs", "ssl_check_hostname")
_OPTIONS = ("db", "virtual_host", "username", "password")


@dataclass(frozen=True)
class RedisAddress:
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


def broker_url(url: str) -> str:
    """The same Redis as Celery spells it. With TLS, also set `broker_use_ssl=broker_ssl(url)`."""
    address = parse_address(url)
    login = f"{quote(address.username, safe='')}:{quote(address.password, safe='')}@"
    return address.url(login if address.username or address.password else "")


def broker_ssl(url: str) -> dict[str, Any] | None:
    """Without these options Celery would accept any certificate."""
    return parse_address(url).tls


def display_url(url: str) -> str:
    """Where Redis is, with no password: for errors and logs."""
    address = parse_address(url)
    return address.socket_path or address.url()


def _bad(problem: str) -> InvalidInput:
    # Nothing of the URL is quoted: in a malformed one, any part may be the password.
    return InvalidInput(
        f"MOORAGE_REDIS_URL {problem}. Use redis://:PASSWORD@HOST:6379/0, rediss://… for TLS, "
        "or unix:///PATH, and percent-encode any of / ? # @ in the password."
    )


def parse_address(url: str) -> RedisAddress:
    """Checks first, since redis-py passes over a bad database or a repeated option."""
    if re.search("[\ud800-\udfff]", url):
        raise _bad("is not UTF-8")
    if "sentinel" in url.partition(":")[0].lower() and "://" in url:
        raise _bad("is for Sentinel, which Moorage does not support: name the primary itself")
    try:
        parts = urlsplit(url)
        port = parts.port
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
    given = parse_url(f"{'unix' if is_socket else 'redis'}://{parts.netloc}{parts.path}")
    return RedisAddress(
        socket_path=given.get("path", ""),
        host=parts.hostname or "",
        port=given.get("port", 6379),
        db=int(db),
        username=given.get("username") or options.get("username", ""),
        password=given.get("password") or options.get("password", ""),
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
