"""The attributes of `http_resource`."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, model_validator

from ...durations import DURATION_FORM, duration_seconds
from ...sdk.attributes import Change, Spec, attribute
from .connection import check_header_names
from .expressions import Expression
from .texts import (
    AS_STRING,
    CREDENTIAL_NAME,
    STAND_INS,
    Credential,
    filled,
    path_of,
    text_of,
)


def _path(value: Any) -> Any:
    path_of(text_of(value), STAND_INS)
    return value


def _expression(value: Any) -> Any:
    Expression(text := text_of(value))
    return text


def _no_credential(text: Any) -> Any:
    if CREDENTIAL_NAME.search(name := Expression(text).last_field):
        raise ValueError(
            f"`{name}` is taken for a credential, and outputs are stored and shown. Leave it out"
        )
    return text


def _joinable(value: Any) -> Any:
    filled(value, masked=True)
    return value


def _duration(text: str) -> str:
    if not duration_seconds(text):
        raise ValueError(f"it is not a duration. {DURATION_FORM}")
    return text


Path = Annotated[Any, PlainValidator(_path), AS_STRING]
JmesPath = Annotated[Any, PlainValidator(_expression), AS_STRING]
Header = Annotated[Credential, AfterValidator(_joinable)]
Headers = Annotated[dict[str, Header], AfterValidator(check_header_names)]


class Pages(Spec):
    """How a list goes on. Without this, a `Link` header is followed."""

    next: JmesPath | None = None  # gives the next page's address
    cursor: JmesPath | None = None  # gives the value of `parameter` for the next page
    parameter: str | None = None
    offset: str | None = None  # the parameter that counts the items to skip
    number: str | None = None  # the parameter that numbers the pages
    more: JmesPath | None = None  # whether another page follows

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if sum(map(bool, (self.next, self.cursor, self.offset, self.number))) != 1:
            raise ValueError("give one of next, cursor, offset and number")
        if bool(self.cursor) != bool(self.parameter):
            raise ValueError("`cursor` goes with `parameter`, the query parameter that takes it")
        return self


class Find(Spec):
    get: Path
    pick: JmesPath = "@"
    headers: Headers = {}
    pages: Pages | None = None
    absent: list[Annotated[int, Field(ge=200, lt=500)]] | None = None

    @model_validator(mode="after")
    def _absence_is_telling(self) -> Self:
        if refusals := {401, 403, 408, 429}.intersection(self.absent or ()):
            raise ValueError(
                f"{min(refusals)} says nothing about what exists. Take it out of `absent`"
            )
        return self


class Write(Spec):
    methods: ClassVar = ("post", "put", "patch", "delete")

    post: Path | None = None
    put: Path | None = None
    patch: Path | None = None
    delete: Path | None = None
    body: Annotated[Any, AfterValidator(_joinable)] = None
    headers: Headers = {}
    repeatable: bool | None = None  # in place of the resource's

    @property
    def method(self) -> str:
        """Empty for a write that the resource does not declare."""
        return next((name for name in self.methods if getattr(self, name) is not None), "")

    @model_validator(mode="after")
    def _has_one_method(self) -> Self:
        given = [name for name in self.methods if getattr(self, name) is not None]
        if len(given) != 1:
            raise ValueError("give one of post, put, patch and delete, with the path")
        return self


class Update(Write):
    current: JmesPath | None = None  # whether the object is as wanted, in place of comparing


class Job(Spec):
    """Where the status of a write that was answered with 202 is, and how it is read."""

    address: JmesPath | None = None  # on that answer; default: its `Location`
    done: JmesPath | None = None  # these two on what the address gives
    failed: JmesPath | None = None


class HttpSpec(Spec):
    model_config = ConfigDict(hide_input_in_errors=True)

    connection: str = attribute("A connection with a `url`.", Change.RECREATE, min_length=1)
    key: str = attribute("What `${self.key}` gives. Moorage sets it.", Change.LOCAL, "")
    find: Find = attribute(
        "How to find the object without a write's answer. An edit that still picks the same "
        "object changes nothing.",
        Change.RECREATE,
    )
    id: JmesPath = attribute("JMESPath: the object's id.", Change.RECREATE, "id")
    create: Write = attribute(
        "The call that makes it. An edit changes nothing that exists.", Change.LOCAL
    )
    update: Update = attribute(
        "The call that changes it, with `create`'s body unless it has its own. Without this, "
        "whatever `find` picks is current.",
        Change.UPDATE,
        # Not None, which would mean that a stack cannot take it out again.
        default_factory=Update.model_construct,
    )
    delete: Write | None = attribute(
        "The call that deletes it. Without this, a destroy leaves it in place.", Change.LOCAL, None
    )
    ready: JmesPath | None = attribute(
        "JMESPath: whether the object is usable. Default: as soon as it is found.",
        Change.LOCAL,
        None,
    )
    failed: JmesPath | None = attribute(
        "JMESPath: whether waiting will not help. If it gives a text, the error quotes it.",
        Change.LOCAL,
        None,
    )
    outputs: dict[str, Annotated[JmesPath, AfterValidator(_no_credential)]] = attribute(
        "JMESPath by name: what references may use. Nothing else of the object is stored.",
        Change.LOCAL,
        {},
    )
    job: Job = attribute(
        "How to follow a write that is answered with 202.", Change.LOCAL, default_factory=Job
    )
    settle: Annotated[str, AfterValidator(_duration)] | None = attribute(
        "How long a write may take to show. Default: 5m.", Change.LOCAL, None
    )
    repeatable: bool = attribute(
        "The API itself refuses a duplicate, so a write that left no trace is sent again. "
        "Otherwise the run pauses for a verdict.",
        Change.LOCAL,
        False,
    )

    @cached_property
    def settle_seconds(self) -> float | None:
        return duration_seconds(self.settle) if self.settle else None
