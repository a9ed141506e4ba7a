"""A webhook receiver that checks signatures, and a worker's periodic jobs in a `World`."""

import base64

import standardwebhooks
import yaml

from moorage.ledger.target import Target
from moorage.service.configuration.loading import load_configuration
from moorage.service.notifications.destinations import destinations
from moorage.service.notifications.notifier import Notifier
from moorage.service.schedules.scheduler import Scheduler
from support.scripted_http import ScriptedServer

SECRET = "whsec_" + base64.b64encode(b"a secret for the tests' webhooks").decode()
URL_TOKEN = "t0ken-in-the-address"


class Receiver(ScriptedServer):
    def __init__(self):
        super().__init__()
        self.answer((204, ""))
        self.webhook = {"url": f"{self.url}/hook?key={URL_TOKEN}", "secret_env": "HOOK_SECRET"}

    def answer(self, *replies):
        self.script("/hook", *replies)

    def payloads(self):
        verify = standardwebhooks.Webhook(SECRET).verify
        return [verify(request.body, request.headers) for request in self.calls("/hook")]

    def types(self):
        return [payload["type"] for payload in self.payloads()]

    def ids(self):
        return [request.headers["webhook-id"] for request in self.calls("/hook")]


def write_configuration(folder, **sections):
    path = folder / "moorage.yaml"
    path.write_text(yaml.safe_dump(sections))
    return path


def target_of(world):
    return Target(world.settings.cloud_id, world.settings.read_only, world.client.account_id())


class Jobs:
    """One worker's scheduler and notifiers."""

    def __init__(self, world, folder, **sections):
        self.configuration = load_configuration(write_configuration(folder, **sections))
        self.backend = world.service.for_others(self.configuration)
        target = target_of(world)
        self.scheduler = Scheduler(world.service, self.configuration, lambda: [target])
        self.notifiers = [
            Notifier(world.service, each) for each in destinations(self.configuration)
        ]

    def tick(self):
        for job in (self.scheduler, *self.notifiers):
            job.tick()
