"""A real worker is killed in the middle of a manifest, on a real API server."""

import threading
from collections import Counter

from support.fleet import Fleet
from support.kube_stacks import config_map, document, job
from support.kubeconfigs import through, write
from support.redis_server import wait_for
from support.world import load

JOBS, MAPS = 4, 60


def test_no_job_runs_twice(server, namespace, tmp_path):
    inside = f"namespaces/{namespace}"
    jobs, maps = f"/apis/batch/v1/{inside}/jobs", f"/api/v1/{inside}/configmaps"
    objects = [job(f"job-{number}", ttlSecondsAfterFinished=0) for number in range(JOBS)]
    objects += [config_map(f"map-{number}") for number in range(MAPS)]
    config = write(tmp_path / "config", server.kubeconfig | {"current-context": "test"})
    source = through(
        declared={"lab": {"kubeconfig": str(config)}},
        manifest=document("List", "all", items=objects),
        namespace=namespace,
        wait=False,
    )
    source = write(tmp_path / "stack.yaml", source)
    started, doomed, over = Counter(), [], threading.Event()

    def controller():
        """Each Job ends and goes at once. The first to start takes its worker with it."""
        while not over.wait(0.005):
            for name in (each["metadata"]["name"] for each in server.get(jobs)["items"]):
                while doomed:
                    doomed.pop().kill()
                started[name] += 1
                server.delete(f"{jobs}/{name}")

    with Fleet(tmp_path) as fleet:
        first = fleet.worker()
        run = fleet.moorage.apply(load(source))
        wait_for(lambda: server.get(maps)["items"], "the first object")
        first.kill()
        (thread := threading.Thread(target=controller)).start()
        try:
            doomed.append(second := fleet.spawn("worker"))
            second.wait(120)
            fleet.spawn("worker")
            if (run := fleet.finish(run)).state == "paused":
                assert run.pause_reason == "doubt"
                run = fleet.finish(fleet.moorage.resume(run.id, assume="done", operation="app"))
            wait_for(lambda: len(started) == JOBS and not server.get(jobs)["items"], "the Jobs")
        finally:
            over.set()
            thread.join()

        assert run.state == "succeeded", run.error
        assert not fleet.finish(fleet.moorage.apply(load(source))).operations
    assert list(started.values()) == [1] * JOBS
    assert len(server.get(maps)["items"]) == MAPS
