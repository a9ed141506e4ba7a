"""Makes the checks of a whole plan, each once, and turns what they find into findings."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import get_args

from ...errors import InvalidInput
from ...ledger.store import LEDGER_FAILURES
from ...sdk.checks import CannotTell, Check, Concern, Level
from ...sdk.kind import ParentMissing
from ...transport.calls import CallFailed
from ...transport.session import Cloud
from ..model.findings import Finding, RefusedAhead

log = logging.getLogger(__name__)


class LookAhead:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._sources: list[tuple[str, Callable[[], Iterable[Check]]]] = []

    def add(self, resource: str, checks: Callable[[], Iterable[Check]]) -> None:
        """`checks` is not called until the plan is known to be sound in other ways."""
        self._sources.append((resource, checks))

    def findings(self) -> list[Finding]:
        """The gravest first. Raises `RefusedAhead` if any is a refusal."""
        found: dict[tuple[str, Concern], dict[str, None]] = defaultdict(dict)
        asked: dict[Check, list[tuple[str, Check]]] = defaultdict(list)
        for resource, checks in self._sources:
            try:
                for check in checks():
                    asked[check].append((resource, check))
            except Exception as error:
                found["plan", _not_made("what lies ahead", error)][resource] = None
        for check, askers in asked.items():
            together = tuple(each for _, each in askers)
            for concern in self._concerns(check, together):
                meant = {*map(id, concern.about or together)}  # they are all equal
                found[check.name, concern] |= {name: None for name, c in askers if id(c) in meant}
        findings = [
            Finding(
                check=name,
                level=concern.level,
                resources=[*resources],
                text=concern.text,
                cure=concern.cure,
            )
            for (name, concern), resources in found.items()
        ]
        findings.sort(key=lambda each: get_args(Level).index(each.level))
        if findings and findings[0].level == "refusal":
            raise RefusedAhead(findings)
        return findings

    def _concerns(self, check: Check, together: tuple[Check, ...]) -> Iterator[Concern]:
        try:
            yield from check.concerns(self._cloud, together)
        except Exception as error:
            yield _not_made(check.question(), error)


def _not_made(question: str, error: Exception) -> Concern:
    if isinstance(error, LEDGER_FAILURES):
        raise error
    if isinstance(error, CallFailed):
        why, cure = str(error.answer), error.advice
    elif isinstance(error, CannotTell | InvalidInput | ParentMissing):
        why, cure = str(error), "Check that yourself before you go ahead."
    else:  # its own text may quote a secret
        log.error("Unexpected error while checking %s", question, exc_info=error)
        why, cure = f"an unexpected {type(error).__name__}", "The worker's log has the details."
    about = error.about if isinstance(error, CannotTell) else ()
    return Concern("not_made", f"Could not check {question}: {why.rstrip('.')}.", cure, about)
