"""The chat commands. Slack and `POST /v1/commands` share them."""

from dataclasses import replace
from inspect import getdoc
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from ...errors import InvalidInput
from ...sdk.registry import ACTIONS, action_named
from ...service.access.permissions import GrantedService
from ...service.inventory import wording
from ...service.inventory.models import ClusterStatus, Selection
from ...service.runs.models import Run, RunState, RunSummary
from ...service.runs.starting import Start
from ...service.runs.wording import headline, report
from ...stacks.yaml.validation import problems_in
from ...suggestions import quoted, suggestion
from .parsing import arguments, split, usage

_RUNS_LISTED = 10
_CLUSTER_LINES = 20
_ACCOUNT = "A name or an id. Needed if there are several accounts."
# What every action takes, beside its own parameters.
_PLACE = {"account": _ACCOUNT, "region": "The cluster's region."}


class Reply(BaseModel):
    text: str = Field(description="Plain text. Escape it for wherever you show it.")
    run: Run | None = Field(default=None, description="The run that was started, shown or steered.")
    runs: list[RunSummary] | None = None
    clusters: list[ClusterStatus] | None = None
    started: bool = Field(default=False, description="Whether the command asked for `run`.")


class _Command(BaseModel):
    def run_as(self, access: GrantedService, how: Start) -> Reply:
        raise NotImplementedError


class _Apply(_Command):
    """Apply a stack or rollout that the service's configuration names."""

    stack: str
    variables: dict[str, str] = Field(default_factory=dict)
    prune: bool = Field(False, description="Delete what was removed from the stack.")
    account: str | None = Field(None, description=_ACCOUNT, kw_only=True)

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        how = replace(how, account=self.account)
        run = access.apply_named(self.stack, self.variables, how, self.prune)
        return _about(access, run, started=True)


class _Runs(_Command):
    """List the latest runs."""

    state: RunState | None = Field(None, description="Such as running or awaiting_approval.")
    stack: str | None = None
    cluster: str | None = None
    account: str | None = Field(None, kw_only=True)

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        runs = access.runs(**dict(self), limit=_RUNS_LISTED)
        lines = ["The latest runs:", *map(headline, runs)] if runs else ["There are no such runs."]
        return Reply(text="\n".join(lines), runs=runs)


class _Clusters(_Command):
    """List clusters with their versions and health, or one cluster's pools."""

    name: str | None = Field(None, description="A name, an id, or a pattern such as dev-*.")
    account: str | None = Field(None, kw_only=True)
    region: str | None = Field(None, kw_only=True)
    version: str | None = Field(None, description="Of the master, such as 1.35.", kw_only=True)
    tag: list[str] = Field(default_factory=list, description="It must have them all.")
    outdated: bool = Field(False, description="Only those with something to update.")

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        rows = access.clusters(Selection.checked(**self.model_dump(exclude={"tag"}), tags=self.tag))
        # What needs a person comes first, since the rest may be cut off.
        urgent = sorted(rows, key=lambda row: (not row.error, not row.unhealthy, not row.outdated))
        lines = [line for row in urgent for line in (wording.one_line(row), *wording.details(row))]
        if (more := len(lines) - _CLUSTER_LINES) > 1:
            lines[_CLUSTER_LINES:] = [f"And {more} more lines. `moorage clusters` shows them all."]
        first = "The clusters:" if rows else "There are no such clusters."
        return Reply(text="\n".join([first, *lines]), clusters=rows)


class _Show(_Command):
    """Show a run and its operations."""

    run: str

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        return _about(access, access.run(self.run))


class _Approve(_Show):
    """Approve the plan of someone else's run."""

    plan: str | None = Field(None, description="Approve only if this is still the plan's hash.")

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        return _about(access, access.approve(self.run, self.plan))


class _Pause(_Show):
    """Stop a run's new writes."""

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        return _about(access, access.pause(self.run))


class _Resume(_Show):
    """Continue a paused or failed run."""

    operation: str | None = Field(None, description="The resource that `assume` is about.")
    assume: Literal["done", "not-done"] | None = Field(
        None,
        description="done or not-done: your verdict on a write whose outcome cannot be learned.",
        kw_only=True,
    )

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        run = access.resume(self.run, assume=self.assume, operation=self.operation)
        return _about(access, run)


class _Cancel(_Show):
    """Stop a run for good. Nothing is deleted."""

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        return _about(access, access.cancel(self.run))


class _Skip(_Show):
    """Leave one cluster out of a rollout."""

    cluster: str

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        return _about(access, access.order(self.run, "skip", self.cluster))


class _Retry(_Skip):
    """Go on with one cluster of a rollout that failed or was skipped."""

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        return _about(access, access.order(self.run, "retry", self.cluster))


class _Override(_Show):
    """Lift a run's window and freezes for a while, on the record."""

    lasts: str = Field(description="For how long, such as 2h.")
    reason: str = Field(description="Why, in quotes.")

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        return _about(access, access.override(self.run, self.lasts, self.reason))


class _Help(_Command):
    """List the commands, or explain one."""

    command: str | None = None

    def run_as(self, access: GrantedService, how: Start) -> Reply:
        if self.command:
            model = _model(self.command)
            fields = model.model_fields.items()
            described = [f"{name}: {f.description}" for name, f in fields if f.description]
            if self.command in ACTIONS:
                described += [f"{name}: {text}" for name, text in _PLACE.items()]
            return Reply(text="\n".join([_summary(model), usage(self.command, model), *described]))
        lines = ["Commands. `help COMMAND` has the options of each."]
        for name in (*ACTIONS, *_COMMANDS):
            lines += [usage(name, _model(name), optional=False), f"  {_summary(_model(name))}"]
        if stacks := access.named_stacks():
            lines.append(f"Stacks: {', '.join(stacks)}")
        return Reply(text="\n".join(lines))


_COMMANDS: dict[str, type[_Command]] = {
    "apply": _Apply,
    "clusters": _Clusters,
    "runs": _Runs,
    "show": _Show,
    "approve": _Approve,
    "pause": _Pause,
    "resume": _Resume,
    "cancel": _Cancel,
    "skip": _Skip,
    "retry": _Retry,
    "override": _Override,
    "help": _Help,
}


def run_command(access: GrantedService, text: str, idempotency_key: str | None = None) -> Reply:
    name, *words = split(text) or ["help"]
    name, how = name.lower().removeprefix("--"), Start(idempotency_key=idempotency_key)
    model = _model(name)
    if "--help" in words:
        return _Help(command=name).run_as(access, how)
    if name in ACTIONS:
        params = arguments(name, model, words, extra=tuple(_PLACE))
        region, how = params.pop("region", None), replace(how, account=params.pop("account", None))
        return _about(access, access.act(name, params, how, region), started=True)
    try:
        command = _COMMANDS[name].model_validate(arguments(name, model, words))
    except ValidationError as error:
        raise InvalidInput(f"{problems_in(error)}. Write: {usage(name, model)}") from None
    return command.run_as(access, how)


def _model(name: str) -> type[BaseModel]:
    if name in ACTIONS:
        return action_named(name)
    if name not in _COMMANDS:
        hint = f"{suggestion(name, [*ACTIONS, *_COMMANDS])} {ACTIONS.trouble_with(name)}".strip()
        raise InvalidInput(f"There is no command {quoted(name)}. {hint} `help` lists them.")
    return _COMMANDS[name]


def _summary(model: type[BaseModel]) -> str:
    return " ".join((getdoc(model) or "").partition("\n\n")[0].split())


def _about(access: GrantedService, run: Run, started: bool = False) -> Reply:
    if not run.stopped:
        run.detail = access.why_no_worker(run.id) or run.detail
    return Reply(text="\n".join([headline(run), *report(run)]), run=run, started=started)
