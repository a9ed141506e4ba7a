"""What a token or a chat user may see and do. Every remote request goes through here."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

from ...digests import digest
from ...errors import Forbidden, InvalidInput, NotFound
from ...ledger import reading
from ...ledger.ownership import Ownership
from ...ledger.target import NO_ACCOUNT
from ...ledger.transitions.rollouts import OrderVerb
from ...sdk.clusters import CLUSTER_ID, locked_clusters
from ...sdk.registry import ACTIONS, action_named
from ...stacks.model import DeclaredConnection, Stack
from ...stacks.rollouts.model import Rollout
from ...stacks.templates.references import SECRET_MARKER, leaves
from ...suggestions import quoted
from ...workflows.model.access_scope import AccessScope, closed_to_limited
from ...workflows.model.patterns import is_pattern, matches_cluster
from ...workflows.model.plan import Summary
from ...workflows.model.record import Record
from ...workflows.model.request import Request
from ..configuration.loading import Configuration
from ..configuration.sections import Grant, StackParams
from ..inventory import asking
from ..inventory.models import ClusterStatus, Selection
from ..runs.keyless import records_of
from ..runs.models import Event, Run, RunState, RunSummary
from ..runs.requests import action_request, stack_request
from ..runs.run_service import RunService, explained
from ..runs.starting import Start, check_idempotency_key
from ..runs.steering import no_such_run
from .connection_rules import may_use, refuse_variables, require_usable

ROLES = ("viewer", "operator", "approver", "admin")  # each may do what those before it may
_PAGE = 200


def _declared(file: Stack | Rollout) -> Mapping[str, DeclaredConnection]:
    return file.all_connections if isinstance(file, Rollout) else file.connections


class GrantedService:
    """The run service, as far as one grant allows. A run out of its reach does not exist for it."""

    def __init__(
        self, service: RunService, configuration: Configuration, grant: Grant, via: str
    ) -> None:
        self._service = service.for_others(configuration).acting_as(grant.name, via)
        self._configuration, self._region = configuration, service.settings.region
        self.grant = grant
        self._limited = grant.stacks is not None or grant.clusters is not None
        accounts = grant.accounts
        self._accounts = None if accounts is None else {*map(configuration.account_id, accounts)}

    def require(self, role: str, to: str) -> None:
        if ROLES.index(self.grant.role) < ROLES.index(role):
            raise Forbidden(
                f"{self.grant.name} has the role {self.grant.role}, and it takes {role} to {to}. "
                "An administrator sets roles in the service's configuration."
            )

    def require_starting(self) -> None:
        self.require("operator", "plan or start a run")

    def require_connections(self, names: Collection[str], declared: Collection[str] = ()) -> None:
        """`declared` are those that the caller wrote, and `names` all that the request uses."""
        require_usable(self.grant, names, declared)

    def start_stack(
        self,
        action: str,
        stack: Stack | Rollout,
        how: Start,
        prune: bool = False,
        replace: Sequence[str] = (),
    ) -> Run:
        """Apply or destroy a stack that the caller wrote."""
        self.require_connections((), _declared(stack))
        if stack.uses_secrets:
            self.require("admin", "send a stack that uses ${secret.*}")
        if action == "apply" and isinstance(stack, Stack) and self._keeps_secrets(stack):
            self.require("admin", "keep an earlier ${secret.*} with `ignore_changes`")
        return self._start(stack_request(action, stack, self._region, prune, replace), how)

    def apply_named(self, name: str, variables: Mapping[str, Any], how: Start, prune: bool) -> Run:
        """Apply a stack of the configuration, whose author is an administrator."""
        self.require_starting()
        try:
            if how.account is not None and self._configuration.declares(name, "account"):
                # Chat spells a variable in the same way. With named accounts, it is both.
                variables = {"account": how.account, **variables}
                how = (
                    how if self._configuration.accounts else dataclasses.replace(how, account=None)
                )
            stack = self._configuration.load_stack(StackParams(stack=name, variables={**variables}))
        except InvalidInput:
            self._require_listed("stack", name)  # the error would describe other people's stacks
            raise
        if isinstance(stack, Rollout):  # it comes with its author's connections and secrets
            self._require_listed("stack", name)
        refuse_variables(stack.connections, variables)
        if variables and _declared(stack) != stack.connections:
            # The rollout may hand a variable on to a connection of one of its stacks.
            self.require("admin", "set variables of a rollout whose stacks declare connections")
        if stack.uses_secrets and variables:
            # A variable could name the cluster or the namespace that the secret goes to.
            self.require("admin", "set variables of a stack that uses ${secret.*}")
        return self._start(stack_request("apply", stack, self._region, prune), how)

    def act(
        self, action: str, params: Mapping[str, Any], how: Start, region: str | None = None
    ) -> Run:
        request = action_request(action, params, region or self._region, bool(region))
        return self._start(request, how)

    def named_stacks(self) -> list[str]:
        return [name for name in self._configuration.stacks if self._lists("stack", name)]

    def summary(self, run_id: str) -> RunSummary:
        summary = self._service.summary(run_id)
        if not self._sees(summary):
            raise no_such_run(run_id)
        return summary

    def run(self, run_id: str) -> Run:
        self.summary(run_id)
        return self._service.run(run_id)

    def dry_run(self, run_id: str) -> Run:
        run = self.run(run_id)
        if not self._service.stored(run_id).dry_run:
            raise NotFound(f"{run_id} is a run, not a plan.")
        return run

    def events(self, run_id: str, after: int = 0) -> list[Event]:
        self.summary(run_id)
        return self._service.events(run_id, after)

    @explained
    def runs(
        self,
        *,
        stack: str | None = None,
        cluster: str | None = None,
        action: str | None = None,
        account: str | None = None,
        state: RunState | None = None,
        before: str | None = None,
        limit: int = 20,
    ) -> list[RunSummary]:
        if before:
            self.summary(before)
        if account is not None:
            self._service.targeting.account_id(account, self._accounts)
        wanted = (
            run
            for run in self._service.each_run(stack or cluster, account, state, before, _PAGE)
            if stack in (None, run.stack) and (cluster is None or run.cluster is not None)
            if action in (None, run.action) and self._sees(run)
        )
        return list(islice(wanted, limit))

    @explained
    def clusters(self, selection: Selection) -> list[ClusterStatus]:
        viewer = asking.Viewer(self._accounts, self._reach(), self._sees)
        return asking.clusters(self._service, selection, viewer)

    def _reach(self) -> AccessScope | None:
        if not self._limited:
            return None
        clusters = None if self.grant.clusters is None else sorted(self.grant.clusters)
        return AccessScope(stacks=sorted(self.grant.stacks or ()), clusters=clusters)

    def why_no_worker(self, run_id: str) -> str | None:
        self.summary(run_id)
        return self._service.why_no_worker(run_id, name_others=self._accounts is None)

    def approve(self, run_id: str, plan_hash: str | None = None) -> Run:
        return self._steering("approver", "approve", run_id).approve(run_id, plan_hash)

    def pause(self, run_id: str) -> Run:
        return self._steering("operator", "pause", run_id).pause(run_id)

    def cancel(self, run_id: str) -> Run:
        return self._steering("operator", "cancel", run_id).cancel(run_id)

    def resume(self, run_id: str, **verdict: Any) -> Run:
        service = self._steering("operator", "resume", run_id)
        self._require_connections_of(self._request_of(run_id))
        return service.resume(run_id, **verdict)

    def order(self, run_id: str, verb: OrderVerb, cluster: str) -> Run:
        service = self._steering("operator", f"{verb} a cluster of", run_id)
        self._require_connections_of(self._request_of(run_id))
        return service.order(run_id, verb, cluster)

    def override(self, run_id: str, lasts: str, reason: str) -> Run:
        service = self._steering("admin", "override the window of", run_id)
        return service.override(run_id, lasts, reason)

    def report(self, run_id: str) -> str:
        self.summary(run_id)
        return self._service.report(run_id)

    def _steering(self, role: str, verb: str, run_id: str) -> RunService:
        self.require(role, f"{verb} a run")
        self.summary(run_id)
        return self._service

    def _start(self, request: Request, how: Start) -> Run:
        self.require_starting()
        if request.rollout:
            self._require_may_roll_out(request.rollout)
        elif request.stack:
            self._require_listed("stack", request.stack.name)
        elif self._limited and not action_named(request.action).scope:
            raise Forbidden(closed_to_limited(request.action))
        else:
            self._require_listed("cluster", request.subject())
        request.reach = self._reach()
        self._require_connections_of(request)
        request.may_use = may_use(self.grant)
        key = how.idempotency_key
        check_idempotency_key(key)
        how = dataclasses.replace(how, idempotency_key=key and digest([self.grant.name, key]))
        return self._service.start(request, how, within=self._accounts, resume_on_same_key=False)

    def _require_may_roll_out(self, rollout: Rollout) -> None:
        """Its clusters and stacks are judged once its plan knows them."""
        if not self._limited or rollout.stack:
            return
        if not action_named(rollout.action).scope:
            raise Forbidden(closed_to_limited(rollout.action))
        if not self.grant.clusters:
            self._require_listed("cluster", "*")

    @explained
    def _request_of(self, run_id: str) -> Request:
        return Request.model_validate_json(reading.request_of(self._service.store, run_id) or "")

    @explained
    def _require_connections_of(self, request: Request) -> None:
        """Also those through which its stack owns something, since a plan reads that too."""
        if may_use(self.grant) is None:
            return
        names, service = request.connections_named(), self._service
        stack = request.stack.name if request.stack else ""
        for account, records in records_of(service.store, service.settings.cloud_id, stack):
            if self._reaches(account):
                names.update(filter(None, (record.connection for record in records)))
        self.require_connections(names)

    def _reaches(self, account: str) -> bool:
        return self._accounts is None or account in (*self._accounts, NO_ACCOUNT)

    @explained
    def _keeps_secrets(self, stack: Stack) -> bool:
        """The planner keeps any secret in its place. This says so sooner, and by role."""
        ignoring = [each for each in stack.resources.values() if each.ignore_changes]
        if not (ignoring and self._lists("stack", stack.name)):
            return False
        accounts = Ownership.all_in(self._service.store, self._service.settings.cloud_id)
        kept = [
            record.spec.get(name)
            for owners in accounts
            if self._reaches(owners.account)
            for resource in ignoring
            for address in filter(None, (resource.address, resource.moved_from))
            if (record := Record.parse(owners.record(stack.name, address)))
            for name in resource.ignore_changes
        ]
        return SECRET_MARKER in leaves(kept)

    def _lists(self, what: str, name: str) -> bool:
        if not self._limited:
            return True
        if what == "stack":
            return name in (self.grant.stacks or ())
        return any(matches_cluster(listed, [name]) for listed in self.grant.clusters or ())

    def _require_listed(self, what: str, name: str) -> None:
        if not self._lists(what, name):
            raise Forbidden(
                f"{self.grant.name} may not reach {what} {quoted(name)}. Name it exactly as the "
                f"`{what}s` of {self.grant.name} do, or ask an administrator to add it there."
            )

    @explained
    def _sees(self, run: RunSummary) -> bool:
        store = self._service.store
        if run.rollout:
            return self._sees_rollout(run)
        if self._accounts is not None:
            account = reading.account_of(store, run.id)
            if not self._reaches(account):
                return False
            if account == NO_ACCOUNT and not self._shares_connections(run):
                return False
        if run.stack is None:
            return not self._limited or self._sees_action(run, run.cluster or "")
        if not self._lists("stack", run.stack):  # a `during` stack goes with its rollout
            return bool(run.parent) and self._sees_parent(run.parent or "")
        if self.grant.clusters is None or run.requested_by == self.grant.name:
            return True
        # Someone else's run of the stack may go further than this caller may: only its plan tells.
        if (locks := reading.locks_of(store, run.id)) is None:
            return False
        if Summary.model_validate_json(reading.plan_summary_of(store, run.id)).unscoped:
            return False
        return all(self._lists("cluster", name) for _, name in locked_clusters(locks))

    def _sees_parent(self, run_id: str) -> bool:
        parent = reading.run(self._service.store, run_id)
        return bool(parent and self._sees_rollout(self._service.summary_of(parent)))

    def _sees_rollout(self, run: RunSummary) -> bool:
        """Only one who reaches every account, cluster and stack in it."""
        if self._accounts is None and not self._limited:
            return True
        rollout = self._request_of(run.id).rollout
        if not rollout or not all(map(self._reaches, rollout.account_names)):
            return False
        if not self._limited:
            return True
        stored = reading.plan_summary_of(self._service.store, run.id)
        if not (planned := Summary.model_validate_json(stored).rollout):
            return run.requested_by == self.grant.name
        if planned.unscoped or not all(self._lists("stack", name) for name in planned.stacks):
            return False
        if not rollout.stack and not (
            rollout.action in ACTIONS and action_named(rollout.action).scope
        ):
            return False
        listed = self.grant.clusters
        if listed is None:
            return bool(rollout.stack)
        return all(id in listed or self._lists("cluster", n) for id, n in planned.clusters.items())

    def _shares_connections(self, run: RunSummary) -> bool:
        """To a caller who is limited to some accounts, these stand in for the account of a run."""
        listed = may_use(self.grant)
        if listed is None or run.requested_by == self.grant.name:
            return True
        names = self._request_of(run.id).connections_named()
        return bool(names) and names.issubset(listed)

    def _sees_action(self, run: RunSummary, named: str) -> bool:
        if not (run.action in ACTIONS and action_named(run.action).scope):
            return False
        spelled_out = (each.lower() for each in self.grant.clusters or () if not is_pattern(each))
        if named.lower() in spelled_out:
            return True
        # An id may match a pattern that its cluster's name does not. The plan has the name.
        if locked := locked_clusters(reading.locks_of(self._service.store, run.id) or {}):
            return all(self._lists("cluster", name) for _, name in locked)
        may_be_id = CLUSTER_ID.fullmatch(named.lower()) and run.requested_by != self.grant.name
        return self._lists("cluster", named) and not may_be_id
