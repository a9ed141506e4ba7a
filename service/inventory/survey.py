"""A worker's half of `moorage clusters`: reading the clusters of one account."""

import logging
import queue
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime

from ...errors import MoorageError
from ...ledger import surveys
from ...ledger.ownership import Ownership
from ...ledger.store import Store
from ...ledger.target import Target
from ...sdk.inventory import INVENTORIES, ListedCluster, has_tags
from ...transport.session import Cloud
from ...workflows.model.access_scope import hides
from ...workflows.model.ownership_errors import ACTIONS_OWNER, GUARD_OWNER
from ...workflows.model.results import unexpected
from .models import ClusterStatus, Question, Reply

log = logging.getLogger(__name__)

# Enough to keep up with the rate limit while each answer takes a second.
READS_AT_ONCE = 32
SIGN_OF_LIFE_SECONDS = 1.0


def answer(store: Store, lane: str, survey: str, session: Callable[[str], Cloud]) -> None:
    """`session` gives a patient view of a region, with the key of the lane's account."""
    if not (text := surveys.question(store, survey)):
        return
    question = Question.model_validate_json(text)
    owners = Ownership(store, Target.of_lane(lane).account_key)
    _Survey(question, session(question.region), owners).run(
        lambda reply: surveys.reply(store, survey, reply.model_dump_json())
    )


class _Survey:
    def __init__(self, question: Question, cloud: Cloud, owners: Ownership) -> None:
        self._selection, self._reach = question.selection, question.reach
        self._cloud, self._owners = cloud, owners
        self._today = datetime.fromtimestamp(owners.now(), UTC).date()

    def run(self, send: Callable[[Reply], bool]) -> None:
        """Stops early once `send` says that nobody is listening."""
        pool, ended = ThreadPoolExecutor(READS_AT_ONCE, "survey"), queue.SimpleQueue[Future]()

        def next_result() -> Future | None:
            while True:
                try:
                    return ended.get(timeout=SIGN_OF_LIFE_SECONDS)
                except queue.Empty:
                    if not send(Reply()):
                        return None

        try:
            pool.submit(self._list, pool).add_done_callback(ended.put)
            if not (listed := next_result()):
                return
            clusters, error = listed.result()
            send(Reply(total=len(clusters), rows=[ClusterStatus(error=error)] if error else []))
            for cluster in clusters:
                pool.submit(self._rows, cluster).add_done_callback(ended.put)
            for _ in clusters:
                if not ((read := next_result()) and send(Reply(read=1, rows=read.result()))):
                    return
            send(Reply(last=True))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _list(self, pool: ThreadPoolExecutor) -> tuple[list[ListedCluster], str]:
        """One sort of cluster may be listed though another cannot."""
        found: dict[str, ListedCluster] = {}
        problem = ""
        for listed in [pool.submit(listing, self._cloud) for listing in INVENTORIES.values()]:
            try:
                found |= {each.id: each for each in listed.result()}
            except Exception as error:
                problem = problem or _explained(error)
        wanted = [each for each in found.values() if self._selection.admits(each)]
        return [each for each in wanted if self._in_reach(each)], problem

    def _in_reach(self, cluster: ListedCluster) -> bool:
        if self._reach is None:
            return True
        if self._reach.clusters is None:  # limited to stacks: it sees where they have something
            return bool(self._stacks_in(cluster))
        return self._reach.includes(cluster, self._owners)

    def _rows(self, cluster: ListedCluster) -> list[ClusterStatus]:
        """None if it proves not to be selected. One that cannot be judged is kept, and marked."""
        selection = self._selection
        row = ClusterStatus(
            name=cluster.name,
            id=cluster.id,
            region=cluster.region,
            infrastructure=cluster.infrastructure,
            version=cluster.version,
            patch=cluster.patch or None,
            end_of_support=cluster.end_of_support,
            state=cluster.state,
            asleep=bool(self._owners.sleepers(cluster.id)),
            stacks=self._stacks_in(cluster),
        )
        if selection.tags or selection.with_tags:
            try:
                row.tags = cluster.tags(self._cloud)
                if not has_tags(row.tags, selection.tags):
                    return []
            except Exception as error:
                row.error = _explained(error)
        try:
            self._add_workers(row, cluster)
        except Exception as error:
            row.error = _explained(error)
        return [row] if row.error or not selection.outdated or row.is_behind(self._today) else []

    def _add_workers(self, row: ClusterStatus, cluster: ListedCluster) -> None:
        workers = cluster.workers(self._cloud)
        row.workers = len(workers)
        row.outdated = sum(each.outdated for each in workers)
        row.unhealthy = sum(each.unhealthy for each in workers)
        if self._selection.names_one:
            row.nodes = sorted(workers, key=lambda each: (each.pool, each.zone, each.id))
            row.pools = sorted(cluster.pools(self._cloud), key=lambda each: each.name)
            for pool in row.pools:
                if (owner := self._owners.owner(pool.key)) and self._is_shown(owner.stack):
                    pool.stack = owner.stack

    def _stacks_in(self, cluster: ListedCluster) -> list[str]:
        """The one that owns the cluster itself comes first."""
        own = self._owners.namings(cluster.key, cluster.id).values()
        inside = sorted({each.stack for each in self._owners.contents([cluster.id]).values()})
        stacks = dict.fromkeys([*(each.stack for each in own), *inside])
        return [stack for stack in stacks if self._is_shown(stack)]

    def _is_shown(self, stack: str) -> bool:
        stand_in = stack == ACTIONS_OWNER or stack.startswith(GUARD_OWNER)
        return not (stand_in or hides(self._reach, stack))


def _explained(error: Exception) -> str:
    if isinstance(error, MoorageError):
        return str(error)
    log.error("Unexpected error while listing clusters", exc_info=error)
    return unexpected(error)
