"""Slack messages about runs, and the client that posts them. Users' text stays text."""

import re
from typing import TYPE_CHECKING, Any

from ...config.links import public_url, run_page
from ...digests import digest
from ...ledger.states import ENDED
from ..configuration.loading import read_secret
from ..configuration.sections import Slack
from ..runs.models import Run
from ..runs.wording import headline, report

if TYPE_CHECKING:
    from slack_sdk import WebClient

TIMEOUT_SECONDS = 10
KEPT_CURRENT = "kept-current"  # begins the block id of a progress message's buttons
_SECTION_LIMIT = 2900  # Slack refuses a message with a section of over 3,000 characters


def slack_client(slack: Slack) -> "WebClient":
    from slack_sdk import WebClient

    return WebClient(
        token=read_secret(slack.bot_token_env, "Slack"),
        base_url=slack.api_url.rstrip("/") + "/",
        timeout=TIMEOUT_SECONDS,
        retry_handlers=[],  # its own would post a message twice after a dropped connection
    )


def escape(text: str) -> str:
    """Without `<`, a text can neither mention anyone nor hide a link."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def text_message(text: str, link: str | None = None) -> dict[str, Any]:
    """The arguments of `chat.postMessage`: the first line, and the rest in a code block."""
    first, _, rest = text.partition("\n")
    blocks = [_section(_fitted(first))]
    if rest.strip():
        unfenced = rest.replace("```", "'''")
        blocks.append(_section(f"```\n{_fitted(unfenced)}\n```"))
    if link:
        blocks.append(_section(f"<{escape(link).replace('|', '%7C')}|Open in the console>"))
    return {"text": _fitted(first), "blocks": blocks}


def run_message(run: Run, note: str | None = None, block_id: str = "buttons") -> dict[str, Any]:
    """A run as it stands, with the buttons that its state allows."""
    text, base = "\n".join([headline(run), *filter(None, [note]), *report(run)]), public_url()
    message = text_message(text, base and run_page(base, run.id))
    buttons = []
    if run.state == "awaiting_approval":
        # With the hash, a click on an old message cannot approve a newer plan.
        buttons.append(_button("approve", f"{run.id} {run.plan_hash}", "primary"))
    if run.state not in ENDED and not run.refused:
        buttons.append(_button("cancel", run.id, "danger") | {"confirm": _ask_to_cancel(run)})
    if buttons:
        block_id += f".{digest([message, buttons])[:12]}"  # Slack asks for a new one at each update
        message["blocks"].append({"type": "actions", "block_id": block_id, "elements": buttons})
    return message


def buttons_of(message: dict[str, Any]) -> list[str]:
    """Each as its verb and its value."""
    elements = (each for block in message["blocks"] for each in block.get("elements", ()))
    return [f"{each['action_id']} {each['value']}" for each in elements]


def offers(message: dict[str, Any], button: dict[str, Any]) -> bool:
    return f"{button['action_id']} {button['value']}" in buttons_of(message)


def _fitted(text: str) -> str:
    escaped = escape(text)
    if len(escaped) <= _SECTION_LIMIT:
        return escaped
    return re.sub(r"&\w*$", "", escaped[:_SECTION_LIMIT]) + "\n… and more, cut short here"


def _section(text: str) -> dict[str, Any]:
    # Unless it is verbatim, Slack turns a bare @channel into a mention.
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def _ask_to_cancel(run: Run) -> dict[str, Any]:
    """Cancel is final, and on a redraw it moves to where Approve was."""
    texts = {
        "title": "Cancel this run?",
        "text": f"Run {run.id} cannot be resumed afterwards. What it has done stays.",
        "confirm": "Cancel the run",
        "deny": "Keep it",
    }
    dialog = {name: {"type": "plain_text", "text": text} for name, text in texts.items()}
    return dialog | {"style": "danger"}


def _button(verb: str, value: str, style: str) -> dict[str, Any]:
    label = {"type": "plain_text", "text": verb.capitalize()}
    return {"type": "button", "action_id": verb, "value": value, "text": label, "style": style}
