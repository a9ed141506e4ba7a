"""The child that reads one account's clusters, and gives each to the first stage that matches."""

from functools import cache, partial

from ...errors import InvalidInput
from ...ledger import reading
from ...ledger.ownership import Ownership
from ...ledger.states import RunState
from ...ledger.transitions import rollouts
from ...sdk.inventory import ListedCluster, has_tags, list_clusters
from ...sdk.registry import ACTIONS, action_named
from ...stacks.rollouts.model import Rollout, Stage
from ...transport.session import Cloud
from ..model.patterns import is_pattern, matches_cluster
from ..model.request import Request
from ..model.results import Result
from ..model.rollouts.members import Listing, Member
from ..planner.admission import Admission


class ListingAdmission(Admission):
    def _admit(self) -> Result:
        lease, account = self.lease, self.lease.run.target.account
        if self.client.account_id() != account:
            return self._hold(RunState.PLANNING, "waits for a worker with its account", after=5)
        request = Request.model_validate_json(reading.request_of(lease.store, lease.run_id) or "")
        rollout = request.rollout
        assert rollout
        cloud = self.client.session(request.region, self.began, patient=True)
        stages = [stage for stage in rollout.stages if account in stage.account]
        clusters = [each for each in list_clusters(cloud) if each.state != "deleting"]
        chosen = cloud.each(partial(_stage_of, stages, cloud), clusters)
        owners, listing = Ownership(lease.store, lease.run.account_key), Listing()
        for cluster, stage in zip(clusters, chosen, strict=True):
            if stage is None:
                continue
            if request.reach and not request.reach.includes(cluster, owners):
                raise InvalidInput(
                    f"Stage {stage.name} takes in a cluster that the requester may not reach. "
                    "Narrow the stage, or ask an administrator to run this."
                )
            listing.members.append(_member(cluster, stage, account, rollout))
            if _is_ahead(cluster, rollout):
                listing.ahead.append(cluster.id)
        seen = [c for c in clusters if not request.reach or request.reach.includes(c, owners)]
        listing.found = {
            stage.name: [n for n in stage.clusters if any(_is_named(c, [n]) for c in seen)]
            for stage in stages
        }
        rollouts.advance(lease, listing.stored(), rollouts.Decisions(), state=RunState.SUCCEEDED)
        return Result("done", f"{len(listing.members)} clusters")


def _stage_of(stages: list[Stage], cloud: Cloud, cluster: ListedCluster) -> Stage | None:
    tags = cache(partial(cluster.tags, cloud))
    versions = {cluster.minor, cluster.minor.removesuffix("_openshift")}
    matching = (
        stage
        for stage in stages
        if not stage.region or cluster.region in stage.region
        if not stage.clusters or _is_named(cluster, stage.clusters)
        if not _is_named(cluster, stage.exclude)
        if not stage.version or versions.intersection(stage.version)
        if not stage.tags or has_tags(tags(), stage.tags)
    )
    return next(matching, None)


def _is_named(cluster: ListedCluster, listed: list[str] | tuple[str, ...]) -> bool:
    """A pattern is for names alone: an id is random, and could match by chance."""
    return any(
        matches_cluster(each, [cluster.name] if is_pattern(each) else [cluster.name, cluster.id])
        for each in listed
    )


def _member(cluster: ListedCluster, stage: Stage, account: str, rollout: Rollout) -> Member:
    return Member(
        name=cluster.name,
        id=cluster.id,
        account=account,
        account_name=rollout.account_names[account],
        region=cluster.region,
        version=cluster.version,
        stage=stage.name,
    )


def _is_ahead(cluster: ListedCluster, rollout: Rollout) -> bool:
    if rollout.action not in ACTIONS:
        return False
    return action_named(rollout.action).model_validate(rollout.params).is_past(cluster.minor)
