"""The base of every model that the ledger keeps as JSON."""

from typing import Any

from pydantic import BaseModel


class Unstorable(Exception):
    """A value from the cloud does not fit where it was to be kept. It counts as a failed read."""

    def __init__(self, what: str) -> None:
        super().__init__(f"an answer held a value that {what} cannot keep")


class Stored(BaseModel):
    """Kept in the ledger as JSON, without the fields that are at their defaults. So changing a
    default changes the meaning of stored data.

    Models that every attempt reads use default factories, as pydantic deep-copies a literal.
    """

    def stored(self) -> str:
        try:
            text = self.model_dump_json(exclude_defaults=True, by_alias=True, warnings=False)
            type(self).model_validate_json(text)  # or no process could ever read it back
        except ValueError:
            raise Unstorable(f"the ledger's {type(self).__name__.lower()}") from None
        return text


def included(names: str, **nested: Any) -> dict[str, Any]:
    """Pydantic's `include`, from field names with spaces between them."""
    return dict.fromkeys(names.split(), True) | nested
