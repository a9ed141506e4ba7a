"""Flower, the API and `moorage up` as real processes of a Fleet."""

import re

import httpx

from support.redis_server import wait_for

POOL = """
stack: shop
resources:
  edge:
    kind: ibm_container_worker_pool
    cluster: shop
    worker_pool_name: edge
    machine_type: b3c.4x16
    size_per_zone: 2
    timeout: 100h
    zones: [{zone: dal10, private_vlan_id: "1001"}]
"""


def printed(process, pattern):
    """The first group of the pattern, once the process has written it."""

    def found():
        match = re.search(pattern, process.log.read_text())
        assert match or process.poll() is None, process.log.read_text()
        return match

    return wait_for(found, pattern)[1]


def status_of(url):
    try:
        return httpx.get(url, trust_env=False, timeout=60).status_code
    except httpx.TransportError:
        return None


class FlowerProcess:
    """One that is listening for events."""

    def __init__(self, fleet, env=None):
        self.process = fleet.spawn("flower", "--port", 0, env=env)
        self.url = printed(self.process, r"Flower is at (http://[\d.]+:\d+)")
        kept = fleet.folder / "home" / "flower" / "login"
        self.login = (env or {}).get("FLOWER_BASIC_AUTH") or kept.read_text().strip()
        auth = tuple(self.login.split(":", 1))
        self.http = httpx.Client(base_url=self.url, auth=auth, trust_env=False, timeout=60)
        fleet.callback(self.http.close)
        wait_for(fleet.redis.client.pubsub_numpat, "Flower's subscription")

    def rows(self, search=""):
        """Those of steps."""
        found = self.http.get("/api/tasks", params={"search": search}).json()
        return [row for row_id, row in found.items() if "." in row_id]

    def runs(self):
        return self.http.get("/api/tasks", params={"search": "kwargs:row=run"}).json()

    def rows_when_all(self, run, *states):
        def settled():
            rows = self.rows(run.id)
            return all(row["state"] in states for row in rows) and rows

        return wait_for(settled, f"every row to be one of {states}")

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.process.log.read_text()
