"""Plain calls to the simulator's VPC API under a virtual clock, with no product code between."""

import json
from urllib.parse import urlencode

from moorage.simulator import API_KEY, Request, Simulator

MONITOR = {"type": "http", "delay": 5, "timeout": 2, "max_retries": 2}
POOL = {"name": "web", "algorithm": "round_robin", "protocol": "http", "health_monitor": MONITOR}


class VpcCloud:
    def __init__(self, **options):
        self.now = 0.0
        self.simulator = Simulator(clock=lambda: self.now, **options)
        self.log_in()

    def log_in(self, key=API_KEY):
        self.key = key
        form = urlencode({"grant_type": "urn:ibm:params:oauth:grant-type:apikey", "apikey": key})
        answer = self.simulator.handle(Request("POST", "/identity/token", {}, form.encode()))
        self.token = answer.json()["access_token"]

    def wait(self, seconds=300):
        self.now += seconds
        self.log_in(self.key)

    def send(self, method, target, body=None, headers=None):
        patch = "merge-patch+" if method == "PATCH" else ""
        usual = {
            "authorization": f"Bearer {self.token}",
            "content-type": f"application/{patch}json",
        }
        content = b"" if body is None else json.dumps(body).encode()
        return self.simulator.handle(Request(method, target, usual | (headers or {}), content))

    def call(self, method, path, body=None, headers=None, version="2026-10-06", **query):
        target = f"/v1{path}?{urlencode({'version': version, 'generation': 2, **query})}"
        return self.send(method, target, body, headers)

    def get(self, path, **query):
        answer = self.call("GET", path, **query)
        assert answer.status == 200, answer.body
        return answer.json()

    def refusal(self, method, path, body=None, **options):
        answer = self.call(method, path, body, **options)
        assert answer.status >= 400, answer.body
        return answer.status, answer.json()["errors"][0]["code"]

    def start(self, path, **body):
        answer = self.call("POST", path, body)
        assert answer.status == 201, answer.body
        return answer.json()["id"]

    def make(self, path, **body):
        id = self.start(path, **body)
        self.wait()
        return id

    def network(self):
        vpc = self.make("/vpcs", name="shop")
        return vpc, self.make("/subnets", vpc={"id": vpc}, ipv4_cidr_block="10.240.0.0/24")
