"""Turns a cluster's admin kubeconfig into access to its API server, in memory only."""

import base64
import os
import ssl
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import httpx

from ..config.endpoints import checked_url, is_ibm
from ..errors import InvalidInput
from .access import Access
from .calls import Answer, Call, CallFailed, Outcome, Service
from .connections import Connections

KEPT_SECONDS = 900.0  # a cluster's address and certificate authority can change


def kubeconfig_call(cluster_id: str) -> Call:
    query = {"cluster": cluster_id, "admin": "true", "format": "json"}
    return Call(Service.IKS, "GET", "/v2/getKubeconfig", query)


def cluster_access(
    answer: Answer, now: float, *, at_ibm: bool, transport: httpx.BaseTransport | None
) -> Access:
    """Raises CallFailed, with nothing of the kubeconfig in it."""
    if answer.status in (404, 503):
        # In the message, since that is all that a waiting operation shows.
        message = (
            f"{answer.message.rstrip('.')} (without a kubeconfig the Kubernetes API cannot be "
            "called; `--no-drain` or `drain: false` moves workers without it)"
        )
        raise CallFailed(
            replace(answer, outcome=Outcome.NOT_TAKEN, message=message.strip()),
            "The cluster has no kubeconfig to give. That is usual for a minute or two after it "
            "is ready; if it lasts, check that the cluster exists.",
        )
    if answer.outcome is not Outcome.ACCEPTED:
        raise CallFailed(answer)

    def unusable(why: str, outcome: Outcome = Outcome.REFUSED) -> CallFailed:
        failure = replace(answer, outcome=outcome, body=None, message=f"the kubeconfig {why}")
        return CallFailed(failure, "Check the cluster with `ibmcloud ks cluster config --admin`.")

    try:
        cluster, user = _chosen(answer.body)
        server = checked_url(cluster["server"], "server")
        provider = (user.get("auth-provider") or {}).get("config") or {}
        token = str(user.get("token") or provider.get("id-token") or "")
    except (LookupError, TypeError, AttributeError, InvalidInput):
        # The master's address is empty until it is deployed.
        raise unusable("names no API server yet", Outcome.NOT_TAKEN) from None
    if not (token or (user.get("client-certificate-data") and user.get("client-key-data"))):
        raise unusable("holds neither a token nor a client certificate")
    if at_ibm and not server.startswith("https://"):
        raise unusable("names an API server without TLS")
    if not at_ibm and is_ibm(server):
        raise unusable("of a cloud that is not IBM's names a real cluster")
    try:
        transport = transport or Connections(_tls(cluster, user) if "https://" in server else None)
    except (ValueError, TypeError, OSError):
        raise unusable("holds a certificate or key that cannot be loaded") from None
    return Access(transport, token, now, now + KEPT_SECONDS, now + KEPT_SECONDS, server)


def _chosen(config: Any) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """The current context's cluster and user. IKS may name no current context."""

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
