"""What all VPC calls share: the shape of errors and the `version` parameter."""

from datetime import date

from ..http.routing import Api, Call
from ..messages import ApiError, Response, reply

NEWEST_KNOWN_VERSION = "2026-10-07"
OLDEST_VERSION = "2019-01-01"
_USUAL_CODES = {
    400: "bad_request",
    401: "token_invalid",
    403: "not_authorized",
    404: "not_found",
    429: "rate_limit_exceeded",
}


def _render_error(error: ApiError, request_id: str) -> Response:
    code = error.code or _USUAL_CODES.get(error.status, "internal_error")
    entry = {"code": code, "message": error.message, **error.extra}
    return reply(error.status, {"errors": [entry], "trace": request_id})


def _check_version(call: Call) -> None:
    version = call.query.get("version")
    if not version:
        raise ApiError(400, "missing_version", "The version parameter is required.")
    try:
        well_formed = date.fromisoformat(version).isoformat() == version
    except ValueError:
        well_formed = False
    if not well_formed:
        raise ApiError(400, "invalid_version", "The version must have the form YYYY-MM-DD.")
    in_future = version > NEWEST_KNOWN_VERSION and version > call.world.timestamp("%Y-%m-%d")
    if in_future or version < OLDEST_VERSION:
        raise ApiError(400, "invalid_version_range", f"Version {version} is not served.")
    if call.query.get("generation", "2") != "2":
        raise ApiError(400, "bad_request", "The generation must be 2.")


api = Api(
    "vpc",
    "/v1",
    _render_error,
    check=_check_version,
    conditions=(
        "vpc_list_lags",
        "vpc_resource_fails",
        "lb_reads_active",
        "lb_maintenance",
        "lb_member_faulted",
    ),
)


def bad_field(code: str, field: str, message: str) -> ApiError:
    return ApiError(400, code, message, target={"name": field, "type": "field"})
