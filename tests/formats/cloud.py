"""Brings today's simulator to the moment at which a release's ledger was written.

A tape holds what changed the cloud, and when. The ledger names objects by id, so a replay must give
the same ids, whatever else a later simulator draws and whatever a later Moorage reads.
"""

import hashlib
import re
import uuid
from collections import Counter
from functools import cache
from urllib.parse import urlencode

from moorage.simulator import API_KEY, Fault, Request

# Every id that `Cloud` hands out starts with this mark, by which `without_ids` knows it.
MARK = "f1d"
_ID = re.compile(rf"{MARK}[0-9a-f]{{5}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}|{MARK}[0-9a-f]{{4,}}")
_KEPT_HEADERS = ("content-type", "if-match", "x-region", "x-auth-resource-group")


@cache
def without_ids(text):
    """Also without the number of a pod, which depends on timing."""
    text = _ID.sub("<id>", re.sub(r"\br[0-9a-f]{12}\b", "<run>", text))
    return re.sub(r"\bweb-[0-9a-f]+\b", "web-<n>", text)


class Cloud:
    def __init__(self, world):
        self.sim, self.clock, self.tape = world.sim, world.clock, []
        self._draws, self._handle = Counter(), self.sim.handle
        with self.sim.world() as state:
            self._state = state
        state.hex, state.uuid = self._hex, lambda: str(uuid.UUID(self._hex(32)))
        self.sim.handle = self._taped

    def control(self, name, *arguments, **options):
        """Calls a method of the simulator, such as `seed_cluster`."""
        self.clock.sleep(1)
        self.replay([{"at": self.clock(), "control": name, "args": arguments, "options": options}])

    def replay(self, tape):
        for entry in tape:
            self.clock.time = entry["at"]
            if "control" not in entry:
                self._send_again(entry)
            elif entry["control"] == "add_faults":
                self.sim.add_faults(Fault(*entry["args"], **entry["options"]))
            else:
                getattr(self.sim, entry["control"])(*entry["args"], **entry["options"])
        self.tape += tape

    def ids(self):
        return sorted(item.id for item in self.sim.inventory())

    def _hex(self, digits):
        """From the moment, and not from one stream, in which any new draw would shift the rest."""
        moment = (round(self._state.now, 6), digits)
        self._draws[moment] += 1
        digest = hashlib.sha256(repr((moment, self._draws[moment])).encode()).hexdigest()
        return (MARK + digest)[:digits]

    def _taped(self, request):
        answer = self._handle(request)
        if request.method == "GET":
            # The simulator brings a cluster's nodes and pods up to date when they are read.
            changes = request.target.startswith("/kube/")
        else:
            changes = answer.status < 400 and not request.target.startswith("/identity/")
        if changes:
            headers = {
                name: request.headers[name] for name in {*_KEPT_HEADERS} & {*request.headers}
            }
            if "kube-token" in (token := request.headers["authorization"]):
                headers["authorization"] = token
            self.tape.append(
                {
                    "at": self.clock(),
                    "call": f"{request.method} {request.target}",
                    "headers": dict(sorted(headers.items())),
                    "body": request.body.decode(),
                }
            )
        return answer

    def _send_again(self, entry):
        form = urlencode(
            {"grant_type": "urn:ibm:params:oauth:grant-type:apikey", "apikey": API_KEY}
        )
        tokens = self._handle(Request("POST", "/identity/token", {}, form.encode())).json()
        headers = {
            "authorization": f"Bearer {tokens['access_token']}",
            "x-auth-refresh-token": tokens["refresh_token"],
        }
        method, target = entry["call"].split(" ", 1)
        request = Request(method, target, headers | entry["headers"], entry["body"].encode())
        answer = self._handle(request)
        refused = method != "GET" and answer.status >= 400
        assert not refused, f"the simulator now refuses {entry['call']}: {answer.body}"
