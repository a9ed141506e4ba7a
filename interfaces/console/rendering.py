"""Turns a template into an answer. Every value is escaped, so users' text stays text."""

import json
import re
from datetime import UTC, datetime
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ...service.console.writes import length
from ...stacks.templates.references import UNKNOWN
from .site import address, site_of

HERE = Path(__file__).parent
POLL_HEADER = "moorage-seen"  # the script sends it, with the plan that it first saw of each run
MOST_WAITING = 20  # of each sort
# These would hide or reorder the text around them, as in a plan that reads otherwise than it is.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@cache
def static_files() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in sorted((HERE / "static").iterdir())}


def _visible(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], value)
    return "" if value is None else value


def _prose(text: str | None) -> Markup:
    """Messages are written for a terminal too, with commands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(_visible(text)))))


def _time(moment: datetime | None, form: str = "ago") -> Markup:
    """In UTC. The script respells it for the reader's clock."""
    if moment is None:
        return Markup()
    moment = moment.astimezone(UTC)
    return Markup('<time datetime="{}" data-form="{}">{}</time>').format(
        moment.isoformat(timespec="seconds"), form, f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    )


def _took(start: datetime | None, end: datetime | None) -> str:
    return length(((end or datetime.now(UTC)) - start).total_seconds()) if start else ""


def _value(data: Any) -> str:
    return UNKNOWN.value if data == UNKNOWN.value else json.dumps(data, ensure_ascii=False)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "prose": _prose,
        "time": _time,
        "took": _took,
        "value": _value,
        "segment": partial(quote, safe=""),
        "words": lambda name: name.replace("_", " ").capitalize(),
        "count": lambda number, noun: f"{number:,} {noun}{'' if number == 1 else 's'}",
    }
    templates.globals["zip"] = zip
    templates.globals["edition"] = sha256(b"".join(static_files().values())).hexdigest()[:12]
    return templates


def compile_templates() -> None:
    """Ahead of the first visitor."""
    for name in _templates().list_templates():
        _templates().get_template(name)


def is_poll(request: Request) -> bool:
    return POLL_HEADER in request.headers


def page(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    visitor, site = getattr(request.state, "visitor", None), site_of(request)
    if "waiting" not in context:
        context["waiting"] = visitor and visitor.access.waiting_for_people(
            site.catalog, MOST_WAITING + 1
        )
    text = (
        _templates()
        .get_template(f"{template}.html")
        .render(
            context,
            url=partial(address, request),
            query=dict(request.query_params),
            visitor=visitor,
            cloud=site.service.settings.cloud_label,
            most_waiting=MOST_WAITING,
        )
    )
    content = text.encode(errors="replace")
    headers = {"ETag": f'W/"{sha256(content).hexdigest()[:24]}"'}
    if status == 200 and request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return HTMLResponse(content, status, headers)


def go_to(request: Request, path: str, /, **query: object) -> Response:
    return RedirectResponse(address(request, path, **query), 303)
