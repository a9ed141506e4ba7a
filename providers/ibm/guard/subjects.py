"""What a guarded write is about, once its request has been read and its object located."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ....sdk.kind import Place
from ....sdk.steps import Look, Waiting

if TYPE_CHECKING:
    from ....transport.session import Cloud

# In a spelling, this stands for the id that the cloud gives.
NEW_ID = "{id}"


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A write that is sent once, in its turn, and whose answer is passed on as it is."""

    label: str  # such as `pool edge of cluster shop`
    place: Place
    verb: str = "change"
    # Says so while the load balancer that it changes is busy.
    busy: Callable[["Cloud"], Waiting | None] | None = None
    # The keys and ids of what it deletes, of what it empties, and of what it takes a part of.
    deletes: Sequence[str] = ()
    empties: Sequence[str] = ()
    part_of: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Create(Subject):
    verb: str = "create"
    resource_type: str  # in Terraform
    # Each way in which a state's id or a read may name it. The first is its import id.
    spellings: Sequence[str]
    # As a step's look, but `Send` only says that it is absent: the caller's own bytes are sent.
    look: Callable[["Cloud"], Look]
    id_from: Callable[[Any], str]  # given the body of a 2xx answer
    answer: Callable[["Cloud", str], Any]  # the body that the cloud gives for the one with this id
    # It has no read of its own that could be held, so its create is held until it shows.
    shows_in_parent: bool = False
    gets_albs_late: bool = False  # a classic cluster with no public VLAN


# Reads the cloud, given the body and the variable parts of the path. None: it is not guarded.
Locate = Callable[..., Subject | None]
