"""IAM tokens, renewed before they expire and after a 401."""

import base64
import math
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

from ....credentials import remember_issued
from ....errors import NO_KEY
from ....transport.calls import Call, CallFailed, Outcome, refusal
from ....transport.sending import Sender
from ....transport.sign_in import Authorization, SignIn
from ....transport.single_flight import SingleFlight
from ....transport.wire import Outgoing, may_pass
from .services import IAM, IBM_APIS
from .tokens import claimed_by

RENEW_AFTER_SHARE_OF_LIFE = 0.8
USUAL_LIFE_SECONDS = 3600.0
RENEWAL_GAP_SECONDS = 30.0  # between tries while IAM is down and the old token still works

TOKEN_CALL = Call(IAM, "POST", "/identity/token")
_HEADERS = {
    "content-type": "application/x-www-form-urlencoded",
    "authorization": "Basic " + base64.b64encode(b"bx:bx").decode(),  # a public client name
}
_GRANT = "urn:ibm:params:oauth:grant-type:"


class IamSignIn(SignIn):
    def __init__(self, sender: Sender) -> None:
        super().__init__(sender)
        self._settings, self._clock = sender.settings, sender.clock
        self._shared = SingleFlight[Authorization](sender.clock, capacity=1)
        self._latest: Authorization | None = None
        self._refresh_token = given.refresh_token if (given := self._settings.credentials) else ""
        self._account_id = ""

    def authorize(self, call: Call, region: str) -> Authorization:
        if call.api not in IBM_APIS:
            message = "an IAM token goes only to IBM Cloud's own services"
            raise refusal(call, "no credentials", message, f"Give {call.api} its own sign-in.")
        self.sender.wire.base_url(call, region)  # a refused endpoint is refused before any token
        return self._current()

    def _current(self) -> Authorization:
        latest = self._latest
        if latest and latest.current(self._clock()):
            return latest
        return self._shared.get("", -math.inf, self._renew, lambda a: a.current(self._clock()))

    def account_id(self) -> str:
        if not self._account_id:
            account_id = claimed_by(self._current().token)[0]
            if not account_id and self._settings.cloud_id == "ibm":
                advice = "Use an API key, or a token that was issued for an account."
                raise refusal(TOKEN_CALL, "no account", "the IAM token names no account", advice)
            self._account_id = account_id or "unnamed"  # a mock's token need not be a JWT
        return self._account_id

    def _renew(self) -> Authorization:
        old = self._latest
        try:
            auth = self._obtain()
        except CallFailed as failure:
            if failure.permanent or not old or old.rejected or self._clock() >= old.expires_at:
                raise
            retry_at = self._clock() + RENEWAL_GAP_SECONDS * self._settings.time_scale
            old.renew_at = min(retry_at, old.expires_at)
            return old
        self._latest = auth
        return auth

    def _obtain(self) -> Authorization:
        given = self._settings.credentials
        if given is None:
            advice = "Set IBMCLOUD_API_KEY where the worker runs, or try `moorage demo`."
            raise refusal(TOKEN_CALL, "no credentials", NO_KEY, advice)
        if given.cr_token_file:
            profile = {"profile_name": given.profile_name}
            if given.profile_id:
                profile = {"profile_id": given.profile_id}
            token = _cr_token(given.cr_token_file)
            return self._ask(grant_type=_GRANT + "cr-token", cr_token=token, **profile)
        if given.api_key:
            auth = self._ask(grant_type=_GRANT + "apikey", apikey=given.api_key)
        elif self._refresh_token and (self._latest or not given.access_token or given.profile_id):
            auth = self._ask(grant_type="refresh_token", refresh_token=self._refresh_token)
        else:
            auth = Authorization(
                self.sender.transport, given.access_token, variable="IBMCLOUD_IAM_TOKEN"
            )
            auth.renewable = bool(self._refresh_token)
        if given.profile_id:
            return self._ask(
                grant_type=_GRANT + "assume", access_token=auth.token, profile_id=given.profile_id
            )
        return auth

    def _ask(self, **form: str) -> Authorization:
        if not form.keys() & {"profile_id", "profile_name"}:
            form["response_type"] = "cloud_iam"
        wire, started = self.sender.wire, self._clock()
        url = wire.base_url(TOKEN_CALL, self._settings.region) + TOKEN_CALL.path
        content, timeout = urlencode(form).encode(), self._settings.read_timeout
        request = wire.request(TOKEN_CALL, url, _HEADERS, content, timeout)
        outgoing = Outgoing(TOKEN_CALL, request, self.sender.transport)
        answer = wire.retrying(lambda: wire.exchange(outgoing), may_pass)
        if answer.outcome is Outcome.REFUSED:
            raise CallFailed(answer, _advice(form))
        body = answer.body if isinstance(answer.body, dict) else {}
        token, life = body.get("access_token"), body.get("expires_in")
        if answer.outcome is not Outcome.ACCEPTED or not (isinstance(token, str) and token):
            message = answer.message or "it gave no token"
            raise CallFailed(replace(answer, outcome=Outcome.NOT_TAKEN, body=None, message=message))
        remember_issued(token)
        if "refresh_token" in form and isinstance(body.get("refresh_token"), str):
            self._refresh_token = body["refresh_token"] or self._refresh_token
            remember_issued(self._refresh_token)
        if not (isinstance(life, int | float) and life > 0):
            life = USUAL_LIFE_SECONDS
        renew_at = started + life * RENEW_AFTER_SHARE_OF_LIFE
        return Authorization(self.sender.transport, token, started, renew_at, started + life)


def _cr_token(file: str) -> str:
    """Read for each exchange, since the platform replaces it within the hour."""
    try:
        token, why = Path(file).read_text("utf-8-sig", errors="replace").strip(), "it is empty"
    except OSError as error:
        token, why = "", error.strerror
    if not token:
        message = f"there is no compute resource token in {file}: {why}"
        advice = "Mount one with the audience `iam`, and name it in IBMCLOUD_CR_TOKEN_FILENAME."
        raise refusal(TOKEN_CALL, "no credentials", message, advice)
    remember_issued(token)
    return token


def _advice(form: dict[str, str]) -> str:
    if "cr_token" in form:
        return (
            "Check the trusted profile's id or name, that it trusts this compute resource, and "
            "that the token's audience is `iam`."
        )
    if "profile_id" in form:
        return "Check IBMCLOUD_IAM_PROFILE_ID, and that the profile trusts this identity."
    if "refresh_token" in form:
        return "Renew IBMCLOUD_IAM_REFRESH_TOKEN, or set IBMCLOUD_API_KEY, where the worker runs."
    return ""
