"""Reading a request's body, up to the size that the configuration allows."""

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect


async def read_limited(request: Request) -> bytes:
    """Counted as it arrives, since a chunked body declares no length."""
    limit = int(request.app.state.service.configuration.api.max_body)
    too_large = HTTPException(
        413, f"The body is over {limit:,} bytes. Send less, or have `api.max_body` raised."
    )
    if int(request.headers.get("content-length") or 0) > limit:
        raise too_large
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > limit:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short. Send it again.") from None
    return bytes(content)
