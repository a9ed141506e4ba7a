"""Something that people should hear of, other than a change in a run's state."""

from typing import Any

from pydantic import BaseModel

from ...ledger import outbox
from ...ledger.store import Store
from ...ledger.target import Target


class Notice(BaseModel):
    type: str
    text: str  # for chat: a headline, then the details
    data: dict[str, Any]  # for webhooks


def announce(store: Store, target: Target, notice: Notice) -> None:
    outbox.announce(store, target.lane, notice.model_dump_json())
