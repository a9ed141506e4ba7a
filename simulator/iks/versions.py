"""The versions on offer, and how they are spelled."""

from typing import NamedTuple


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    @property
    def openshift(self) -> bool:
        return self.major == 4

    @property
    def master(self) -> str:
        return self._spelled(1537)

    @property
    def worker(self) -> str:
        return self._spelled(1540)

    def _spelled(self, build: int) -> str:
        suffix = "_openshift" if self.openshift else ""
        return f"{self.major}.{self.minor}.{self.patch}_{build}{suffix}"


KUBERNETES = [Version(1, minor, 2 + 3 * (37 - minor)) for minor in range(29, 38)]
OPENSHIFT = [Version(4, minor, 35 + 4 * (21 - minor)) for minor in range(16, 22)]
DEFAULTS = (KUBERNETES[-2], OPENSHIFT[-1])


def parse(text: str) -> Version | None:
    """Only the minor version counts: the newest patch is always chosen."""
    if not text:
        return DEFAULTS[0]
    wanted = text.partition("_")[0].split(".")[:2]
    offered = OPENSHIFT if text.endswith("_openshift") else KUBERNETES
    return next((v for v in offered if [str(v.major), str(v.minor)] == wanted), None)
