"""A rollout after its file is read. It travels in a run's request, with its stacks inline."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from ...config.endpoints import checked_region
from ...durations import duration_seconds
from ...errors import InvalidInput
from ...suggestions import quoted
from ..conditions.model import (
    CLUSTER_FACTS,
    ONE_OR_MORE,
    Conditions,
    Duration,
    Freeze,
    Freezes,
    HealthChecks,
    Window,
    Written,
)
from ..model import DeclaredConnection, Stack

MOST_STAGES = 100
NAME = r"\w[\w.-]{0,59}"
# A stack is read once, before its clusters are known. These stand for their facts until then. They
# are plain words, so that they pass wherever a name does.
STAND_INS = {fact: f"zq{fact}ofcluster" for fact in CLUSTER_FACTS}
_STAND_IN = re.compile(f"zq({'|'.join(CLUSTER_FACTS)})ofcluster")
AS_WRITTEN = {fact: f"${{cluster.{fact}}}" for fact in CLUSTER_FACTS}


def with_facts(value: Any, cluster: Mapping[str, str]) -> Any:
    """A copy of JSON data, with the cluster's facts in place of their stand-ins."""
    if isinstance(value, str):
        return _STAND_IN.sub(lambda found: cluster[found[1]], value)
    if isinstance(value, dict):
        return {with_facts(k, cluster): with_facts(v, cluster) for k, v in value.items()}
    return [with_facts(each, cluster) for each in value] if isinstance(value, list) else value


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{quoted(text)} is not {expected}")
        return text

    return AfterValidator(check)


def _region(name: str) -> str:
    try:
        return checked_region(name)
    except InvalidInput as error:
        raise ValueError(str(error)) from None


def _amount(least: int) -> AfterValidator:
    def check(text: str) -> str:
        found = re.fullmatch(r"([0-9]{1,6}) ?(%?)", text)
        if not found or int(found[1]) < least or (found[2] and int(found[1]) > 100):
            raise ValueError(
                f"{quoted(text)} is not a count from {least} or a percentage, such as 5 or 20%"
            )
        return f"{int(found[1])}{found[2]}"

    return AfterValidator(check)


def _not_empty(values: tuple[str, ...]) -> tuple[str, ...]:
    if not values:
        raise ValueError("list at least one, or remove the line")
    return values


def _always(value: Any) -> Any:
    if isinstance(value, str) and value.lower() != "always":
        raise ValueError("give `always`, or a window such as {cron: '0 22 * * *', lasts: 5h}")
    return None if isinstance(value, str) else value


Name = Annotated[str, _matching(NAME, "a name of up to 60 letters, digits, _, . and -")]
Account = Annotated[str, _matching(r"[\w.-]+", "an account's name or id")]
Pattern = Annotated[str, _matching(r"[^\s,]+", "one name, id or pattern, as in [a, 'dev-*']")]
Tag = Annotated[str, _matching(r"[^,]+", "one tag, as in ['tier:web', 'team:shop']")]
Version = Annotated[
    str,
    _matching(r"[0-9]+\.[0-9]+(_openshift)?", "a minor version, such as 1.34 or 4.20_openshift"),
]
_SOME = AfterValidator(_not_empty)


class Stage(Written):
    """A cluster belongs to the first stage that matches it, in every way that the stage names."""

    name: Name
    account: Annotated[tuple[Account, ...], ONE_OR_MORE, _SOME] = Field(
        (), description="One account or several, by name or id."
    )
    region: Annotated[tuple[Annotated[str, AfterValidator(_region)], ...], ONE_OR_MORE, _SOME] = (
        Field((), description="Any of these regions.")
    )
    clusters: Annotated[tuple[Pattern, ...], ONE_OR_MORE, _SOME] = Field(
        (), description="Any of these names, ids or patterns."
    )
    tags: Annotated[tuple[Tag, ...], ONE_OR_MORE, _SOME] = Field(
        (), description="All of these tags."
    )
    version: Annotated[tuple[Version, ...], ONE_OR_MORE, _SOME] = Field(
        (), description="A master on any of these minor versions."
    )
    exclude: Annotated[tuple[Pattern, ...], ONE_OR_MORE] = Field(
        (), description="None of these names, ids or patterns."
    )
    at_once: Annotated[str, _amount(1)] = Field(
        "1", description="How many clusters change at a time: a count or a percentage."
    )
    tolerate: Annotated[str, _amount(0)] = Field(
        "0", description="How many may fail before the rollout stops: a count or a percentage."
    )
    soak: Duration | None = Field(
        None, description="How long its clusters must then stay healthy, such as 30m."
    )
    approve: bool = Field(False, description="Whether a second person must approve its start.")
    window: Annotated[Window | None, BeforeValidator(_always)] = Field(
        None, description="In place of the rollout's; `always` for none. Freezes still hold."
    )

    @model_validator(mode="after")
    def _chooses(self) -> Self:
        if not (self.account or self.region or self.clusters or self.tags or self.version):
            raise ValueError(
                "it chooses no clusters. Give account, region, clusters, tags or version; "
                'clusters: ["*"] takes all that are left'
            )
        return self

    def most_at_once(self, clusters: int) -> int:
        return max(math.ceil(_share(self.at_once, clusters)), 1)

    def most_failures(self, clusters: int) -> int:
        return math.floor(_share(self.tolerate, clusters))

    @property
    def soak_seconds(self) -> float:
        return duration_seconds(self.soak or "")


def _share(amount: str, of: int) -> float:
    return int(amount[:-1]) * of / 100 if amount.endswith("%") else int(amount)


class InnerStack(Written):
    """A stack that is applied for each cluster."""

    stack: Any = Field(description="A file's path, or the stack itself.")
    variables: dict[str, Any] | None = Field(None, description="They may use ${cluster.name}.")


class AppliedStack(InnerStack):
    prune: bool = Field(False, description="Delete what was removed from the stack.")


class RolloutFile(Written):
    """One change, for many clusters."""

    rollout: Name = Field(description="Its name. Rollouts of one name run one after another.")
    variables: Any = Field(None, description="Each variable's default; null makes it required.")
    connections: Any = Field(None, description="Addresses with their credentials, by name.")
    action: str = Field(description="Any action, or `apply`.")
    params: Any = Field(None, description="The action's, without `cluster`.")
    window: Annotated[Window | None, BeforeValidator(_always)] = None
    freeze: Freezes = ()
    healthy: HealthChecks = ()
    during: Any = Field(
        None, description="A stack to apply before each cluster, and destroy after."
    )
    stages: Annotated[tuple[Stage, ...], _SOME, Field(max_length=MOST_STAGES)]


class Rollout(BaseModel):
    """What `load_rollout` gives. Each stage has the window that applies to it."""

    name: str
    action: str  # apply, or the name of an action
    params: dict[str, Any] = {}  # of an action, with stand-ins
    stack: Stack | None = None  # what `apply` applies, with stand-ins
    prune: bool = False
    during: Stack | None = None  # with stand-ins
    freeze: tuple[Freeze, ...] = ()  # each with its time zone
    healthy: HealthChecks = ()
    stages: list[Stage]
    connections: dict[str, DeclaredConnection] = {}
    account_names: dict[str, str] = {}  # by id. Once it is requested, its stages have only ids
    file: str = ""
    warnings: list[str] = []

    @property
    def stacks(self) -> list[Stack]:
        return [each for each in (self.stack, self.during) if each]

    @property
    def needs_account(self) -> bool:
        return True

    @property
    def uses_secrets(self) -> bool:
        return any(each.uses_secrets for each in self.stacks)

    @property
    def all_connections(self) -> dict[str, DeclaredConnection]:
        """Also those that its stacks declare, under names that tell them apart."""
        inner = {f"{n} of {s.name}": each for s in self.stacks for n, each in s.connections.items()}
        return self.connections | inner

    def stage_named(self, name: str) -> Stage:
        return next(each for each in self.stages if each.name == name)

    def in_words(self) -> list[str]:
        """What holds for all of its stages."""
        lines = Conditions(freeze=self.freeze, healthy=self.healthy).in_words()
        if self.during:
            name = with_facts(self.during.name, AS_WRITTEN)
            lines.append(f"Stack {name} is applied before each cluster, and destroyed after it.")
        return lines

    def conditions_of(self, stage: Stage) -> Conditions:
        return Conditions(window=stage.window, freeze=self.freeze, healthy=self.healthy)

    def meaning(self) -> dict[str, Any]:
        """Without how its files were named or laid out."""
        cosmetic = {"file": True, "warnings": True}
        in_stack = cosmetic | {"resources": {"__all__": {"lines"}}}
        left_out = cosmetic | {"account_names": True, "stack": in_stack, "during": in_stack}
        return self.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
