"""Minor versions: their order, those on offer, and how far nodes may trail their master."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from .....sdk.bodies import dig
from ..kinds.values import minor_version
from .calls import get, text
from .nodes import WorkerNode

if TYPE_CHECKING:
    from .....transport.session import Cloud


class Minor(NamedTuple):
    major: int
    minor: int
    openshift: bool

    @classmethod
    def of(cls, version: str) -> "Minor | None":
        number, _, openshift = minor_version(version).partition("_")
        major, _, minor = number.partition(".")
        return cls(int(major), int(minor), bool(openshift)) if number else None

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}{'_openshift' if self.openshift else ''}"

    @property
    def kubernetes(self) -> tuple[int, int]:
        """The Kubernetes release that it is, or that this OpenShift is built on."""
        return (1, self.minor + 13) if self.openshift else (self.major, self.minor)

    @property
    def supported_skew(self) -> int:
        """How many minor versions IBM lets a node trail a master of this version."""
        return 1 if self.openshift else 2

    @property
    def working_skew(self) -> int:
        """The same by Kubernetes' and OpenShift's own policies. Past it, nodes may stop working."""
        if self.openshift:
            return 1 if self.minor % 2 else 2  # two only between the even, long-lived versions
        return 3 if self.minor >= 28 else 2  # a kubelet before 1.25 may trail by only two


def oldest(nodes: Iterable[WorkerNode], master: Minor) -> Minor:
    """The version of the node that is furthest behind. One that is still new reports none."""
    versions = (Minor.of(node.version) for node in nodes if not node.deleting)
    return min([master, *filter(None, versions)])


def offered(cloud: "Cloud", like: Minor) -> list[Minor]:
    body = cloud.get(get("/v1/versions"))
    return sorted(
        Minor(int(text(entry, "major")), int(text(entry, "minor")), like.openshift)
        for entry in dig(body, "openshift" if like.openshift else "kubernetes") or ()
    )
