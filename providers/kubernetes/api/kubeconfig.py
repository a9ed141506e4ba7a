"""Reads a kubeconfig's server and credentials, in memory only."""

import base64
import os
import ssl
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx

from ....config.endpoints import checked_url
from ....errors import InvalidInput
from ....transport.connections import Connections


class Unusable(Exception):
    """Its text follows the words "the kubeconfig", and quotes nothing of it."""


class NoServer(Unusable):
    pass


class Kubeconfig:
    """The current context of a parsed kubeconfig. Raises Unusable."""

    def __init__(self, document: Any) -> None:
        try:
            self._cluster, self._user = cluster, user = _chosen(document)
            self.server = checked_url(cluster["server"], "server")
            provider = (user.get("auth-provider") or {}).get("config") or {}
            self.token = str(user.get("token") or provider.get("id-token") or "")
        except (LookupError, TypeError, AttributeError, InvalidInput):
            raise NoServer("names no API server yet") from None
        if not (
            self.token or (user.get("client-certificate-data") and user.get("client-key-data"))
        ):
            raise Unusable("holds neither a token nor a client certificate")

    def connections(self) -> Connections:
        try:
            secure = self.server.startswith("https://")
            return Connections(_tls(self._cluster, self._user) if secure else None)
        except (ValueError, TypeError, OSError):
            raise Unusable("holds a certificate or key that cannot be loaded") from None


def _chosen(config: Any) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """The current context's cluster and user. If it names none, the first serves."""

    def entry(kind: str, name: str | None) -> Any:
        entries = config.get(f"{kind}s") or [{}]
        return next((e for e in entries if e.get("name") == name), entries[0]).get(kind) or {}

    context = entry("context", config.get("current-context"))
    return entry("cluster", context.get("cluster")), entry("user", context.get("user"))


def _tls(cluster: Mapping[str, Any], user: Mapping[str, Any]) -> ssl.SSLContext:
    if authority := cluster.get("certificate-authority-data"):
        # Not create_default_context: from Python 3.13 it rejects CAs that kubectl accepts.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=base64.b64decode(authority).decode())
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    else:  # an OpenShift master has a publicly trusted certificate
        context = httpx.create_ssl_context()
    pair = [user.get("client-certificate-data"), user.get("client-key-data")]
    if all(pair):
        with _private_file(b"\n".join(base64.b64decode(part or "") for part in pair)) as path:
            context.load_cert_chain(path, password="")  # never prompt
    return context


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
