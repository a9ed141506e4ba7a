"""Windows, freezes and health checks, as people write them and as runs store them."""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Annotated, Any, Self
from urllib.parse import quote
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ...durations import DURATION_FORM, duration_seconds
from ...errors import InvalidInput
from ...suggestions import quoted, suggestion
from ..templates.references import resolve
from ..templates.syntax import escape, parse, spell
from .cron import checked_cron, checked_timezone

CLUSTER_FACTS = ("name", "region", "account", "id")
LONGEST_SECONDS = 366 * 86400
MOST_CHECKS = 20
MOST_FREEZES = 200


def checked_duration(text: str) -> str:
    if not (seconds := duration_seconds(text)):
        raise ValueError(f"{quoted(text)} is not a duration. {DURATION_FORM}")
    if seconds > LONGEST_SECONDS:
        raise ValueError("give a year at most")
    return text


def checked_template(text: str) -> str:
    """A text in which only `${cluster.NAME}` is left to fill in."""
    try:
        paths = [piece for piece in parse(text) if not isinstance(piece, str)]
    except InvalidInput as error:
        raise ValueError(str(error)) from None
    known = [f"cluster.{fact}" for fact in CLUSTER_FACTS]
    for written in map(spell, paths):
        if written not in known:
            raise ValueError(f"${{{written[:60]}}} has no value here. {suggestion(written, known)}")
    return text


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | Mapping) else value


ONE_OR_MORE = BeforeValidator(_listed)
Duration = Annotated[str, Field(max_length=30), AfterValidator(checked_duration)]
Timezone = Annotated[str, AfterValidator(checked_timezone)]
Template = Annotated[str, Field(min_length=1, max_length=4000), AfterValidator(checked_template)]


class Written(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        serialize_by_alias=True,
        defer_build=True,
    )


class Window(Written):
    """When disruptive writes are permitted. At all other times they wait."""

    # Cached, since every attempt at an operation reads its window again.
    cron: Annotated[str, AfterValidator(lru_cache(64)(checked_cron))] = Field(
        description='When it opens, such as "0 22 * * tue,thu".'
    )
    lasts: Duration = Field(description="How long it stays open, such as 5h.")
    timezone: Timezone = Field("UTC", description="Such as Europe/Berlin.")

    def __str__(self) -> str:
        return f'"{self.cron}" for {self.lasts}, {self.timezone}'


def _moment(text: str) -> str:
    try:
        if not re.match(r"\d{4}-\d\d-\d\d($|[T ])", text):
            raise ValueError
        if not 1970 < datetime.fromisoformat(text).year < 9000:
            raise ValueError
    except ValueError:
        raise ValueError(
            f"{quoted(text)} is not a date. Write 2027-03-25, or 2027-03-25 18:00"
        ) from None
    return text


Moment = Annotated[
    str,
    BeforeValidator(lambda value: value.isoformat() if isinstance(value, date) else value),
    AfterValidator(_moment),
]


class Freeze(Written):
    """A time in which nothing is disrupted, whatever the window says."""

    begins: Moment = Field(alias="from", description="A date, or a date and a time.")
    to: Moment = Field(description="A date, which is included, or a date and a time.")
    timezone: Timezone | None = Field(None, description="Default: the window's, or UTC.")
    reason: str | None = Field(None, max_length=200, description="Shown while a run waits.")

    def span(self, default_zone: str) -> tuple[float, float]:
        zone = ZoneInfo(self.timezone or default_zone)
        begins, ends = map(datetime.fromisoformat, (self.begins, self.to))
        if len(self.to) == len("2027-03-25"):
            ends = datetime.combine(ends.date() + timedelta(days=1), time())
        begins, ends = (each.replace(tzinfo=each.tzinfo or zone) for each in (begins, ends))
        return begins.timestamp(), ends.timestamp()

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        begins, ends = self.span("UTC")
        if ends <= begins:
            raise ValueError("it ends before it begins. Swap `from` and `to`")
        return self

    def __str__(self) -> str:
        return f"{self.begins} to {self.to}" + (f" ({self.reason})" if self.reason else "")


def _connection_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError("give a name from `connections`, and not an address")
    return name


class HealthCheck(Written):
    """One question about a cluster's health. No data, or no answer, is never a pass."""

    connection: Annotated[str, AfterValidator(_connection_name)] = Field(
        description="The name of a connection with a `url`."
    )
    get: Template | None = Field(None, description="A path that must answer 2xx.")
    holds: Template | None = Field(
        None, description="With `get`: JMESPath that must be true of the answer's JSON."
    )
    promql: Template | None = Field(None, description="A comparison that must give a series.")

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if (self.get is None) == (self.promql is None):
            raise ValueError("give either `get`, a path, or `promql`, a query")
        if self.holds and not self.get:
            raise ValueError("`holds` goes with `get`. Put the comparison in the query itself")
        if self.get and (not self.get.startswith("/") or self.get.startswith("//")):
            raise ValueError("`get` is a path, such as /health. The connection has the address")
        if self.holds:
            _check_jmespath(_filled(self.holds, dict.fromkeys(CLUSTER_FACTS, "x"), str))
        return self

    def about(self, cluster: Mapping[str, str]) -> "HealthCheck":
        """With the cluster's facts filled in, each quoted so that it stays a value."""
        quoting = {"get": lambda text: quote(text, safe=""), "holds": _quoted, "promql": _quoted}
        filled = {
            name: escape(_filled(template, cluster, how))
            for name, how in quoting.items()
            if (template := getattr(self, name))
        }
        return self.model_copy(update=filled)

    def text_of(self, name: str) -> str:
        """What is sent, once `about` has filled it in."""
        return (getattr(self, name) or "").replace("$${", "${")

    def __str__(self) -> str:
        holds = f" holds {self.text_of('holds')}" if self.holds else ""
        question = f"GET {self.text_of('get')}{holds}" if self.get else self.text_of("promql")
        return f"{self.connection}: {question}"


def _filled(template: str, cluster: Mapping[str, str], quoting: Callable[[str], str]) -> str:
    return resolve(template, lambda _: {name: quoting(fact) for name, fact in cluster.items()})


def _quoted(text: str) -> str:
    return re.sub(r"""["'`\\]""", r"\\\g<0>", text)


@lru_cache(64)
def _check_jmespath(expression: str) -> None:
    import jmespath

    try:
        jmespath.compile(expression)
    except (ValueError, RecursionError) as error:
        why = str(error).partition("\n")[0].rstrip(":")
        raise ValueError(f"`holds` is not JMESPath, such as status == 'ok' ({why})") from None


Freezes = Annotated[tuple[Freeze, ...], ONE_OR_MORE, Field(max_length=MOST_FREEZES)]
HealthChecks = Annotated[tuple[HealthCheck, ...], ONE_OR_MORE, Field(max_length=MOST_CHECKS)]


class Conditions(Written):
    """What must hold before each disruptive write of a run."""

    window: Window | None = None
    freeze: Freezes = ()
    healthy: HealthChecks = ()

    def __bool__(self) -> bool:
        return bool(self.window or self.freeze or self.healthy)

    def about(self, cluster: Mapping[str, str]) -> "Conditions":
        return self.model_copy(update={"healthy": tuple(c.about(cluster) for c in self.healthy)})

    def in_words(self) -> list[str]:
        return [
            *([f"Window: {self.window}"] if self.window else []),
            *(f"Freeze: {each}" for each in self.freeze),
            *(f"Health check: {each}" for each in self.healthy),
        ]
