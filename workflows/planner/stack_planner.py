"""Compares a stack with the ledger and the cloud, and gives the operations that make them agree."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ...errors import InvalidInput
from ...ledger import ownership
from ...ledger.ownership import Ownership
from ...ledger.target import NO_ACCOUNT
from ...sdk.connections import connection_named
from ...sdk.kind import ParentMissing
from ...sdk.registry import kind_named
from ...stacks.templates.references import references
from ...suggestions import suggestion
from ...transport.calls import CallFailed
from ...transport.session import Cloud
from ..model.access_scope import closed_to_limited
from ..model.plan import Plan
from ..model.record import Record
from ..model.request import Request
from .create_or_update import plan_resource
from .deletions import plan_deletions
from .freshness import Freshness
from .interplay.duplicate_owners import correct_key
from .interplay.handovers import follow_keys
from .interplay.joint_changes import find_joint_changes, reasons_to_run
from .interplay.moved_objects import follow_objects
from .interplay.ordering import inline_children, order_operations
from .plan_builder import PlanBuilder
from .routes import follow_route

MOST_PROBLEMS = 20


def plan_stack(request: Request, cloud: Cloud, owners: Ownership) -> Plan:
    request.migrate()
    freshness = Freshness(owners, owners.now())
    builder = _build(request, cloud, freshness, claimed_before={})
    if any(
        builder.claimed.get(key, address) != address for key, address in builder.overlapped.items()
    ):
        # A later resource takes over what an earlier one describes too. No read is repeated.
        builder = _build(request, cloud, freshness, claimed_before=builder.claimed)
    joint = {} if builder.problems or request.action == "destroy" else find_joint_changes(builder)
    if joint:
        reasons = reasons_to_run(builder, joint)
        builder = _build(request, cloud, freshness, builder.claimed_before, reasons)
    if not builder.problems:
        plan_deletions(builder)
    if builder.problems:
        more = len(builder.problems) - MOST_PROBLEMS
        lines = [*builder.problems[:MOST_PROBLEMS], *([f"And {more} more."] if more > 0 else [])]
        raise InvalidInput("\n".join(lines))
    inline_children(builder)
    order_operations(builder, joint)
    for operation in builder.plan.operations:
        operation.version = kind_named(operation.kind).version
    kinds = {each.kind for each in (*builder.stack.resources.values(), *builder.records.values())}
    builder.plan.summary.unscoped = any(kind_named(kind).scope is None for kind in kinds)
    builder.plan.summary.findings = builder.ahead.findings()
    return builder.plan


def _build(
    request: Request,
    cloud: Cloud,
    freshness: Freshness,
    claimed_before: dict[str, str],
    must_run: dict[str, str] | None = None,
) -> PlanBuilder:
    """All of the plan but its deletes and its order."""
    stack, owners = request.stack, freshness.owners
    assert stack
    # A stack that has been in no account comes into the first that one of its runs is for.
    brought = {} if owners.account == NO_ACCOUNT else owners.in_no_account().holdings(stack.name)
    holdings = brought | owners.holdings(stack.name)
    records = {a: record for a, held in holdings.items() if (record := Record.parse(held.record))}
    builder = PlanBuilder(
        request,
        stack,
        cloud,
        owners,
        records={address: record for address, record in records.items() if record.kind},
        objects={address: held.objects for address, held in holdings.items()},
        freshness=freshness,
        claimed_before=claimed_before,
        must_run=must_run or {},
    )
    builder.plan.bookkeeping += [ownership.bring()] if brought else []
    builder.plan.summary.warnings += stack.warnings
    # An earlier release let a stack be forgotten while an action was at work under it.
    builder.plan.summary.warnings += [
        f"An action left {', '.join(builder.objects[address])} under {address}. Run that action "
        f"again, or give it up with `moorage forget {stack.name} '{address}'`."
        for address in sorted(records.keys() - builder.records.keys())
    ]
    for record in builder.records.values():
        record.usable_kind()
    _check_reach(builder)
    _follow_moves(builder)
    for address in builder.records:
        with _blamed_on(builder, address):
            correct_key(builder, address)
            follow_route(builder, address)
    if builder.problems:
        return builder
    if request.action == "destroy":
        builder.to_delete.update(builder.records)
    else:
        if stack.resource_group and not stack.resource_group_id:
            grouped = (
                each
                for each in stack.resources.values()
                if not connection_named(kind_named(each.kind), each.attributes)
            )
            for kind in dict.fromkeys(each.kind for each in grouped):
                builder.group_ids[kind] = kind_named(kind).group_id(cloud, stack.resource_group)
        follow_keys(builder)
        follow_objects(builder)
        _plan_resources(builder)
        _plan_removed(builder)
        _keep_outputs(builder)
    return builder


def _check_reach(builder: PlanBuilder) -> None:
    """Before anything is read, since a plan or its errors would show it."""
    if not (reach := builder.request.reach):
        return
    for address, record in builder.records.items():
        if record.connection:
            continue  # the requester's `connections` decide that
        ids = [record.place.facts.get("cluster_id", ""), *builder.objects[address].values()]
        try:
            kind = kind_named(record.kind)
            reach.check(kind, record.place.run_locks, builder.cloud, builder.owners, ids)
        except InvalidInput as error:
            raise InvalidInput(f"Stack {builder.stack.name} owns {address}. {error}") from None
    # The clusters of declared resources are judged later, as each is located.
    for address, resource in builder.stack.resources.items():
        kind = builder.kind_of(address)
        if kind.scope is None and not connection_named(kind, resource.attributes):
            raise InvalidInput(f"{address}: {closed_to_limited(resource.kind)}")


def _follow_moves(builder: PlanBuilder) -> None:
    for address, resource in builder.stack.resources.items():
        old = resource.moved_from
        if (
            old in builder.records
            and address not in builder.objects
            and old not in builder.stack.resources
        ):
            assert old
            builder.records[address] = builder.records.pop(old)
            builder.objects[address] = builder.objects.pop(old)
            builder.moved[old] = address
            builder.plan.bookkeeping.append(ownership.move(old, address))
            builder.plan.summary.notes.append(f"{old} is now called {address}.")


def _plan_resources(builder: PlanBuilder) -> None:
    resources = builder.stack.resources
    for name in builder.request.replace:
        chosen = {address for address in resources if name in (address, address.partition("[")[0])}
        if not chosen:
            raise InvalidInput(
                f"--replace names {name}, which is not in the stack. {suggestion(name, resources)}"
            )
        builder.to_replace |= chosen
    for address, resource in resources.items():
        if all(needed in builder.values for needed in resource.needs):
            with _blamed_on(builder, address):
                plan_resource(builder, resource)


@contextmanager
def _blamed_on(builder: PlanBuilder, address: str) -> Iterator[None]:
    try:
        yield
    except (InvalidInput, ParentMissing) as error:
        builder.refuse(address, str(error))
    except CallFailed as error:
        raise CallFailed(error.answer, f"It was read for {address}. {error.advice}") from None


def _plan_removed(builder: PlanBuilder) -> None:
    removed = sorted(builder.records.keys() - builder.stack.resources.keys())
    if builder.request.prune:
        builder.to_delete.update(removed)
    else:
        builder.plan.summary.unpruned = removed
    builder.plan.summary.notes += [
        f"{address} went inline with its parent and was never read. It goes when the parent does."
        for address in sorted(
            builder.objects.keys() - builder.records.keys() - builder.stack.resources.keys()
        )
    ]


def _keep_outputs(builder: PlanBuilder) -> None:
    summary = builder.plan.summary
    summary.outputs = builder.stack.outputs
    unchanged: Mapping[str, Any] = {
        address: builder.values[address]
        for address in sorted(references(summary.outputs))
        if address in builder.values and address not in builder.applying
    }
    summary.values = {
        address: dict(builder.kind_of(address).shown(values))
        for address, values in unchanged.items()
    }
