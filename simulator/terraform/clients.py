"""The provider's two HTTP clients, which differ in how long they wait and what they try again."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import httpx

TRIES = 11
POLL_SECONDS = 10
_VARIABLES = {"iks": "IBMCLOUD_CS_API_ENDPOINT", "vpc": "IBMCLOUD_IS_NG_API_ENDPOINT"}
_RETRIED = {"iks": (403, 429, 500, 503, 504), "vpc": (429, 500, 503, 504)}
_VPC_QUERY = {"version": "2025-01-01", "generation": "2"}


class Failed(Exception):
    def __init__(self, text: str, status: int = 0) -> None:
        super().__init__(text)
        self.status = status


@dataclass
class Provider:
    """One provider block. `sleep` is given the real cloud's seconds."""

    env: Mapping[str, str]
    transport: httpx.BaseTransport
    sleep: Callable[[float], object]
    region: str = "us-south"
    visibility: str = "public"
    api_key: str = ""
    mutexes: dict[str, object] = field(default_factory=dict)
    _token: str = ""

    def iks(self, method: str, path: str, body: Any = None, **query: str) -> Any:
        timeout = float(self.env.get("IC_TIMEOUT") or 60)
        return self._call("iks", method, f"{path}?{urlencode(query)}".rstrip("?"), body, timeout)

    def vpc(self, method: str, path: str, body: Any = None) -> Any:
        return self._call("vpc", method, f"{path}?{urlencode(_VPC_QUERY)}", body, 600)

    def wait_until(self, what: str, is_done: Callable[[], object], minutes: float = 90) -> None:
        for _ in range(round(minutes * 60 / POLL_SECONDS)):
            self.sleep(POLL_SECONDS)
            if is_done():
                return
        raise Failed(f"timeout while waiting for {what}")

    @contextmanager
    def mutex(self, name: str) -> Iterator[None]:
        mine = object()
        while self.mutexes.setdefault(name, mine) is not mine:
            self.sleep(2)
        try:
            yield
        finally:
            del self.mutexes[name]

    def _call(self, service: str, method: str, target: str, body: Any, timeout: float) -> Any:
        url, failure = self._address(service) + target, Failed("")
        content = b"" if body is None else json.dumps(body).encode()
        for number in range(TRIES):
            if number:
                self.sleep(5 if service == "iks" else min(2 ** (number - 1), 5))
            token = self._token or self._sign_in()
            headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
            try:
                answer = self._exchange(method, url, headers, content, timeout)
            except httpx.TransportError as error:
                failure = Failed(f"{method} {target}: {error}")
                if isinstance(error, httpx.TimeoutException) == (service == "iks"):
                    continue
                break
            if answer.is_success:
                try:
                    return answer.json() if answer.content else None
                except ValueError:
                    raise Failed(f"{method} {target}: the answer is not JSON") from None
            failure = Failed(f"{answer.status_code}: {_reason(answer)}", answer.status_code)
            if answer.status_code == 401:
                self._token = ""
            elif answer.status_code not in _RETRIED[service]:
                break
        raise failure

    def _exchange(
        self, method: str, url: str, headers: dict[str, str], content: bytes, timeout: float
    ) -> httpx.Response:
        limits = {"timeout": httpx.Timeout(timeout).as_dict()}
        request = httpx.Request(method, url, headers=headers, content=content, extensions=limits)
        answer = self.transport.handle_request(request)
        answer.read()
        return answer

    def _sign_in(self) -> str:
        key = self.api_key or self.env["IBMCLOUD_API_KEY"]
        form = urlencode({"grant_type": "urn:ibm:params:oauth:grant-type:apikey", "apikey": key})
        url = f"{self.env['IBMCLOUD_IAM_API_ENDPOINT']}/identity/token"
        self._token = self._exchange("POST", url, {}, form.encode(), 60).json()["access_token"]
        return self._token

    def _address(self, service: str) -> str:
        """The variable, and then the file. Unlike the provider, it never falls back on IBM's."""
        variable = _VARIABLES[service]
        if url := self.env.get(variable):
            return url
        document = json.loads(Path(self.env["IBMCLOUD_ENDPOINTS_FILE_PATH"]).read_text())
        return document[variable][self.visibility][self.region]


def _reason(answer: httpx.Response) -> str:
    try:
        body = answer.json()
        error = body["errors"][0] if "errors" in body else body
        return f"{error['code']}, {error.get('description') or error['message']}"
    except (ValueError, LookupError, TypeError):
        return answer.text[:200]
