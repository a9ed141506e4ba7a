"""Compares a stack with the ledger and the cloud, and gives the operations that make them agree."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ...errors import InvalidInput
from ...ledger import ownership
from ...ledger.ownership import Estate
from ...providers.ibm.resource_groups import resource_group_id
from ...sdk.kind import ParentMissing
from ...stacks.templates.references import references
from ...suggestions import suggestion
from ...transport.calls import CallFailed
from ...transport.session import Cloud
from ..model.plan import Plan, Record, Request
from .decisions import plan_resource
from .deletions import plan_deletions
from .freshness import Freshness
from .ordering import carry_children, order_operations
from .plan_builder import Draft
from .sole_owner import correct_key

MOST_PROBLEMS = 20


def plan_stack(request: Request, cloud: Cloud, estate: Estate) -> Plan:
    freshness = Freshness(estate, estate.now())
    draft = _draft(request, cloud, freshness, foreseen={})
    if any(draft.claimed.get(key, address) != address for key, address in draft.ceded.items()):
        # A later resource takes over what an earlier one describes too. No read is repeated.
        draft = _draft(request, cloud, freshness, foreseen=draft.claimed)
    if not draft.problems:
        plan_deletions(draft)
    if draft.problems:
        more = len(draft.problems) - MOST_PROBLEMS
        lines = [*draft.problems[:MOST_PROBLEMS], *([f"And {more} more."] if more > 0 else [])]
        raise InvalidInput("\n".join(lines))
    carry_children(draft)
    order_operations(draft)
    return draft.plan


def _draft(request: Request, cloud: Cloud, freshness: Freshness, foreseen: dict[str, str]) -> Draft:
    """All of the plan but its deletes and its order."""
    stack, estate = request.stack, freshness.estate
    assert stack
    holdings = estate.holdings(stack.name)
    records = {a: record for a, held in holdings.items() if (record := Record.parse(held.record))}
    draft = Draft(
        request,
        stack,
        cloud,
        estate,
        records={address: record for address, record in records.items() if record.kind},
        objects={address: held.objects for address, held in holdings.items()},
        resource_group_id=stack.resource_group_id,
        freshness=freshness,
        foreseen=foreseen,
    )
    draft.plan.summary.warnings += stack.warnings
    # An earlier release let a stack be forgotten while an action was at work under it.
    draft.plan.summary.warnings += [
        f"An action left {', '.join(draft.objects[address])} under {address}. Run that action "
        f"again, or give it up with `moorage forget {stack.name} '{address}'`."
        for address in sorted(records.keys() - draft.records.keys())
    ]
    _check_reach_of_what_is_owned(draft)
    _follow_moves(draft)
    for address in draft.records:
        with _blamed_on(draft, address):
            correct_key(draft, address)
    if request.action == "destroy":
        draft.to_delete.update(draft.records)
    else:
        if stack.resource_group and not stack.resource_group_id:
            draft.resource_group_id = resource_group_id(cloud, stack.resource_group)
        _plan_resources(draft)
        _plan_removed(draft)
        _keep_outputs(draft)
    return draft


def _check_reach_of_what_is_owned(draft: Draft) -> None:
    """Before anything is read, since a plan or its errors would show it."""
    for address, record in draft.records.items():
        ids = [record.place.facts.get("cluster_id", ""), *draft.objects[address].values()]
        try:
            draft.check_reach(record.place.run_locks, ids)
        except InvalidInput as error:
            raise InvalidInput(f"Stack {draft.stack.name} owns {address}. {error}") from None


def _follow_moves(draft: Draft) -> None:
    for address, resource in draft.stack.resources.items():
        old = resource.moved_from
        if (
            old in draft.records
            and address not in draft.objects
            and old not in draft.stack.resources
        ):
            assert old
            draft.records[address] = draft.records.pop(old)
            draft.objects[address] = draft.objects.pop(old)
            draft.moved[old] = address
            draft.plan.bookkeeping.append(ownership.move(old, address))
            draft.plan.summary.notes.append(f"{old} is now called {address}.")


def _plan_resources(draft: Draft) -> None:
    resources = draft.stack.resources
    for name in draft.request.replace:
        chosen = {address for address in resources if name in (address, address.partition("[")[0])}
        if not chosen:
            raise InvalidInput(
                f"--replace names {name}, which is not in the stack. {suggestion(name, resources)}"
            )
        draft.to_replace |= chosen
    for address, resource in resources.items():
        if all(needed in draft.values for needed in resource.needs):
            with _blamed_on(draft, address):
                plan_resource(draft, resource)


@contextmanager
def _blamed_on(draft: Draft, address: str) -> Iterator[None]:
    try:
        yield
    except (InvalidInput, ParentMissing) as error:
        draft.refuse(address, str(error))
    except CallFailed as error:
        raise CallFailed(error.answer, f"It was read for {address}. {error.advice}") from None


def _plan_removed(draft: Draft) -> None:
    removed = sorted(draft.records.keys() - draft.stack.resources.keys())
    if draft.request.prune:
        draft.to_delete.update(removed)
    else:
        draft.plan.summary.unpruned = removed
    draft.plan.summary.notes += [
        f"{address} went inline with its parent and was never read. It goes when the parent does."
        for address in sorted(
            draft.objects.keys() - draft.records.keys() - draft.stack.resources.keys()
        )
    ]


def _keep_outputs(draft: Draft) -> None:
    summary = draft.plan.summary
    summary.outputs = draft.stack.outputs
    unchanged: Mapping[str, Any] = {
        address: draft.values[address]
        for address in sorted(references(summary.outputs))
        if address in draft.values and address not in draft.applying
    }
    summary.values = {
        address: dict(draft.kind_of(address).shown(values)) for address, values in unchanged.items()
    }
