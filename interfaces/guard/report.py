"""What a guard did, for people and for `--json`."""

import threading
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, get_args

from ...service.guard.receipts import OpenReceipt

Tally = Literal["reads", "guarded_writes", "passed_writes", "refused"]
NO_CALLS = (
    "No call came through the guard. If the command did reach IBM Cloud, it was not guarded: "
    "providers before 1.34 need --single-region, and a remote run cannot be guarded."
)


class Report:
    def __init__(self) -> None:
        self.calls = Counter[Tally](dict.fromkeys(get_args(Tally), 0))
        self.runs: list[str] = []
        self._rescues: dict[tuple[str, str], None] = {}
        self._warnings: dict[str, str] = {}
        self._lock = threading.Lock()

    def count(self, what: Tally) -> None:
        with self._lock:
            self.calls[what] += 1

    def rescue(self, label: str, what: str) -> None:
        self._rescues[label, what] = None

    def warn(self, text: str, about: str = "") -> None:
        """Of the warnings about one thing, the last is kept."""
        self._warnings[about or text] = text

    def document(self, name: str, code: int, receipts: Sequence[OpenReceipt]) -> dict[str, Any]:
        total = self.calls.total()
        return {
            "name": name,
            "exit_code": code,
            "calls": {"total": total, **self.calls},
            "runs": list(self.runs),
            "rescues": [{"object": label, "text": what} for label, what in list(self._rescues)],
            "open_receipts": [receipt.model_dump(mode="json") for receipt in receipts],
            "warnings": [*self._warnings.values(), *([] if total else [NO_CALLS])],
        }
