"""The control API: a simulator's own methods, over HTTP, for another process."""

import json
from dataclasses import asdict, is_dataclass
from typing import Any
from urllib.parse import parse_qsl

import pydantic

from ..errors import InvalidInput, NotFound
from .faults import unknown
from .messages import Request, Response, reply

PREFIX = "/_simulator/"
METHODS = {
    "GET": ("calls", "capacity", "count", "disruptions", "effects", "held", "inventory"),
    "POST": (
        "add_faults",
        "add_key",
        "add_mix",
        "add_preset",
        "add_profile",
        "add_resource_group",
        "autoscale",
        "break_worker",
        "clear_faults",
        "mark",
        "release",
        "repair_workers",
        "revoke_tokens",
        "rotate_ca",
        "seed_cluster",
        "seed_fleet",
        "seed_pool",
        "set_flavors",
        "set_health",
        "set_kubeconfig",
        "set_role",
    ),
}


def handle(simulator: object, request: Request) -> Response:
    """Arguments come from the query, and from the body: an object by name, a list by position."""
    name, _, query = request.target.removeprefix(PREFIX).partition("?")
    offered = METHODS.get(request.method, ())
    if name not in offered:
        return reply(404, {"error": str(unknown(f"{request.method} control", name, offered))})
    try:
        document = json.loads(request.body or b"{}")
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict | list):
        return reply(400, {"error": "The body must be a JSON object or list."})
    listed, named = (document, {}) if isinstance(document, list) else ([], document)
    try:
        method = pydantic.validate_call(getattr(simulator, name))
        return reply(200, _plain(method(*listed, **dict(parse_qsl(query)) | named)))
    except pydantic.ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        return reply(400, {"error": "; ".join(problems)})
    except InvalidInput as error:
        return reply(404 if isinstance(error, NotFound) else 400, {"error": str(error)})


def _plain(result: Any) -> Any:
    if isinstance(result, list):
        return [record._asdict() for record in result]
    return asdict(result) if is_dataclass(result) and not isinstance(result, type) else result
