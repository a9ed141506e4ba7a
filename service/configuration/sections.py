"""The sections of the file that MOORAGE_CONFIG names."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    model_validator,
)

from ...config.endpoints import checked_region
from ...config.secret_variables import note_secret_variables
from ...durations import DURATION_FORM, duration_seconds
from ...errors import InvalidInput
from ...stacks.conditions.cron import checked_cron, checked_timezone
from ...suggestions import quoted
from ..access.accounts import spelled_id

DAY = 24 * 3600.0


def _matching(pattern: str, expected: str) -> AfterValidator:
    """The message never repeats the value, which may be a secret pasted in the wrong place."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"give {expected}")
        return text

    return AfterValidator(check)


def _name(text: str) -> str:
    """In one spelling, since a name decides who may not approve."""
    name = unicodedata.normalize("NFC", text).strip()
    if not (0 < len(name) <= 100 and name.isprintable()):
        raise ValueError("give 1 to 100 printable characters")
    return name


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (seconds := duration_seconds(value)):
        raise ValueError(f"{quoted(value)} is not a duration. {DURATION_FORM}")
    return seconds


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", text):
        raise ValueError("give an address that starts with https:// or http://")
    if parts.username or parts.password:
        raise ValueError("take the user and password out of the address")
    _ = parts.port  # raises for one that is not a number
    return text


def _region(name: str) -> str:
    try:
        return checked_region(name)
    except InvalidInput as error:
        raise ValueError(str(error).rstrip(".")) from None


def _secret_variable(name: str) -> str:
    note_secret_variables(name)
    return name


def _not_empty(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise ValueError("list at least one, or remove the line to mean all of them")
    return names


ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

Name = Annotated[str, AfterValidator(_name)]
Names = Annotated[tuple[str, ...], ONE_OR_MORE]
AccountName = Annotated[str, _matching(r"[\w.-]+", "a name of letters, digits, _, . and -")]
ClusterPattern = Annotated[
    str, _matching(r"[^\s,]+", "one cluster or pattern in each entry, as in [shop, 'payments-*']")
]
Variable = Annotated[
    str,
    _matching(
        r"[A-Za-z_]\w*",
        "the name of an environment variable, such as JENKINS_TOKEN, without $ and not its value",
    ),
    AfterValidator(_secret_variable),
]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
Url = Annotated[str, AfterValidator(_url)]
Risks = Annotated[tuple[Annotated[Literal["delete", "replace", "all"], ANY_CASE], ...], ONE_OR_MORE]
Role = Annotated[Literal["viewer", "operator", "approver", "admin"], ANY_CASE]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    empty_means: ClassVar[Mapping[str, Any]] = {}

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        filled = {k: cls.empty_means.get(k) if v is None else v for k, v in data.items()}
        return {k: v for k, v in filled.items() if v is not None or k not in cls.model_fields}


class Grant(Section):
    """Who someone is, and what they may do. With no list, nothing is out of reach."""

    name: Name
    role: Role
    stacks: Names | None = None
    clusters: Names | None = None  # names, ids or patterns
    accounts: Names | None = None  # names or ids
    connections: Names | None = None  # without this list, only an administrator may use any

    # A list whose entries were all commented out must not lift the limit.
    empty_means: ClassVar[Mapping[str, Any]] = dict.fromkeys(
        ("stacks", "clusters", "accounts", "connections"), ()
    )


class Token(Grant):
    token_env: Variable


class SlackUser(Grant):
    id: Annotated[str, _matching(r"[UW][A-Z0-9]+", "a Slack member ID, such as U012AB3CD")]


class Account(Section):
    id: Annotated[
        str,
        _matching(r"[\w-]+", "an account's id, as `ibmcloud account show` prints it"),
        AfterValidator(spelled_id),
    ]
    key_env: Variable | None = None  # a worker that has it set serves the account


class ScopedApprovals(Section):
    """Applies where both lists match. One that is left out matches everything."""

    required_for: Annotated[Risks, Field(min_length=1)]
    accounts: Annotated[Names, AfterValidator(_not_empty)] | None = None  # names or ids
    clusters: (
        Annotated[tuple[ClusterPattern, ...], ONE_OR_MORE, AfterValidator(_not_empty)] | None
    ) = None

    empty_means: ClassVar[Mapping[str, Any]] = {"accounts": (), "clusters": ()}


class Approvals(Section):
    required_for: Risks = ()
    rules: tuple[ScopedApprovals, ...] = ()
    expiry: Seconds = DAY


class NamedStack(Section):
    file: Path  # relative to the configuration file
    variables: dict[str, Any] = {}


class Schedule(Section):
    name: Name
    cron: Annotated[str, AfterValidator(checked_cron)]
    timezone: Annotated[str, AfterValidator(checked_timezone)] = "UTC"
    action: str  # apply, destroy, check, or the name of an action
    params: dict[str, Any] = {}  # of the first three: StackParams
    account: str | None = None  # a name or an id
    region: Annotated[str, AfterValidator(_region)] | None = None  # default: the worker's
    # A slot that passed while no worker ran: let it go, or run the latest one late.
    missed: Annotated[Literal["skip", "run-once"], ANY_CASE] = "skip"


class StackParams(Section):
    """What a schedule applies, destroys or checks."""

    stack: str | None = None  # a name under `stacks`
    file: Path | None = None  # relative to the configuration file
    variables: dict[str, Any] = {}
    prune: bool = False

    @model_validator(mode="after")
    def _one_source(self) -> "StackParams":
        if (self.stack is None) == (self.file is None):
            raise ValueError("give either `stack`, a name under `stacks`, or `file`")
        return self


class Slack(Section):
    bot_token_env: Variable = Field(default="SLACK_BOT_TOKEN", validate_default=True)
    signing_secret_env: Variable | None = None  # commands by HTTP
    app_token_env: Variable | None = None  # commands by Socket Mode
    api_url: Url = "https://slack.com/api/"
    users: tuple[SlackUser, ...] = ()


class Webhook(Section):
    url: Url
    secret_env: Variable


class SlackChannel(Section):
    channel: str


class Notifications(Section):
    webhooks: tuple[Webhook, ...] = ()
    slack: SlackChannel | None = None


class Retention(Section):
    runs: Seconds = 90 * DAY


class ApiLimits(Section):
    max_body: ByteSize = Field(default=ByteSize(4 * 2**20), ge=1024)
    requests_per_minute: int = Field(default=1200, ge=1, le=100_000)  # for each token
    max_streams: int = Field(default=200, ge=1)  # open event streams, for each token and process
