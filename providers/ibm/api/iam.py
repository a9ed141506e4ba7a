"""IAM tokens, renewed before they expire and after a 401."""

import base64
import json
import math
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlencode

import httpx

from ..config.settings import Settings
from .access import Access
from .calls import Call, CallFailed, Outcome, Service, refusal
from .single_flight import SingleFlight
from .wire import Outgoing, Wire, may_pass

RENEW_AFTER_SHARE_OF_LIFE = 0.8
USUAL_LIFE_SECONDS = 3600.0
RENEWAL_GAP_SECONDS = 30.0  # between tries while IAM is down and the old token still works

TOKEN_CALL = Call(Service.IAM, "POST", "/identity/token")
_HEADERS = {
    "content-type": "application/x-www-form-urlencoded",
    "authorization": "Basic " + base64.b64encode(b"bx:bx").decode(),  # a public client name
}
_GRANT = "urn:ibm:params:oauth:grant-type:"


class Tokens:
    def __init__(
        self,
        settings: Settings,
        wire: Wire,
        transport: httpx.BaseTransport,
        clock: Callable[[], float],
    ) -> None:
        self._settings = settings
        self._wire = wire
        self._transport = transport
        self._clock = clock
        self._shared = SingleFlight[Access](clock, capacity=1)
        self._latest: Access | None = None
        self._refresh_token = settings.credentials.refresh_token if settings.credentials else ""
        self._account_id = ""

    def access(self) -> Access:
        latest = self._latest
        if latest and latest.current(self._clock()):
            return latest
        return self._shared.get("", -math.inf, self._renew, lambda a: a.current(self._clock()))

    def account_id(self) -> str:
        if not self._account_id:
            account_id = _account_claim(self.access().token)
            if not account_id and self._settings.cloud_id == "ibm":
                advice = "Use an API key, or a token that was issued for an account."
                raise refusal(TOKEN_CALL, "no account", "the IAM token names no account", advice)
            self._account_id = account_id or "unnamed"  # a mock's token need not be a JWT
        return self._account_id

    def _renew(self) -> Access:
        old = self._latest
        try:
            access = self._obtain()
        except CallFailed as failure:
            if failure.permanent or not old or old.rejected or self._clock() >= old.expires_at:
                raise
            retry_at = self._clock() + RENEWAL_GAP_SECONDS * self._settings.time_scale
            old.renew_at = min(retry_at, old.expires_at)
            return old
        self._latest = access
        return access

    def _obtain(self) -> Access:
        given = self._settings.credentials
        if given is None:
            advice = "Set IBMCLOUD_API_KEY where the worker runs, or try `moorage demo`."
            raise refusal(TOKEN_CALL, "no credentials", "there is no IBM Cloud API key", advice)
        if given.api_key:
            access = self._ask(grant_type=_GRANT + "apikey", apikey=given.api_key)
        elif self._refresh_token and (self._latest or not given.access_token or given.profile_id):
            access = self._ask(grant_type="refresh_token", refresh_token=self._refresh_token)
        else:
            access = Access(self._transport, given.access_token, -math.inf, math.inf, math.inf)
            access.renewable = bool(self._refresh_token)
        if given.profile_id:
            return self._ask(
                grant_type=_GRANT + "assume", access_token=access.token, profile_id=given.profile_id
            )
        return access

    def _ask(self, **form: str) -> Access:
        if "profile_id" not in form:
            form["response_type"] = "cloud_iam"
        wire, started = self._wire, self._clock()
        url = wire.base_url(TOKEN_CALL, self._settings.region) + TOKEN_CALL.path
        content, timeout = urlencode(form).encode(), self._settings.read_timeout
        request = wire.request(TOKEN_CALL, url, _HEADERS, content, timeout)
        outgoing = Outgoing(TOKEN_CALL, request, self._transport)
        answer = wire.retrying(lambda: wire.exchange(outgoing), may_pass)
        if answer.outcome is Outcome.REFUSED:
            raise CallFailed(answer, _advice(form))
        body = answer.body if isinstance(answer.body, dict) else {}
        token, life = body.get("access_token"), body.get("expires_in")
        if answer.outcome is not Outcome.ACCEPTED or not (isinstance(token, str) and token):
            message = answer.message or "it gave no token"
            raise CallFailed(replace(answer, outcome=Outcome.NOT_TAKEN, body=None, message=message))
        wire.redactor.learn(token)
        if "refresh_token" in form and isinstance(body.get("refresh_token"), str):
            self._refresh_token = body["refresh_token"] or self._refresh_token
            wire.redactor.learn(self._refresh_token)
        if not (isinstance(life, int | float) and life > 0):
            life = USUAL_LIFE_SECONDS
        renew_at = started + life * RENEW_AFTER_SHARE_OF_LIFE
        return Access(self._transport, token, started, renew_at, started + life)


def _advice(form: dict[str, str]) -> str:
    if "profile_id" in form:
        return "Check IBMCLOUD_IAM_PROFILE_ID, and that the profile trusts this identity."
    if "refresh_token" in form:
        return "Renew IBMCLOUD_IAM_REFRESH_TOKEN, or set IBMCLOUD_API_KEY, where the worker runs."
    return ""


def _account_claim(token: str) -> str:
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        account_id = claims["account"]["bss"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
    return account_id if isinstance(account_id, str) and account_id.isprintable() else ""
