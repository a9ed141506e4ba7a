"""The parts of the OpenAPI document that FastAPI cannot see, as bodies are read by hand."""

from inspect import getdoc
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from ...sdk.registry import ACTIONS, action_named
from ...service.access.request_bodies import STACK_PARAMS, PlanRequest, RunRequest
from ...service.runs.models import Event
from .bodies import Approval, Command, OneCluster, Override, Verdict
from .examples import EXAMPLES
from .problems import Problem

_PLACE = "#/components/schemas/{model}"
_STACK_HELP = {
    "apply": "Make the cloud agree with a stack, or start a rollout.",
    "destroy": "Delete what a stack owns.",
}


def takes(model: type[BaseModel], required: bool = True) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    examples = {name: {"value": value} for name, value in EXAMPLES[model].items()}
    content = {"application/json": {"schema": _reference(model.__name__), "examples": examples}}
    return {"requestBody": {"required": required, "content": content}}


def describe_bodies(app: FastAPI) -> None:
    generated = app.openapi

    def openapi() -> dict[str, Any]:
        document = generated()
        document["components"]["schemas"] |= _schemas()
        return document

    app.openapi = openapi


def _schemas() -> dict[str, Any]:
    params: dict[str, type[BaseModel]] = {**STACK_PARAMS, **{a: action_named(a) for a in ACTIONS}}
    plugged = [name for name in ACTIONS if not ACTIONS.is_built_in(name)]
    ours = [model for name, model in params.items() if name not in plugged]
    models = [
        *ours,
        Approval,
        Command,
        Event,
        OneCluster,
        Override,
        PlanRequest,
        Problem,
        RunRequest,
        Verdict,
    ]
    _, found = models_json_schema([(each, "validation") for each in models], ref_template=_PLACE)
    schemas = found["$defs"]
    for action in plugged:
        # Under the action's name, since a plug-in's classes may be called as ours are.
        place = _PLACE.format(model=f"{action}.{{model}}")
        schemas[action] = own = params[action].model_json_schema(ref_template=place)
        schemas |= {f"{action}.{name}": each for name, each in own.pop("$defs", {}).items()}
    for name in (PlanRequest.__name__, RunRequest.__name__):
        forms = [
            _form(schemas[name], action, model, action if action in plugged else model.__name__)
            for action, model in params.items()
        ]
        schemas[name] = {"title": name, "oneOf": forms}
    return schemas


def _form(
    request: dict[str, Any], action: str, params: type[BaseModel], schema: str
) -> dict[str, Any]:
    properties = request["properties"] | {"action": {"const": action}, "params": _reference(schema)}
    if action in STACK_PARAMS:
        del properties["region"]
    return request | {
        "title": action,
        "description": _STACK_HELP.get(action) or getdoc(params),
        "properties": properties,
        "required": ["action", "params"],
    }


def _reference(schema: str) -> dict[str, str]:
    return {"$ref": _PLACE.format(model=schema)}
