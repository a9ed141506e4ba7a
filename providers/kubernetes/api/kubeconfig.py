"""Reads one context of a kubeconfig: its server, how to reach it, and its credentials.

The Kubernetes client libraries read this format too, but they write keys to temporary files and
run `exec` plug-ins with the whole environment.
"""

import base64
import os
import ssl
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from ....config.endpoints import checked_url
from ....errors import InvalidInput
from ....suggestions import quoted, suggestion
from ....transport.connections import Connections

Entry = Mapping[str, Any]


class Unusable(Exception):
    """Its text follows the words "the kubeconfig", and quotes no credential."""


class NoServer(Unusable):
    pass


class Kubeconfig:
    """One context of a parsed kubeconfig, by default the current one. Raises Unusable.

    `folder` is where its file is. One that came over the network has none, and may name no file.
    """

    def __init__(self, document: Any, context: str | None = None, folder: Path | None = None):
        self.folder = folder
        try:
            chosen = _named(document, context) if folder else _current_or_first(document)
            self.cluster, self.user = chosen
            server = self.cluster["server"]
            has_scheme = "://" in server or not folder
            self.server = checked_url(server if has_scheme else f"https://{server}", "server")
            self.token = self._token()
        except (LookupError, TypeError, AttributeError, InvalidInput):
            raise NoServer("names no API server" + ("" if folder else " yet")) from None
        self.key_pair = self._key_pair()
        if not (folder or self.token or self.key_pair):
            raise Unusable("holds neither a token nor a client certificate")

    @property
    def insecure(self) -> bool:
        return str(self.cluster.get("insecure-skip-tls-verify")).lower() in ("true", "yes", "on")

    def headers(self) -> dict[str, str]:
        """For a password, and for a user that acts as another."""
        user, headers = self.user, {}
        if user.get("username") and not self.token:
            pair = f"{user['username']}:{user.get('password') or ''}"
            headers["authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        groups = user.get("as-groups") or [None]
        if user.get("as-user-extra") or not isinstance(groups, list) or groups[1:]:
            raise Unusable("acts as several groups or with `as-user-extra`, which is not supported")
        acting = {"user": user.get("as"), "uid": user.get("as-uid"), "group": groups[0]}
        return headers | {f"impersonate-{name}": str(v) for name, v in acting.items() if v}

    def connections(self) -> Connections:
        proxy = self.cluster.get("proxy-url") or None
        if proxy and not _is_proxy(proxy):
            raise Unusable(
                "has a proxy-url that is not like http://host:port or socks5://host:port"
            )
        try:
            return Connections(self._tls() if self.server.startswith("https://") else None, proxy)
        except (ValueError, TypeError, OSError):
            raise Unusable("holds a certificate or key that cannot be loaded") from None

    def authority(self) -> bytes:
        return self._content(self.cluster, "certificate-authority")

    def _token(self) -> str:
        if self.folder and self.user.get("tokenFile"):
            return self._file(self.user, "tokenFile").decode("utf-8-sig", "replace").strip()
        provider = (self.user.get("auth-provider") or {}).get("config") or {}
        return str(self.user.get("token") or provider.get("id-token") or "").strip()

    def _key_pair(self) -> bytes:
        """The client's certificate and key, as one PEM text."""
        pair = [self._content(self.user, name) for name in ("client-certificate", "client-key")]
        if self.folder and any(pair) and not all(pair):
            raise Unusable("has only one of client-certificate and client-key")
        return b"\n".join(pair) if all(pair) else b""

    def _content(self, entry: Entry, name: str) -> bytes:
        if data := entry.get(f"{name}-data"):
            try:
                return base64.b64decode(data)
            except (ValueError, TypeError):
                raise Unusable("holds a certificate or key that cannot be loaded") from None
        return self._file(entry, name) if entry.get(name) else b""

    def _file(self, entry: Entry, name: str) -> bytes:
        if not self.folder:
            return b""
        try:
            return (self.folder / str(entry[name])).read_bytes()
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or "it is not a path"
            raise Unusable(f"names a {name} that cannot be read: {why}") from None

    def _tls(self) -> ssl.SSLContext:
        # Not create_default_context: from Python 3.13 it rejects CAs that kubectl accepts.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority = self.authority()
        if self.folder and self.insecure:
            if authority:
                raise Unusable("has both a certificate authority and insecure-skip-tls-verify")
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif authority:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        else:  # an OpenShift master has a publicly trusted certificate
            context = httpx.create_ssl_context()
        if self.key_pair:
            with _private_file(self.key_pair) as path:
                context.load_cert_chain(path, password="")  # never prompt
        if name := self.cluster.get("tls-server-name"):
            _expect_name(context, str(name))
        return context


def _current_or_first(config: Any) -> tuple[Entry, Entry]:
    def entry(kind: str, name: str | None) -> Any:
        entries = config.get(f"{kind}s") or [{}]
        return next((e for e in entries if e.get("name") == name), entries[0]).get(kind) or {}

    context = entry("context", config.get("current-context"))
    return entry("cluster", context.get("cluster")), entry("user", context.get("user"))


def _named(config: Any, wanted: str | None) -> tuple[Entry, Entry]:
    """A person's file may hold many clusters, so nothing is guessed."""

    def entries(kind: str) -> dict[str, Any]:
        return {str(each["name"]): each.get(kind) or {} for each in config.get(f"{kind}s") or ()}

    def entry(kind: str, name: object) -> Any:
        if str(name) not in (known := entries(kind)):
            raise Unusable(f"has no {kind} {quoted(name)}. {suggestion(str(name), known)}")
        return known[str(name)]

    contexts = list(entries("context"))
    if not (wanted := wanted or config.get("current-context")) and len(contexts) != 1:
        raise Unusable(f"has no current context, so `context` must say. {suggestion('', contexts)}")
    context = entry("context", wanted or contexts[0])
    user = context.get("user")
    return entry("cluster", context.get("cluster")), entry("user", user) if user else {}


def _is_proxy(url: Any) -> bool:
    try:
        return bool(httpx.Proxy(url).url.host)
    except (ValueError, TypeError, httpx.InvalidURL):
        return False


def _expect_name(context: ssl.SSLContext, name: str) -> None:
    """httpx's `sni_hostname` would do, but it is ignored on the way through a proxy."""
    wrap_socket, wrap_bio = context.wrap_socket, context.wrap_bio
    named = {"server_hostname": name}
    vars(context).update(
        wrap_socket=lambda *given, **options: wrap_socket(*given, **options | named),  # pyright: ignore[reportArgumentType]
        wrap_bio=lambda *given, **options: wrap_bio(*given, **options | named),  # pyright: ignore[reportArgumentType]
    )


@contextmanager
def _private_file(content: bytes) -> Iterator[str]:
    """OpenSSL loads a key only from a path. On Linux that path need not be on a disk."""
    if hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd"):
        with open(os.memfd_create("kubeconfig"), "wb", buffering=0) as file:
            file.write(content)
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(content)
            yield file.name
