"""The API's documentation, drawn from its OpenAPI document, with a form to try each path.

Swagger UI would need a looser content policy, on the page where people paste their tokens.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from fastapi import FastAPI, Request, Response

from ....errors import Unavailable
from ....ledger.store import explained_failures
from ....service.console.access import Search
from ..rendering import page
from ..routing import page_router
from ..site import site_of
from ..visitors import find_visitor

router = page_router("")

Schema = dict[str, Any]


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    model: str  # the name of its schema, if it has one
    required: bool
    help: str
    place: str = ""  # of a parameter: path, query or header
    example: str = ""


@dataclass(frozen=True)
class Endpoint:
    id: str
    method: str
    path: str
    help: str
    parameters: list[Field]
    body: str  # the name of its schema
    examples: dict[str, str]
    answers: list[Field]


@dataclass(frozen=True)
class Model:
    name: str
    help: str
    fields: list[Field]
    forms: list[Field]  # of a request: each action, with the schema of its `params`


@router.get("/docs")
def api_documentation(request: Request) -> Response:
    latest = []
    with suppress(Unavailable), explained_failures():
        if visitor := find_visitor(request):
            latest = visitor.access.search(site_of(request).catalog, Search(), 1)
    endpoints, models = _described(request.app)
    filled = {"run_id": latest[0].id if latest else ""}
    return page(request, "docs", endpoints=endpoints, models=models, filled=filled)


@cache
def _described(app: FastAPI) -> tuple[list[Endpoint], list[Model]]:
    document = app.openapi()
    endpoints = [
        _endpoint(method, path, operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    schemas = sorted(document["components"]["schemas"].items())
    return endpoints, [_model(name, schema) for name, schema in schemas]


def _endpoint(method: str, path: str, operation: Schema) -> Endpoint:
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    return Endpoint(
        id=operation["operationId"],
        method=method.upper(),
        path=path,
        help=operation.get("description", ""),
        parameters=[
            _field(each["name"], each["schema"], each.get("required", False), each["in"])
            for each in operation.get("parameters", ())
        ],
        body=_model_in(body.get("schema", {})),
        examples={
            name: json.dumps(example["value"], indent=2)
            for name, example in body.get("examples", {}).items()
        },
        answers=[
            _field(status, _schema_of(answer) | {"description": answer["description"]}, False)
            for status, answer in sorted(operation["responses"].items())
        ],
    )


def _schema_of(answer: Schema) -> Schema:
    return next(iter(answer.get("content", {}).values()), {}).get("schema", {})


def _model(name: str, schema: Schema) -> Model:
    forms = [
        _field(form["title"], form | form["properties"]["params"], False)
        for form in schema.get("oneOf", ())
    ]
    own = schema["oneOf"][-1] if forms else schema
    fields = [
        _field(field, each, field in own.get("required", ()))
        for field, each in own.get("properties", {}).items()
        if not (forms and field in ("action", "params"))
    ]
    return Model(name, schema.get("description", ""), fields, forms)


def _field(name: str, schema: Schema, required: bool, place: str = "") -> Field:
    help_text = " ".join(schema.get("description", "").partition("\n\n")[0].split())
    if schema.get("default") not in (None, "", [], {}):
        help_text += f" Default: `{json.dumps(schema['default'])}`."
    example = str((schema.get("examples") or [""])[0])
    kind = " or ".join(dict.fromkeys(_types(schema)))
    return Field(name, kind, _model_in(schema), required, help_text.strip(), place, example)


def _types(schema: Schema) -> Iterator[str]:
    if "$ref" in schema:
        yield _model_in(schema)
    elif "anyOf" in schema:
        yield from (name for each in schema["anyOf"] for name in _types(each))
    elif "enum" in schema or "const" in schema:
        yield from map(json.dumps, schema.get("enum") or [schema["const"]])
    elif schema.get("type") == "array":
        yield f"list of {' or '.join(_types(schema.get('items', {}))) or 'anything'}"
    elif isinstance(types := schema.get("type", []), list):
        yield from types
    else:
        yield types


def _model_in(schema: Schema) -> str:
    inner = [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    own = schema.get("$ref", "").rpartition("/")[2]
    return own or next(filter(None, map(_model_in, inner)), "")
