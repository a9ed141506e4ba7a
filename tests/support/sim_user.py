"""A bare HTTP user of the simulator, under a virtual clock, for the simulator's own tests."""

import httpx

from moorage.simulator import API_KEY, Simulator
from support.sim_transport import SimulatorTransport

KEY_GRANT = "urn:ibm:params:oauth:grant-type:apikey"


class SimUser:
    def __init__(self, **options):
        self.now = 0.0
        self.sim = Simulator(clock=lambda: self.now, **options)
        transport = SimulatorTransport(self.sim, self.wait)
        self.http = httpx.Client(transport=transport, base_url="http://sim.invalid", timeout=120)
        self.log_in()

    def token(self, **form):
        return self.http.post("/identity/token", data=form)

    def log_in(self, key=API_KEY):
        answer = self.token(grant_type=KEY_GRANT, apikey=key).json()
        self.http.headers["Authorization"] = f"Bearer {answer['access_token']}"
        return answer

    def wait(self, seconds):
        self.now += seconds

    def settle(self):
        self.wait(10_000)
        self.log_in()

    def get(self, path, **query):
        return self.http.get(f"/global{path}", params=query)

    def send(self, method, path, /, **body):
        return self.http.request(method, f"/global{path}", json=body)

    def post(self, path, /, **body):
        return self.send("POST", path, **body)

    def sequence(self, read, seconds=3000):
        """The distinct values that `read` goes through, looked at every ten seconds."""
        seen = []
        for _ in range(seconds // 10):
            if [value := read()] != seen[-1:]:
                seen.append(value)
            self.wait(10)
        self.log_in()
        return seen


def refusal(answer):
    return answer.status_code, answer.json()["code"]
