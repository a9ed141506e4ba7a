"""What a change takes away. Kinds and actions list it in their plans, and each destructive step
lists it again just before its write, so that the engine can compare the two."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Risk = Literal["delete", "replace"]


@dataclass(frozen=True)
class Loss:
    """It is stored with its operation. A field that is left out stands for any value."""

    # `shrink` removes some of an object's parts, and `replace` takes them down for new ones.
    verb: Literal["delete", "shrink", "replace"]
    key: str  # of the object
    text: str  # for people: "queue orders, with 3 messages"
    id: str = ""
    size: int | None = None  # its present size
    parts: tuple[str, ...] | None = None  # what is in it now, such as its nodes
    # The key of the object that `size` was read from, if that is another, such as its parent.
    size_of: str = ""
    # For a shrink: the attribute that holds the size, and its new value.
    attribute: str = ""
    new_size: int | None = None

    @property
    def risk(self) -> Risk:
        return "delete" if self.verb == "delete" else "replace"

    def covers(self, other: "Loss") -> bool:
        """Whether someone who agreed to this loss has agreed to the other."""
        return (
            (self.verb, self.key) == (other.verb, other.key)
            and (not self.id or other.id in ("", self.id))
            and (self.size is None or (other.size is not None and other.size <= self.size))
            and (
                self.parts is None or (other.parts is not None and {*other.parts} <= {*self.parts})
            )
        )


@dataclass(frozen=True)
class ReplacementWords:
    """What "replace" means for a kind or an action, for the errors that refuse one."""

    deletes: str = "This change deletes the present object"  # ", and it is protected."
    takes_down: str = "Replacing it would replace"  # followed by a resource that is inside it
    not_while_adopting: str = (
        "It cannot be adopted and replaced in one go. Adopt it as it is, then change it."
    )


def deletion(key: str, id: str = "", text: str = "") -> Loss:
    return Loss("delete", key, text or key, id)


def is_disruptive(losses: Iterable[Loss]) -> bool:
    return any(loss.risk == "replace" for loss in losses)
