"""What applying an object would do, as the server's dry run tells."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ....errors import InvalidInput
from ....sdk.bodies import at
from ....sdk.losses import Loss, deletion
from ....transport.calls import Answer, Outcome
from ..cluster_address import api_of
from ..documents import CRD
from ..drift import changed_fields
from ..printed import without
from . import answers
from .declared import Declared
from .discovery import is_built_in
from .identity import few
from .managers import handed_over

# Deleting one of these loses what it holds, which no document can bring back.
_HOLD_DATA = ("Namespace", CRD, "PersistentVolume", "PersistentVolumeClaim")


@dataclass
class Rehearsal:
    of: Declared
    answer: Answer | None  # None if the server may not be asked
    managed_fields: list[Any] = field(default_factory=list)  # to be set before the apply, if any
    immutable: list[str] = field(default_factory=list)  # fields that cannot change in place
    invalid: bool = False  # the document itself is wrong

    @property
    def remakes(self) -> bool:
        """Whether the object is to be deleted and made again."""
        identity = self.of.identity
        claims = at(self.of.live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        safe = is_built_in(identity.group) and identity.kind not in _HOLD_DATA
        changes = bool(self.immutable) and not self.invalid
        return changes and safe and claims != "Delete" and self.of.is_ours

    @property
    def losses(self) -> list[Loss]:
        each = self.of
        why = f"{each.identity} is made again, since {few(self.immutable)} is immutable"
        return [
            deletion(each.key, each.uid, f"the present {each.identity}"),
            Loss("replace", each.key, why, each.uid),
        ]

    @property
    def changes(self) -> list[str]:
        """The fields that would change, if the server has told."""
        if not (self.answer and self.answer.outcome is Outcome.ACCEPTED and self.answer.body):
            return []
        stored, result = (
            without(each or {}, ["status"]) for each in (self.of.live, self.answer.body)
        )
        return list(changed_fields(stored, result))


def rehearse(objects: list[Declared]) -> list[Rehearsal]:
    return objects[0].context.cloud.each(_rehearse, objects) if objects else []


def _rehearse(each: Declared) -> Rehearsal:
    before = None
    if each.exists and (previous := each.previous):
        with suppress(InvalidInput):  # it named a secret that the worker no longer has
            before = previous.wanted(bool(each.identity.namespace))
    handover = handed_over(each.live, before, each.wanted) if each.exists else []
    answer = api_of(each.context).dry_run(each.apply(force=bool(handover)))
    if answer is None:
        return Rehearsal(each, None, handover)
    causes = answers.invalid_fields(answer)
    clashing = [
        cause
        for cause in causes
        if each.exists and answers.rules_out_field(cause)
        if handed_over(each.live, before, each.wanted, [cause]) != handover
    ]
    immutable = [cause["field"] for cause in causes if each.exists and answers.is_immutable(cause)]
    if clashing:
        handover = handed_over(each.live, before, each.wanted, clashing)
    # Before a handover, the dry run still has the fields that the real apply will remove.
    others = {cause["field"] for cause in causes} - {*immutable}
    invalid = answers.is_typo(answer) or bool(others and not handover)
    return Rehearsal(each, answer, handover, list(dict.fromkeys(immutable)), invalid)
