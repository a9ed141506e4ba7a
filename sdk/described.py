"""For a kind whose entry in a stack describes its calls, as `http_resource` does."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from itertools import count
from typing import TYPE_CHECKING, Any

from ..digests import digest

if TYPE_CHECKING:
    from .kind import StepContext


class DescribesItsCalls(ABC):
    """An optional base class. The planner then does four more things:

    - It sets the spec's `key`, which is unique to the resource and stays when that is renamed.
    - It calls `read` with the new spec too, since an edit may change how the object is read.
    - It takes an update to change the outputs, the id included.
    - It deletes no object that another resource of the stack finds in another way.
    """

    @abstractmethod
    def before_rendering(self, written: Any) -> Any:
        """The attributes as they were written, rearranged before any `${...}` is filled in."""

    @abstractmethod
    def named_outputs(self, attributes: Mapping[str, Any]) -> Collection[str]:
        """The outputs that the entry itself declares."""

    @abstractmethod
    def is_same_object(self, going: "StepContext[Any]", staying: "StepContext[Any]") -> bool:
        """Whether two resources that find an object of the same id find the same one."""


def new_key(stack: str, address: str, taken: Collection[str]) -> str:
    """It needs no ledger, so a stack that has lost its records can adopt its objects again.

    A resource that was moved away from this address has taken its key along.
    """
    keys = (f"moorage-{digest([stack, address, number])[:24]}" for number in count())
    return next(key for key in keys if key not in taken)
