"""Time and calls for real kinds, against the simulator at scaled real durations."""

import random
import signal
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import mean, median

import psutil
from rig import cpu_seconds, family, megabytes

from moorage.simulator import vpc
from moorage.simulator.tables import DURATIONS
from support.fleet import Fleet
from support.iks_stacks import CLASSIC_ZONES, classic_pool
from support.world import EXAMPLES, load

POOL_SECONDS = sum(DURATIONS[f"iks.worker_{stage}"] for stage in ("listed", "provision", "deploy"))


@contextmanager
def _fleet(time_scale, worker=True, **options):
    with (
        tempfile.TemporaryDirectory() as folder,
        Fleet(Path(folder), time_scale, **options) as fleet,
    ):
        if worker and not options:
            fleet.worker()
        yield fleet


def _apply(fleet, stack):
    """The run, its seconds, and the reads and writes that it cost."""

    def calls():
        writes = fleet.sim.count(write=True) - fleet.sim.count("iam.*", write=True)
        return fleet.sim.count(write=False) - fleet.sim.count("iam.*", write=False), writes

    before = calls()
    run = fleet.moorage.wait(fleet.moorage.apply(stack).id, timeout=1800)
    assert run.state == "succeeded", run.error
    spent = [now - then for now, then in zip(calls(), before, strict=True)]
    return run, (run.stopped_at - run.created_at).total_seconds(), *spent


def _five_pools(cluster):
    pool = partial(classic_pool, cluster=cluster, zones=3)
    pools = {f"p{n}": pool(worker_pool_name=f"p{n}") for n in range(5)}
    return load({"stack": cluster, "resources": pools})


def five_pools(time_scale=0.1):
    stack = _five_pools("shop")
    with _fleet(time_scale) as fleet:
        fleet.sim.seed_cluster("shop", zones=CLASSIC_ZONES)
        _, seconds, reads, _ = _apply(fleet, stack)
        _, _, reads_again, writes_again = _apply(fleet, stack)
    return {
        "time over the critical path": seconds / time_scale / POOL_SECONDS,
        "reads": reads,
        "second apply: reads": reads_again,
        "second apply: writes": writes_again,
    }


class _Varying(dict):
    """The simulator's durations: each run has its own pace, and each worker strays from that."""

    pace, rng = 1.0, random.Random(0)

    def __getitem__(self, name):
        return super().__getitem__(name) * self.pace * self.rng.uniform(0.9, 1.1)


def five_pools_varying(time_scale=0.1, runs=4):
    """One run after another in one ledger. The cloud's own time is that of its slowest worker."""
    figures = []
    with _fleet(time_scale) as fleet:
        with fleet.sim.world() as cloud:
            durations = cloud.durations = _Varying(DURATIONS)
        for number in range(runs):
            cluster, durations.pace = f"shop{number}", durations.rng.uniform(0.85, 1.15)
            fleet.sim.seed_cluster(cluster, zones=CLASSIC_ZONES)
            known = {each.id for each in fleet.sim.inventory()}
            _, seconds, reads, _ = _apply(fleet, _five_pools(cluster))
            created = {effect.id: effect.time for effect in fleet.sim.effects("create")}
            new = [each for each in fleet.sim.inventory() if each.id not in known]
            own = max(each.usable_at - created[each.id] for each in new if each.id in created)
            figures.append((seconds / own, reads))
    (first_ratio, first_reads), *later = figures
    return {
        "first run: time over the cloud's own": first_ratio,
        "first run: reads": first_reads,
        "later runs: time over the cloud's own": mean(ratio for ratio, _ in later),
        "later runs: reads": mean(reads for _, reads in later),
    }


def platform(time_scale=0.025):
    """The critical path is the longest chain of dependencies, each link being the time from an
    object's create to its being usable, as the simulator recorded them."""
    with _fleet(time_scale) as fleet:
        run, seconds, _, _ = _apply(fleet, load(EXAMPLES / "platform.yaml"))
        created = {effect.id: effect.time for effect in fleet.sim.effects("create")}
        took = {i.id: i.usable_at - created[i.id] for i in fleet.sim.inventory() if i.id in created}
        owned = {
            each.resource: each.objects.values() for each in fleet.moorage.stacks()[0].resources
        }
    done_at = []
    for operation in run.operations:
        own = max(took.get(object_id, 0) for object_id in owned[operation.resource])
        done_at.append(own + max((done_at[needed] for needed in operation.needs), default=0))
    return {"time over the critical path": seconds / max(done_at)}


def load_balancer():
    resources = {
        "network": {"kind": "ibm_is_vpc", "name": "shop"},
        "subnet": {
            "kind": "ibm_is_subnet",
            "vpc": "${network.id}",
            "name": "shop",
            "zone": "us-south-1",
            "total_ipv4_address_count": 256,
        },
        "lb": {"kind": "ibm_is_lb", "name": "shop", "subnets": ["${subnet.id}"]},
    }
    health = {"health_type": "tcp", "health_delay": 5, "health_timeout": 2, "health_retries": 2}
    for port in (80, 8080):
        child, pool = {"lb": "${lb.id}"}, f"${{pool{port}.id}}"
        resources[f"pool{port}"] = (
            child
            | health
            | {
                "kind": "ibm_is_lb_pool",
                "name": f"p{port}",
                "protocol": "http",
                "algorithm": "round_robin",
            }
        )
        resources[f"listener{port}"] = child | {
            "kind": "ibm_is_lb_listener",
            "protocol": "http",
            "port": port,
            "default_pool": pool,
        }
        resources[f"members{port}"] = child | {
            "kind": "ibm_is_lb_pool_member",
            "for_each": ["10.240.0.8", "10.240.0.9"],
            "pool": pool,
            "port": port,
            "target_address": "${each.key}",
        }
    with _fleet(0.005) as fleet:
        _apply(fleet, load({"stack": "balancer", "resources": resources}))
        return {"provisioning cycles": sum(vpc.cycles(fleet.sim).values())}


def queue_growth(short=25, long=100):
    """Runs of one stack that are all requested before the worker looks at any."""
    with _fleet(0.001, worker=False) as fleet:
        fleet.sim.seed_cluster("shop")
        processes = fleet.worker(), fleet.redis.process

        def cost(count):
            name = f"q{count}"
            processes[0].send_signal(signal.SIGSTOP)
            for number in range(count):
                pool = classic_pool(worker_pool_name=name, zones=0, labels={"n": str(number)})
                run = fleet.moorage.apply(load({"stack": name, "resources": {"pool": pool}}))
            before = cpu_seconds(*processes)
            processes[0].send_signal(signal.SIGCONT)
            assert fleet.finish(run).state == "succeeded"
            return cpu_seconds(*processes) - before

        cost(2)  # or the short queue would pay for the imports
        few = cost(short)
        return {f"CPU for {long} runs over that for {short}": cost(long) / few}


def _peak_megabytes(process):
    """Of a command and all that it starts, together."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in family(process)))
        time.sleep(0.01)
    assert process.returncode == 0
    return peak / 1e6


def start_up():
    file = EXAMPLES / "worker-pools.yaml"
    with _fleet(1.0, embedded=True) as fleet:

        def seconds(*arguments):
            began = time.monotonic()
            assert fleet.run(*arguments).code == 0
            return time.monotonic() - began

        commands = {
            "--help": ["--help"],
            "validate": ["validate", file],
            "embedded plan": ["plan", file],
        }
        figures = {
            f"{name}, s": median(seconds(*words) for _ in range(3))
            for name, words in commands.items()
        }
        figures["embedded plan, MB"] = _peak_megabytes(fleet.spawn("plan", file))
    with _fleet(1.0, worker=False) as fleet:
        return figures | {"idle worker, MB": megabytes(fleet.worker())}
