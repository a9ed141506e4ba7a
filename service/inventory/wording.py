"""A cluster's status in a few words, for tables and for chat."""

from .models import ClusterStatus


def version_of(row: ClusterStatus) -> str:
    return f"{row.version} (patch waiting)" if row.patch else row.version


def state_of(row: ClusterStatus) -> str:
    return f"{row.state}, asleep" if row.asleep else row.state


def work_in(row: ClusterStatus) -> str:
    return ", ".join(f"{run.action} {run.state.replace('_', ' ')} ({run.id})" for run in row.runs)


def problem_of(row: ClusterStatus) -> str:
    if row.id:
        return f"Cluster {row.name} could not be read in full: {row.error}"
    account = f"Account {row.account}" if row.account else "An account"
    return f"{account} could not be listed in full: {row.error}"


def one_line(row: ClusterStatus) -> str:
    if not row.id:
        return problem_of(row)
    noun = "worker" if row.workers == 1 else "workers"
    counts = f"{row.workers} {noun}, {row.outdated} outdated, {row.unhealthy} unhealthy"
    parts = [
        version_of(row),
        row.end_of_support and f"supported until {row.end_of_support}",
        state_of(row),
        row.workers is not None and counts,
        row.stacks and f"stacks: {', '.join(row.stacks)}",
        row.tags and f"tags: {', '.join(row.tags)}",
        work_in(row),
        row.error and f"not read in full: {row.error}",
    ]
    return f"{row.name} ({row.account}, {row.region}): {'; '.join(p for p in parts if p)}"


def details(row: ClusterStatus) -> list[str]:
    """Each pool, followed by those of its workers that need something."""
    lines = []
    for pool in row.pools or ():
        size = "autoscaled" if pool.autoscaled else f"{pool.size} a zone"
        lines.append(f"  pool {pool.name}: {pool.flavor}, {size} in {', '.join(pool.zones)}")
        lines += (
            f"    {node.id}: {node.state}, {node.version}{', outdated' if node.outdated else ''}"
            for node in row.nodes or ()
            if node.pool == pool.name and (node.outdated or node.unhealthy)
        )
    return lines
