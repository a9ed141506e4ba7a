"""Slack's requests by HTTP. They carry a signature, not a token."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from slack_bolt import BoltRequest
from slack_bolt.adapter.starlette.handler import to_starlette_response

from .limits import read_limited

router = APIRouter(include_in_schema=False)


@router.post("/slack/events")
async def slack_events(request: Request) -> Response:
    content = await read_limited(request)
    try:
        asked = BoltRequest(body=content.decode(), headers=dict(request.headers))
    except Exception:  # Bolt parses before it checks the signature, and trusts the shape
        raise HTTPException(400, "This is not a request from Slack.") from None
    # Bolt's own adapter would dispatch on the event loop, and so hold up every other request.
    answer = await run_in_threadpool(request.app.state.slack.bolt.dispatch, asked)
    if answer.status == 401:
        raise HTTPException(
            401,
            "The signature is wrong, or over five minutes old. "
            "Check the signing secret and this machine's clock.",
        )
    if answer.status >= 400:
        raise HTTPException(answer.status, "Moorage takes its slash command and its buttons only.")
    return to_starlette_response(answer)
