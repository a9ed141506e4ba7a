"""What the actions that move a cluster to a newer version have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ....sdk.action import ActionPart, PlanContext
from ....sdk.attributes import Difference
from ....sdk.kind import Place, StepContext
from ....sdk.series import numbered, tidying
from ....sdk.steps import Step
from ....transport.session import Cloud
from ..iks.checks.upgrades import before_upgrading
from ..iks.kinds import values
from ..iks.reads.clusters import Cluster
from ..iks.reads.versions import Minor
from ..iks.steps.upgrade import Stage, Upgrade, UpgradeMemo
from . import terraform
from .base import ClusterAction


def _as_written(version: Any) -> Any:
    if isinstance(version, float):
        raise ValueError('give it as text, such as "1.30": as a number, that is 1.3')
    return version


Version = Annotated[
    values.Version,
    BeforeValidator(_as_written),
    Field(
        description="The minor version to reach, such as 1.36 or 4.21_openshift.", examples=["1.36"]
    ),
]
MaxUnavailable = Annotated[
    int,
    Field(description="How many of the cluster's workers may be down at once.", ge=1, examples=[2]),
]


class VersionAction(ClusterAction):
    """One part for each master update and each roll."""

    @abstractmethod
    def upgrade(self, cloud: Cloud, cluster: Cluster) -> Upgrade: ...

    def parts(
        self, context: PlanContext, upgrade: Upgrade, timeout: str | None, remark: str = ""
    ) -> list[ActionPart]:
        cluster, stages = upgrade.cluster, upgrade.route()
        locks = cluster.locks(exclusive=True)
        place = Place(key=cluster.key, facts=cluster.facts(), run_locks=locks)
        last_update = next((stage for stage in reversed(stages) if stage.what == "master"), None)
        version, parts = str(upgrade.master()[1]), []
        for stage in stages:
            before, version = version, stage.version
            change = Difference(attribute="kube_version", before=before, after=version)
            next_steps = [remark] if remark and stage == last_update else []
            if stage == last_update and not context.owner([cluster.key]).stack:
                what, kind = f"cluster {cluster.name}", terraform.cluster_type(cluster)
                next_steps.append(terraform.new_value(what, kind, "kube_version", version))
            parts.append(
                ActionPart(
                    resource=f"{cluster.name}/{stage.what}@{version}",
                    summary=_summary(upgrade, stage, first=not parts),
                    place=place,
                    differences=[] if before == version else [change],
                    losses=[upgrade.loss(stage, not parts)] if stage.what == "workers" else [],
                    memo=UpgradeMemo(stages=[stage]),
                    edits={"kube_version": version} if stage == last_update else {},
                    next_steps=next_steps,
                    timeout=timeout,
                    checks=[*before_upgrading(upgrade, stage, first=not parts)],
                    usual_seconds=upgrade.usual_seconds(stage, first=not parts),
                )
            )
        return parts

    def steps(self, context: StepContext[Any]) -> Iterator[Step]:
        return numbered(self._of(context).steps(context.memo))

    def undo(self, context: StepContext[Any]) -> Iterator[Step]:
        return tidying(self._of(context).undo(context.memo))

    def is_past(self, minor: str) -> bool:
        now, target = Minor.of(minor), Minor.of(getattr(self, "version", ""))
        return bool(now and target and now.major == target.major and now.minor > target.minor)

    def _of(self, context: StepContext[Any]) -> Upgrade:
        return self.upgrade(context.cloud, Cluster.from_facts(context.place.facts))


def _summary(upgrade: Upgrade, stage: Stage, first: bool) -> str:
    if stage.what == "master":
        return f"updates the master to {stage.version}, which cannot be undone"
    verb = "replaces" if upgrade.cluster.vpc else "reloads"
    count = len(upgrade.roll(stage.version, {}).outdated()) if first else "all"
    workers = f"{count} outdated worker{'' if count == 1 else 's'}"
    where = f" of pool {upgrade.pool}" if upgrade.pool else ""
    how = "" if upgrade.drain else ", without draining"
    return f"{verb} {workers}{where}, {upgrade.max_unavailable} at a time{how}"
