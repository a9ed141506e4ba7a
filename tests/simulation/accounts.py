"""One account: its key, what was in it at the start, and the checks on what happens in it."""

from moorage.config.settings import Settings
from moorage.ledger.target import NO_ACCOUNT, Target
from moorage.sdk.registry import APIS
from moorage.service.moorage import Moorage
from moorage.service.runs.run_service import RunService
from moorage.simulator.server import environment
from moorage.transport.session import Client
from support.samples import lay_ground
from support.sim_transport import SimulatorTransport


class Account:
    def __init__(self, simulation, account_id, api_key):
        cloud, scheduler = simulation.cloud, simulation.scheduler
        self.id, self.checks = account_id, None
        cloud.add_key(api_key, account_id)
        self.ground = lay_ground(cloud, scheduler.sleep, account_id, api_key)
        self.settings = Settings.from_env(environment(cloud) | {"IBMCLOUD_API_KEY": api_key})
        client = Client(
            self.settings,
            APIS,
            transport=SimulatorTransport(cloud, scheduler.sleep),
            clock=scheduler.now,
            sleep=scheduler.sleep,
        )
        target = Target(self.settings.cloud_id, False, client.account_id())
        self.lane, self.estate = target.lane, target.account_key
        keyless = Target(self.settings.cloud_id, False, NO_ACCOUNT)
        self.keyless_lane, self.estates = keyless.lane, (self.estate, keyless.account_key)
        moorage = Moorage._around(RunService.on(simulation.store, self.settings, client))
        self.moorage = moorage.acting_as("requester", "python")
