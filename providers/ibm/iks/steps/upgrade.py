"""Upgrading a cluster: master updates, with a roll wherever the nodes would fall too far behind."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from .....errors import InvalidInput
from .....sdk.losses import Loss
from .....sdk.series import section
from .....sdk.steps import Broken, Readiness, Ready, Step
from ....kubernetes.drain import Draining
from ..reads.clusters import Cluster
from ..reads.master import LiveCluster, live_cluster
from ..reads.nodes import list_nodes
from ..reads.versions import Minor, offered, oldest
from .master_update import MASTER_SECONDS, MasterMemo, is_updating, settled_master, update_master
from .roll import Roll, RollMemo, node_seconds

if TYPE_CHECKING:
    from .....transport.session import Cloud


class Stage(NamedTuple):
    what: Literal["master", "workers"]
    version: str


class UpgradeMemo(TypedDict, total=False):
    """Each stage also keeps its own memo here, under a key such as "master 1.35"."""

    stages: list[Stage]  # read back as plain lists


@dataclass(frozen=True)
class Upgrade:
    cloud: "Cloud"
    cluster: Cluster
    version: str | None  # None leaves the master where it is
    nodes: bool  # whether to roll the worker nodes too
    pool: str | None = None
    max_unavailable: int = 1
    drain: Draining = Draining.ON  # without it, the Kubernetes API is never called
    ignore_storage: bool = False

    def master(self) -> tuple[LiveCluster, Minor]:
        live = live_cluster(self.cloud, self.cluster)
        if isinstance(live, Broken) or live.deleting:
            raise InvalidInput(f"Cluster {self.cluster.name} is being deleted.")
        if (now := Minor.of(live.master_version)) is None:
            raise InvalidInput(
                f"Cluster {self.cluster.name} has no master version yet. Wait until it is deployed."
            )
        return live, now

    def route(self) -> list[Stage]:
        """What is left to do. Raises `InvalidInput` if the version cannot be reached."""
        live, now = self.master()
        target = self._target(now)
        behind = oldest(list_nodes(self.cloud, self.cluster), now)
        if target > now and not self.nodes and target.minor - behind.minor > target.working_skew:
            raise InvalidInput(
                f"A master on {target} would be {target.minor - behind.minor} minor versions ahead "
                f"of its oldest worker ({behind}), and nodes may stop working past "
                f"{target.working_skew}. Update the workers on the way, with `upgrade-cluster` "
                "or, in a stack, `update_all_workers: true`."
            )
        stages: list[Stage] = []
        if self.version and target == now and is_updating(live):
            stages.append(Stage("master", str(now)))
        while now < target:
            if self.nodes and now.minor + 1 - behind.minor > now.supported_skew:
                stages.append(Stage("workers", str(behind := now)))
            now = now._replace(minor=now.minor + 1)
            stages.append(Stage("master", str(now)))
        if self.nodes and (stages or self.roll(str(now), {}).outdated()):
            stages.append(Stage("workers", str(now)))
        return stages

    def loss(self, stage: Stage, first: bool) -> Loss:
        return self.roll(stage.version, {}).loss(known=first)

    def usual_seconds(self, stage: Stage, first: bool) -> list[float]:
        """Of each disruption in turn. After the first node, those that go together count once."""
        if stage.what == "master":
            return [MASTER_SECONDS]
        nodes = (
            self.roll(stage.version, {}).outdated()
            if first
            else list_nodes(self.cloud, self.cluster)
        )
        return [node_seconds(self.cluster)] * (1 + ceil((len(nodes) - 1) / self.max_unavailable))

    def losses(self) -> list[Loss]:
        stages = enumerate(self.route() if self.nodes else ())
        return [self.loss(stage, not number) for number, stage in stages if stage.what == "workers"]

    def roll(self, version: str, memo: RollMemo) -> Roll:
        settings = (self.pool, self.max_unavailable, self.drain)
        return Roll(self.cloud, self.cluster, memo, _minor(version), *settings)

    def steps(self, memo: UpgradeMemo) -> Iterator[Step]:
        """Takes the stages in `memo["stages"]`, or works them out first."""

        def work_out() -> Readiness:
            if not isinstance(live := settled_master(self.cloud, self.cluster), LiveCluster):
                return live
            memo["stages"] = self.route()
            return Ready()

        if "stages" not in memo:
            yield Step(name="work out the upgrade", progress=work_out)
        for what, version in memo.get("stages", ()):
            if what == "master":
                own = section(memo, f"master {version}", MasterMemo())
                yield update_master(
                    self.cloud, self.cluster, own, _minor(version), bool(self.drain)
                )
            else:
                own = section(memo, f"workers {version}", RollMemo())
                yield from self.roll(version, own).steps()

    def undo(self, memo: UpgradeMemo) -> Iterator[Step]:
        for what, version in memo.get("stages", ()):
            if what == "workers":
                yield from self.roll(version, memo.get(f"workers {version}", RollMemo())).undo()

    def _target(self, now: Minor) -> Minor:
        target = _minor(self.version) if self.version else now
        if target.major != now.major:
            raise InvalidInput(
                f"Cluster {self.cluster.name} runs {now}, and cannot move to {target}. "
                f"Give a version such as {now._replace(minor=now.minor + 1)}."
            )
        target = target._replace(openshift=now.openshift)
        if target < now:
            raise InvalidInput(
                f"The master of {self.cluster.name} is on {now}, and cannot go back to {target}. "
                f"Give {now} or a later version."
            )
        if target > now and (choices := offered(self.cloud, now)) and target not in choices:
            later = ", ".join(str(choice) for choice in choices if choice > now)
            raise InvalidInput(
                f"Version {target} is not on offer. "
                + (f"After {now} there are: {later}." if later else f"{now} is the newest.")
            )
        return target


def _minor(version: str) -> Minor:
    minor = Minor.of(version)
    assert minor, "versions are checked where they come in"
    return minor
