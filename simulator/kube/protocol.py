"""How Kubernetes words its answers."""

from typing import Any

from ..http.routing import Api
from ..messages import ApiError, Response, reply, text

Object = dict[str, Any]

_NO_SUCH_PATH = "404 page not found\n"
_USUAL_REASONS = {
    400: "BadRequest",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    409: "Conflict",
    415: "UnsupportedMediaType",
    422: "Invalid",
    429: "TooManyRequests",
    503: "ServiceUnavailable",
}


def status(code: int, **fields: Any) -> Response:
    outcome = "Success" if code < 400 else "Failure"
    head = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": outcome, "code": code}
    return reply(code, head | fields)


def no_such_path() -> ApiError:
    return ApiError(404, "", _NO_SUCH_PATH)


def not_found(plural: str, name: str) -> ApiError:
    return ApiError(404, "", f'{plural} "{name}" not found', details={"name": name, "kind": plural})


def invalid(field: str, message: str) -> ApiError:
    cause = {"reason": "FieldValueInvalid", "field": field, "message": message}
    return ApiError(422, "", f"{field}: {message}", details={"causes": [cause]})


def _render_error(error: ApiError, _request_id: str) -> Response:
    if error.message == _NO_SUCH_PATH:
        return text(404, error.message)
    reason = error.code or _USUAL_REASONS.get(error.status)
    named = {"reason": reason} if reason else {}
    return status(error.status, message=error.message, **named, **error.extra)


api = Api(
    "kube",
    "/kube/{cluster}",
    _render_error,
    iam=False,
    dry_run_parameter="dryRun",
    conditions=(
        "kube_forbidden",
        "kube_webhook_down",
        "kube_workload_fails",
        "operator_degraded",
        "removed_api_in_use",
    ),
)
