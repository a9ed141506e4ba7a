"""Whether a server can have its port, and whether it has taken it yet."""

import errno
import os
import socket

from ...errors import InvalidInput


def reserve(server: str, host: str, port: int, flag: str) -> socket.socket:
    """Raises InvalidInput if the port cannot be had. Port 0 gives a free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        raise cannot_listen(server, host, port, flag, error) from None
    # Connections inherit this. Without it, a short answer's body follows its headers 40 ms late.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def cannot_listen(server: str, host: str, port: int, flag: str, error: Exception) -> InvalidInput:
    number = getattr(error, "errno", None) or 0
    if number == errno.EADDRINUSE:
        advice = f"it is in use. Stop what has it, or choose another with {flag}"
    else:
        cause = os.strerror(number) if number > 0 else "the host is unknown"
        advice = f"{cause.lower()}. Check the host and {flag}"
    return InvalidInput(f"{server} cannot listen on {host}, port {port}: {advice}.")


def is_listening(host: str, port: int) -> bool:
    try:
        socket.create_connection((_reachable(host), port), timeout=1).close()
    except OSError:
        return False
    return True


def url_of(host: str, port: int) -> str:
    host = _reachable(host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _reachable(host: str) -> str:
    return {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
