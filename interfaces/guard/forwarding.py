"""Passes a call on untouched. It needs no Redis, and the standby uses it too."""

import httpx

from ...transport.wire import CONNECT_TIMEOUT_SECONDS, NEVER_LEFT
from .messages import DROPPED, REFUSED, Incoming, Reply

# The caller's own timeout decides. This one only frees a thread that nobody waits for.
_TIMEOUT = httpx.Timeout(900, connect=CONNECT_TIMEOUT_SECONDS).as_dict()


def objection_to(call: Incoming, *, read_only: bool) -> Reply | None:
    """The answer to a call that may not go to the cloud at all."""
    if call.upstream.problem:
        return Reply.own(call.upstream, REFUSED, call.upstream.problem)
    if call.segments is None:
        return Reply.own(call.upstream, REFUSED, f"this path is not under {call.upstream.url}.")
    if read_only and not call.is_read:
        text = "Moorage is read-only, so this was not sent. To write, unset MOORAGE_READ_ONLY."
        return Reply.own(call.upstream, REFUSED, text)
    return None


def forward(call: Incoming, transport: httpx.BaseTransport) -> Reply:
    # A read may have met a kept connection that the cloud had just closed.
    for _ in range(2 if call.is_read else 1):
        try:
            return call.exchange(transport, {"timeout": _TIMEOUT})
        except NEVER_LEFT as error:
            return Reply.own(call.upstream, 502, f"{call.upstream.url} cannot be reached: {error}")
        except (httpx.InvalidURL, httpx.LocalProtocolError):
            return Reply.own(call.upstream, 400, "this is not a valid HTTP request.")
        except (httpx.HTTPError, OSError):
            continue
    return DROPPED  # a 504 would have the provider send a write again
