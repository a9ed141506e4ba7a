"""Connection pools that honour the proxy variables."""

import ipaddress
import ssl
import threading
import urllib.request

import httpx

_READS = httpx.Limits(max_connections=None, max_keepalive_connections=2, keepalive_expiry=30)
# A server may close an idle connection just as it is reused. A read is simply repeated, but a
# write's outcome would be unknown for minutes, so each write has a new connection, unless it
# is harmless to repeat.
_WRITES = httpx.Limits(max_connections=None, max_keepalive_connections=0)
# Plain HTTP needs no certificates loaded, and httpx would build a context for each pool.
_UNUSED_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Connections(httpx.BaseTransport):
    """A bare transport rather than an httpx.Client: no cookies, no redirects, less CPU.

    An httpx pool tests each of its idle connections at every request, with a system call. So each
    request borrows one of several small pools, the most recently used first. With 32 threads a
    read then takes about 350 microseconds of CPU, against 450 with one large pool.
    """

    def __init__(self, tls: ssl.SSLContext | None = None, proxy: str | None = None) -> None:
        """A `proxy` is used whatever the variables say."""
        self._tls, self._proxy = tls, proxy
        self._idle: dict[tuple[str, bytes, bool], list[httpx.HTTPTransport]] = {}
        self._opened: list[httpx.HTTPTransport] = []
        self._lock = threading.Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url, reuses = request.url, request.method == "GET" or request.extensions.get("harmless")
        with self._lock:
            idle = self._idle.setdefault((url.scheme, url.netloc, bool(reuses)), [])
            if not idle:
                self._opened.append(self._open(url, _READS if reuses else _WRITES))
                idle.append(self._opened[-1])
            pool = idle.pop()
        try:
            return pool.handle_request(request)
        finally:
            idle.append(pool)

    def close(self) -> None:
        with self._lock:
            self._idle.clear()
            while self._opened:
                self._opened.pop().close()

    def _open(self, url: httpx.URL, limits: httpx.Limits) -> httpx.HTTPTransport:
        verify = _UNUSED_TLS
        if url.scheme == "https":
            try:
                verify = self._tls = self._tls or httpx.create_ssl_context()
            except OSError as error:
                raise httpx.ConnectError(f"SSL_CERT_FILE cannot be loaded: {error}") from None
        from .deadlines import BoundedTransport  # httpcore is slow to import

        try:
            proxy = self._proxy or _proxy_for(url)
            return BoundedTransport(verify=verify, proxy=proxy, limits=limits)
        except (ValueError, httpx.InvalidURL):
            # Their text would quote the proxy's password.
            raise httpx.ProxyError(
                f"{url.scheme.upper()}_PROXY or ALL_PROXY is not a URL like http://host:port"
            ) from None


def _proxy_for(url: httpx.URL) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or _is_local(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_local(host: str) -> bool:
    """A proxy cannot reach a simulator on this machine's loopback."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
