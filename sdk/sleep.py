"""What the ledger remembers of a cluster that is asleep, so that it can be woken."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel


class Sleeper(BaseModel):
    """One object that was shrunk, such as a pool. This is a stored format."""

    size: int  # while it sleeps
    awake_size: int
    autoscaled: bool = False  # it was, and is to be again
    declared_size: int | None = None  # what its stack said then, which shows a later edit
    first_put_to_sleep_by: str = ""  # an operation's id
    put_to_sleep_by: str = ""  # the latest to do so


Sleepers = Mapping[str, Sleeper]  # those of one cluster, by object key


class SizeOf(NamedTuple):
    """The object whose size an attribute gives."""

    cluster_id: str
    key: str


def parse_sleepers(stored: Mapping[str, str]) -> dict[str, Sleeper]:
    return {key: Sleeper.model_validate_json(text) for key, text in sorted(stored.items())}
