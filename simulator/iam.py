"""IAM: API keys become tokens, and tokens name an account."""

import base64
import json
import math
import uuid
from typing import Literal
from urllib.parse import parse_qsl

from .http.routing import Api, Call, Identity
from .messages import ApiError, Request, Response, reply
from .world import World

API_KEY = "simulated-api-key"
ACCOUNT = "0123456789abcdef0123456789abcdef"
# Clock seconds, not scaled: clients compare a token's expiry with their own clock.
TOKEN_LIFETIME = 3600
Role = Literal["Viewer", "Editor", "Operator", "Administrator"]  # each may do what those before may


def _render_error(error: ApiError, request_id: str) -> Response:
    code = error.code or ("BXNIM0060E" if error.status >= 500 else "BXNIM0106E")
    body = {"errorCode": code, "errorMessage": error.message, "context": {"requestId": request_id}}
    response = reply(error.status, body)
    response.headers["Transaction-Id"] = request_id
    return response


api = Api(
    "iam", "/identity", _render_error, iam=False, conditions=("short_token", "token_expires_early")
)


class Iam:
    def __init__(self, world: World) -> None:
        self.accounts = {API_KEY: ACCOUNT}
        self.roles: dict[str, Role] = {}  # by key or profile
        self.profiles: dict[tuple[str, str], str] = {}  # the account, by profile and trusted token
        self.tokens: dict[str, tuple[Identity, float]] = {}
        self.refresh_tokens: dict[str, Identity] = {}
        self._world = world

    def identify(self, token: str) -> Identity | None:
        identity, expiry = self.tokens.get(token, (None, 0.0))
        return identity if self._world.now < expiry else None

    def authenticate(self, request: Request) -> Identity:
        if identity := self.identify(_bearer(request)):
            return identity
        raise ApiError(401, "", "The token is missing, expired or not valid.")

    def revoke(self, request: Request) -> None:
        self.tokens.pop(_bearer(request), None)

    def issue(self, identity: Identity) -> dict[str, object]:
        world = self._world
        lasts = claimed = TOKEN_LIFETIME
        if fault := world.faults.take("short_token"):
            lasts = claimed = max(1, math.ceil(world.scaled(fault.seconds_or(300))))
        elif fault := world.faults.take("token_expires_early"):
            lasts = world.scaled(fault.seconds_or(300))
        serial = len(self.refresh_tokens)
        issued = int(world.unix_time())
        iam_id = f"iam-ServiceId-{uuid.uuid5(uuid.NAMESPACE_OID, identity.key)}"
        claims = {
            "id": iam_id,
            "iam_id": iam_id,
            "jti": str(serial),
            "account": {"valid": True, "bss": identity.account},
            "iat": issued,
            "exp": issued + claimed,
            "iss": f"{world.base_url}/identity",
        }
        token = ".".join(map(_encode, ({"alg": "RS256", "typ": "JWT"}, claims, "simulated")))
        refresh_token = f"simulated-refresh-token-{serial}"
        self.tokens[token] = (identity, world.now + lasts)
        self.refresh_tokens[refresh_token] = identity
        return {
            "access_token": token,
            "refresh_token": refresh_token,
            "token_type": "Bearer",
            "expires_in": claimed,
            "expiration": issued + claimed,
            "scope": "ibm openid",
        }


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def _encode(part: object) -> str:
    return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")


@api.route("POST", "/token", "token", write=False)
def token(call: Call) -> Response:
    iam = call.world.service(Iam)
    form = dict(parse_qsl(call.request.body.decode(errors="replace")))
    match form:
        case {"grant_type": "urn:ibm:params:oauth:grant-type:apikey", "apikey": key}:
            if key not in iam.accounts:
                raise ApiError(400, "BXNIM0415E", "Provided API key could not be found.")
            identity = Identity(key, iam.accounts[key])
        case {"grant_type": "refresh_token", "refresh_token": refresh_token}:
            identity = iam.refresh_tokens.get(refresh_token)
        case {
            "grant_type": "urn:ibm:params:oauth:grant-type:assume",
            "access_token": access_token,
            "profile_id": profile,
        }:
            holder = iam.identify(access_token)
            identity = holder and Identity(profile, holder.account)
        case {"grant_type": "urn:ibm:params:oauth:grant-type:cr-token", "cr_token": cr_token}:
            profile = form.get("profile_id") or form.get("profile_name", "")
            account = iam.profiles.get((profile, cr_token))
            identity = Identity(profile, account) if account else None
        case _:
            raise ApiError(400, "BXNIM0106E", "The grant type or one of its fields is not valid.")
    if identity is None:
        raise ApiError(400, "BXNIM0407E", "The provided token is not valid.")
    call.identity = identity
    return reply(200, iam.issue(identity))
