"""Every error as an RFC 9457 problem."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Match

from ...errors import Conflict, Forbidden, InvalidInput, MoorageError, NotFound, Unavailable
from ...service.runs.models import Finding
from ...stacks.yaml.validation import in_plain_words

MEDIA_TYPE = "application/problem+json"
UNEXPECTED = "Moorage did not expect this. The API's log has the details; please report it."
_STATUSES = {NotFound: 404, Conflict: 409, Forbidden: 403, InvalidInput: 422, Unavailable: 503}
_METHODS = ("GET", "HEAD", "POST")


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause and the next step. One line for each error.")
    findings: list[Finding] | None = Field(default=None, description="Of a refused plan.")


class RefusedPlan(InvalidInput):
    def __init__(self, text: str, findings: list[Finding]) -> None:
        super().__init__(text)
        self.findings = findings


def problem(
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    findings: list[Finding] | None = None,
) -> Response:
    printable = detail.encode(errors="backslashreplace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable)
    body.findings = findings or None
    return Response(body.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {each: {"description": HTTPStatus(each).phrase, "content": content} for each in statuses}


def status_of(error: MoorageError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def describe_invalid(error: RequestValidationError) -> str:
    return "\n".join(
        f"{in_plain_words(each, ' '.join(map(str, each['loc'])))}." for each in error.errors()
    )


def answer_errors_with_problems(app: FastAPI) -> None:
    @app.exception_handler(MoorageError)
    async def _explained(_: Request, error: MoorageError) -> Response:
        headers = {"Retry-After": "5"} if isinstance(error, Unavailable) else None
        findings = error.findings if isinstance(error, RefusedPlan) else None
        return problem(status_of(error), str(error), headers, findings)

    @app.exception_handler(HTTPException)
    async def _refused(request: Request, error: HTTPException) -> Response:
        if error.status_code == 405:
            allowed = ", ".join(_methods_at(request))
            return problem(405, f"This path takes {allowed}.", {"Allow": allowed})
        if error.detail == "Not Found":
            return problem(404, "There is nothing at this path. /openapi.json lists the paths.")
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def _invalid(_: Request, error: RequestValidationError) -> Response:
        return problem(422, describe_invalid(error))

    @app.exception_handler(Exception)
    async def _unexpected(_: Request, error: Exception) -> Response:
        return problem(500, UNEXPECTED)


def _methods_at(request: Request) -> list[str]:
    """Starlette's own Allow header has only those of the path's first route."""
    return [
        method
        for method in _METHODS
        for route in request.app.routes
        if route.matches({**request.scope, "method": method})[0] is Match.FULL
    ]
