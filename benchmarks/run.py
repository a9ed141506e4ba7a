"""Runs the benchmarks, Moorage and its peers in turn, and prints each figure with its spread.

python benchmarks/run.py [NAME ...] [--repeat 3] [--json] [--chart FILE]
"""

import argparse
import json
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

sys.path.insert(1, str(Path(__file__).parents[1] / "tests"))

import console
import drains
import guarding
import listing
import manifests
import provisioning
import rollouts
import scale
import silences
import throughput
from rich.console import Console
from rich.table import Table

RATE = "operations a second"


def side_by_side(count=1000, names=tuple(throughput.CONTENDERS)):
    """One round. A ratio compares neighbours in time, so that the machine's moods cancel out."""
    results = {name: throughput.CONTENDERS[name](count) for name in names}
    figures = {
        f"{name}: {what}": value for name, each in results.items() for what, value in each.items()
    }
    ours = results.pop("Moorage")[RATE]
    return figures | {f"Moorage over {name}": ours / each[RATE] for name, each in results.items()}


def against_dbos():
    figures = side_by_side(names=("Moorage", "DBOS on Postgres", "No engine"))
    return {what: value for what, value in figures.items() if "over" in what or RATE in what}


def redis_cpu():
    return {"ms an operation": throughput.moorage(1000)["store CPU ms each"]}


BENCHMARKS = {
    "throughput": side_by_side,
    "against-dbos": against_dbos,
    "redis-cpu": redis_cpu,
    "silences": silences.silences,
    "silences-late": partial(silences.silences, late_share=silences.LATE_SHARE),
    "five-pools": provisioning.five_pools,
    "five-pools-varying": provisioning.five_pools_varying,
    "five-pools-unscaled": partial(provisioning.five_pools, time_scale=1),
    "platform": provisioning.platform,
    "load-balancer": provisioning.load_balancer,
    "guard": guarding.overhead,
    "clusters": listing.clusters,
    "clusters-embedded": partial(listing.clusters, embedded=True),
    "drain": drains.beside_kubectl,
    "drain-growth": drains.growth,
    "manifest": manifests.beside_kubectl,
    "manifest-growth": manifests.growth,
    "rollout": rollouts.upgrade,
    "rollout-virtual": rollouts.upgrade_in_virtual_time,
    "many-waits": scale.many_waits,
    "growth": scale.growth,
    "long-history": scale.long_history,
    "flower": scale.flower,
    "console": console.long_history,
    "console-large-run": console.large_run,
    "more-workers": scale.more_workers,
    "queue-growth": provisioning.queue_growth,
    "recovery": scale.recovery,
    "false-takeovers": scale.false_takeovers,
    "start-up": provisioning.start_up,
}


def measure(names, repeat):
    samples = {name: defaultdict(list) for name in names}
    for round_number in range(1, repeat + 1):
        for name in names:
            print(f"round {round_number}: {name}", file=sys.stderr)
            for what, value in BENCHMARKS[name]().items():
                samples[name][what].append(value)
    return {
        name: {
            what: {"median": median(v), "min": min(v), "max": max(v)} for what, v in figures.items()
        }
        for name, figures in samples.items()
    }


def print_table(results):
    table = Table("Benchmark", "Figure", "Median", "Lowest", "Highest")
    for name, figures in results.items():
        for what, spread in figures.items():
            table.add_row(name, what, *(f"{value:.3g}" for value in spread.values()))
        table.add_section()
    Console().print(table)


def draw(figures, file):
    from matplotlib.figure import Figure

    rates = {
        name: figures[f"{name}: {RATE}"]
        for name in reversed(throughput.CONTENDERS)
        if name != "No engine"
    }
    medians = [rate["median"] for rate in rates.values()]
    spread = [
        [abs(rate[end] - rate["median"]) for rate in rates.values()] for end in ("min", "max")
    ]
    figure = Figure(figsize=(7, 2.4), layout="tight")
    axes = figure.subplots()
    colours = ["#1f6feb" if name == "Moorage" else "#9aa4b2" for name in rates]
    axes.bar_label(
        axes.barh(list(rates), medians, xerr=spread, color=colours), fmt="%.0f", padding=4
    )
    axes.set_xlabel("Operations a second on one worker (median, lowest and highest)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--chart", type=Path, help="draw the throughput figures to this PNG file")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark {min(unknown)}; choose from {', '.join(BENCHMARKS)}")
    results = measure(options.names or list(BENCHMARKS), options.repeat)
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        print_table(results)
    if options.chart and "throughput" in results:
        draw(results["throughput"], options.chart)


if __name__ == "__main__":
    main()
