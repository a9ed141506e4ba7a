"""One reading of MOORAGE_REDIS_URL, for the ledger's client and for Celery."""

import re
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from ..errors import InvalidInput

CONNECT_TIMEOUT_SECONDS = 5.0
REPLY_TIMEOUT_SECONDS = 15.0  # a blocking command must wait for less than this
# For whoever follows a run. It outlasts a failover, which Sentinels start after 30 s by default.
REDIS_PATIENCE_SECONDS = 60.0

_CERTIFICATE_CHECKS = {
    "required": ssl.CERT_REQUIRED,
    "optional": ssl.CERT_OPTIONAL,
    "none": ssl.CERT_NONE,
}
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_OPTIONS = (*_TLS_FILES, "ssl_cert_reqs", "ssl_check_hostname")
_OPTIONS = ("db", "virtual_host", "username", "password")
_SENTINEL_OPTIONS = ("sentinel_username", "sentinel_password")
_SOCKET_SCHEMES = ("unix", "redis+socket")
_SENTINEL_SCHEMES = ("redis+sentinel", "rediss+sentinel")
_SENTINEL_FORM = "redis+sentinel://:PASSWORD@HOST:26379,HOST:26379/SERVICE/0"

Server = tuple[str, int]


def host_and_port(server: Server) -> str:
    host, port = server
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True)
class RedisAddress:
    socket_path: str
    host: str
    port: int
    db: int
    username: str
    password: str = field(repr=False)
    tls: dict[str, Any] | None = field(hash=False)
    # With Sentinels, `host` and `port` are the first one's, and only stand in for the primary's.
    sentinels: tuple[Server, ...] = ()
    service: str = ""
    sentinel_username: str = ""
    sentinel_password: str = field(default="", repr=False)

    @property
    def scheme(self) -> str:
        return "rediss" if self.tls else "redis"

    @property
    def login(self) -> str:
        login = f"{quote(self.username, safe='')}:{quote(self.password, safe='')}@"
        return login if self.username or self.password else ""

    def url(self, login: str = "") -> str:
        if self.socket_path:
            return f"redis+socket://{login}{quote(self.socket_path)}?virtual_host={self.db}"
        return f"{self.scheme}://{login}{host_and_port((self.host, self.port))}/{self.db}"


def broker_url(url: str) -> str:
    """The same Redis as Celery spells it. `celery_settings` adds TLS and the Sentinels."""
    address = parse_address(url)
    return address.url(address.login)


def display_url(url: str) -> str:
    """Where Redis is, with no password: for errors and logs."""
    address = parse_address(url)
    if address.sentinels:
        servers = ",".join(map(host_and_port, address.sentinels))
        return f"{address.scheme}+sentinel://{servers}/{quote(address.service)}/{address.db}"
    return address.socket_path or address.url()


def _bad(problem: str) -> InvalidInput:
    # Nothing of the URL is quoted: in a malformed one, any part may be the password.
    return InvalidInput(
        f"MOORAGE_REDIS_URL {problem}. Use redis://:PASSWORD@HOST:6379/0, rediss://… for TLS, "
        f"unix:///PATH or {_SENTINEL_FORM}, and percent-encode any of / ? # @ % & [ ] in a "
        "password."
    )


def parse_address(url: str) -> RedisAddress:
    """Checks first, since redis-py passes over a bad database or a repeated option."""
    if re.search("[\ud800-\udfff]", url):
        raise _bad("is not UTF-8")
    if url.lower().startswith("sentinel://"):
        raise _bad("names Sentinels as Celery does, which leaves out the service")
    try:
        parts = urlsplit(url)
    except ValueError:
        raise _bad("has a bad host or port") from None
    is_socket, by_sentinels = parts.scheme in _SOCKET_SCHEMES, parts.scheme in _SENTINEL_SCHEMES
    if not (is_socket or by_sentinels or parts.scheme in ("redis", "rediss")):
        raise _bad("is not a Redis URL")
    hosts = parts.netloc.rpartition("@")[2]
    servers = [
        _server(each, 26379 if by_sentinels else 6379)
        for each in (hosts.split(",") if by_sentinels else [hosts])
    ]
    named = all(host for host, _ in servers)
    if parts.fragment or named == is_socket or (is_socket and not parts.path):
        raise _bad("names no server")
    if is_socket and "\0" in unquote(parts.path):
        raise _bad("has a bad path")
    query = parts.query
    if by_sentinels:
        # The Sentinels' password is an option, where a form's rules would change it unseen.
        query = query.replace("+", "%2B")
        if any(each and "=" not in each for each in query.split("&")):
            raise _bad("has an option without a value")
    pairs, has_tls = parse_qsl(query), parts.scheme.startswith("rediss")
    options = dict(pairs)
    if len(options) < len(set(pairs)):
        raise _bad("gives an option twice")
    allowed = _OPTIONS + _SENTINEL_OPTIONS * by_sentinels + _TLS_OPTIONS * has_tls
    if set(options) - set(allowed):
        raise _bad(f"has an option other than {', '.join(allowed)}")
    service, in_path = "", "" if is_socket else parts.path.strip("/")
    if by_sentinels:
        service, _, in_path = in_path.partition("/")
        if not service:
            raise _bad("lacks the name of the service that the Sentinels watch")
    db = options.get("db") or options.get("virtual_host") or in_path or "0"
    if not (db.isdecimal() and len(db) < 10):
        raise _bad("has a database that is not a number")
    return RedisAddress(
        socket_path=unquote(parts.path) if is_socket else "",
        host=servers[0][0],
        port=servers[0][1],
        db=int(db),
        username=unquote(parts.username or "") or options.get("username", ""),
        password=unquote(parts.password or "") or options.get("password", ""),
        tls=_tls(options) if has_tls else None,
        sentinels=tuple(dict.fromkeys(servers)) if by_sentinels else (),
        service=unquote(service),
        sentinel_username=options.get("sentinel_username", ""),
        sentinel_password=options.get("sentinel_password", ""),
    )


def _server(text: str, usual_port: int) -> Server:
    try:
        parts = urlsplit(f"//{text.strip()}")
        host, port = parts.hostname or "", parts.port
        host.encode("idna")  # as the socket will
    except ValueError:
        raise _bad("has a bad host or port") from None
    if port == 0 or not re.fullmatch(r"[\w.:%-]*", host):
        raise _bad("has a bad host or port")
    return host, port or usual_port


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
