"""Which plans need a second person's approval. The rules live in the ledger, so that every
worker obeys them, whatever file it was started with."""

import json
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from ...ledger.store import Store, encode
from ...ledger.transitions import admin
from .patterns import matches_cluster
from .plan import Operation

DAY = 24 * 3600.0


@dataclass(frozen=True, order=True)
class Requirement:
    """One rule, for one risk. An empty account or cluster stands for any, and for none."""

    risk: str  # delete, replace or all
    account: str = ""  # an id
    cluster: str = ""  # a pattern

    def covers(self, operation: Operation, account: str) -> bool:
        account = operation.assignment.cluster.account if operation.assignment else account
        return (
            self.risk in ("all", *operation.risks)
            and self.account in ("", account)
            and (not self.cluster or matches_cluster(self.cluster, operation.clusters))
        )

    def __str__(self) -> str:
        account = f" in account {self.account}" if self.account else ""
        cluster = f" in clusters {self.cluster}" if self.cluster else ""
        return f"{self.risk}{account}{cluster}" if account or cluster else f"{self.risk} everywhere"


@dataclass(frozen=True)
class ApprovalRule:
    required_for: frozenset[str] = frozenset()  # everywhere
    expires_seconds: float = DAY
    scoped: frozenset[Requirement] = frozenset()
    version: str = "0"  # of the ledger's, which counts their changes

    @property
    def requirements(self) -> list[Requirement]:
        return sorted({*map(Requirement, self.required_for), *self.scoped})

    def covers(self, operations: Iterable[Operation], account: str) -> bool:
        requirements = self.requirements
        return any(each.covers(op, account) for op in operations for each in requirements)


def publish(
    store: Store, cloud: str, own: ApprovalRule, by: str, mode: admin.RulesMode, **notice: str
) -> ApprovalRule:
    """The rules in force, once a file's own have been given to the ledger. See `rules.lua`."""
    rules = [encode(astuple(each)) for each in own.requirements]
    stored = admin.rules(store, cloud, rules, own.expires_seconds, by, mode, **notice)
    return ApprovalRule(
        expires_seconds=DAY if stored.expiry is None else stored.expiry,
        scoped=frozenset(Requirement(*json.loads(each)) for each in stored.rules),
        version=stored.version,
    )
