"""The approval rules in the ledger. Any configuration file adds some; only `loosen` drops any."""

import json
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel

from ...ledger.store import Store
from ...ledger.target import Target
from ...ledger.transitions.admin import rule_changes
from ...workflows.model.approvals import ApprovalRule, Requirement, publish
from ..notifications.notices import Notice


class RuleChange(BaseModel):
    at: datetime
    by: str
    added: list[str]
    removed: list[str]
    expiry_seconds: float


class Rules(BaseModel):
    rules: list[str]
    expiry_seconds: float
    looser_in_file: list[str]  # what `loosen` would do
    stricter_in_file: list[str]  # what the next run would add
    history: list[RuleChange]  # oldest first


@dataclass(frozen=True)
class ApprovalRules:
    store: Store
    target: Target
    own: ApprovalRule  # of this process's file
    by: str

    def tighten(self, *, once: bool = False) -> None:
        """Adds this process's rules. With `once`, not again, so that `loosen` is not undone."""
        publish(self.store, self.target.cloud, self.own, self.by, "add_once" if once else "add")

    def in_force(self) -> ApprovalRule:
        return publish(self.store, self.target.cloud, ApprovalRule(), self.by, "add")

    def describe(self) -> Rules:
        rules = self.in_force()
        return Rules(
            rules=[str(each) for each in rules.requirements],
            expiry_seconds=rules.expires_seconds,
            looser_in_file=self._looser_than(rules),
            stricter_in_file=[str(r) for r in self.own.requirements if r not in rules.scoped],
            history=[_change(each) for each in rule_changes(self.store, self.target.cloud)],
        )

    def loosen(self) -> None:
        """Make the file's rules the only ones."""
        looser = self._looser_than(self.in_force())
        notice = Notice(
            type="approvals.loosened",
            text="\n".join([f"{self.by} loosened the approval rules", *looser]),
            data={"by": self.by, "changes": looser},
        )
        told = {"lane": self.target.lane, "notice": notice.model_dump_json()} if looser else {}
        publish(self.store, self.target.cloud, self.own, self.by, "replace", **told)

    def _looser_than(self, rules: ApprovalRule) -> list[str]:
        own = self.own
        looser = [f"drop: {each}" for each in rules.requirements if each not in own.requirements]
        if own.requirements and own.expires_seconds > rules.expires_seconds:
            looser.append(f"allow {own.expires_seconds / 3600:g} h for an approval")
        return looser


def _change(stored: dict) -> RuleChange:
    def described(rules: list[str]) -> list[str]:
        return sorted(str(Requirement(*json.loads(each))) for each in rules)

    return RuleChange(
        at=stored["at"],
        by=stored["by"],
        added=described(stored["added"]),
        removed=described(stored["removed"]),
        expiry_seconds=stored["expiry"],
    )
