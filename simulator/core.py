"""The simulated cloud as one object: give it requests, break it, and ask what happened."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import TypeVar, get_args

from pydantic import PositiveInt

from . import apps, control, iam, iks, kube, presets, resource_groups, tagging, vpc
from .faults import Fault, Faults, unknown
from .http.gateway import Gateway
from .http.routing import Router
from .iam import ACCOUNT, API_KEY, Iam, Role
from .iks.controls import IksControls, named_cluster
from .messages import Request, Response
from .observation import CallRecord, Effect, Item
from .resource_groups import ResourceGroups, group_id
from .tables import DURATIONS, QUOTAS
from .world import World

APIS = (
    iam.api,
    iks.api,
    iks.graphql,
    resource_groups.api,
    tagging.api,
    vpc.api,
    kube.api,
    apps.api,
)
ROUTER = Router(APIS)
ROUTE_NAMES = frozenset(route.name for api in APIS for route in api.routes)
CONDITIONS = frozenset(kind for api in APIS for kind in api.conditions)
VIRTUAL_EPOCH = 1_800_000_000

N = TypeVar("N", int, float)


class Simulator(IksControls):
    """Thread-safe, and the same for the same seed, clock and requests. It never sleeps.

    `epoch` is the Unix time at the start: by default the real one under the default clock, and
    a fixed one under any other. `rate_limit` enforces IKS's and tagging's limits on calls.
    """

    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        time_scale: float = 1.0,
        seed: int = 0,
        base_url: str = "http://simulator.invalid",
        *,
        durations: Mapping[str, float] | None = None,
        quotas: Mapping[str, int] | None = None,
        rate_limit: bool = False,
        epoch: float | None = None,
    ) -> None:
        if epoch is None:
            epoch = time.time() if clock is time.monotonic else VIRTUAL_EPOCH
        self._clock = clock
        self._lock = threading.RLock()
        self._world = World(
            now=clock(),
            epoch=epoch,
            time_scale=time_scale,
            seed=seed,
            base_url=base_url,
            durations=_override("duration", DURATIONS, durations or {}),
            quotas=_override("quota", QUOTAS, quotas or {}),
            faults=Faults(seed, CONDITIONS, ROUTE_NAMES),
        )
        self._gateway = Gateway(self._world, ROUTER, rate_limit)

    @contextmanager
    def world(self) -> Iterator[World]:
        """The cloud's state, locked and brought up to the present."""
        with self._lock:
            self._world.advance(self._clock())
            yield self._world

    def handle(self, request: Request) -> Response:
        if request.target.startswith(control.PREFIX):
            return control.handle(self, request)
        with self.world():
            return self._gateway.handle(request)

    def add_faults(self, *faults: Fault) -> None:
        with self.world() as world:
            world.faults.add(*faults)

    def add_preset(self, name: str) -> None:
        self.add_faults(*presets.preset(name))

    def add_mix(self, rate: float = 0.2, hangs: bool = False) -> None:
        self.add_faults(*presets.mix(rate, hangs=hangs))

    def clear_faults(self) -> None:
        with self.world() as world:
            world.faults.rules.clear()

    def held(self) -> list[CallRecord]:
        """The calls whose answers a `hold` fault is keeping."""
        with self.world():
            return [record for record, _ in self._gateway.held]

    def release(self) -> None:
        with self.world():
            while self._gateway.held:
                self._gateway.held.pop()[1].set()

    def add_key(self, key: str, account: str = ACCOUNT) -> None:
        with self.world() as world:
            world.service(Iam).accounts[key] = account

    def set_role(self, role: Role, key: str = API_KEY) -> None:
        """The platform role of a key or profile in every cluster. At first it is Administrator."""
        if role not in get_args(Role):
            raise unknown("role", role, get_args(Role))
        with self.world() as world:
            world.service(Iam).roles[key] = role

    def add_profile(self, profile: str, cr_token: str, account: str = ACCOUNT) -> None:
        """Let this compute resource token sign in as a trusted profile, named by id or name."""
        with self.world() as world:
            world.service(Iam).profiles[profile, cr_token] = account

    def seed_fleet(self, clusters: PositiveInt, size: PositiveInt = 2) -> dict[str, str]:
        """VPC clusters in the accounts dev and prod. Returns each key, by its usual variable.

        Two in five are `dev-01` and up, and the rest `prod-01` and up. Tags alternate between
        `tier:web` and `tier:data`.
        """
        in_dev = max(clusters * 2 // 5, 1)
        for name, count in (("dev", in_dev), ("prod", clusters - in_dev)):
            account, key = apps.FLEET_ACCOUNTS[name]
            self.add_key(key, account)
            for number in range(1, count + 1):
                self.seed_cluster(
                    f"{name}-{number:02}",
                    "vpc-gen2",
                    size=size,
                    version=apps.FLEET_VERSION,
                    account=account,
                    tags=["tier:web" if number % 2 else "tier:data"],
                )
        return {f"{name.upper()}_KEY": key for name, (_, key) in apps.FLEET_ACCOUNTS.items()}

    def set_health(self, cluster: str, healthy: bool) -> None:
        """Decide what `GET /apps/health/CLUSTER` answers."""
        with self.world() as world:
            unhealthy = world.service(apps.Apps).unhealthy
            (unhealthy.discard if healthy else unhealthy.add)(named_cluster(world, cluster).id)

    def add_resource_group(self, name: str, account: str = ACCOUNT) -> str:
        with self.world() as world:
            group = group_id(account, name)
            world.service(ResourceGroups).of(account)[group] = name
            return group

    def revoke_tokens(self) -> None:
        with self.world() as world:
            world.service(Iam).tokens.clear()

    def calls(self, route: str = "*", write: bool | None = None) -> list[CallRecord]:
        """The latest calls, oldest first. `count` also covers those no longer kept."""
        with self.world() as world:
            return [
                call
                for call in world.observed.calls
                if write in (None, call.write) and fnmatchcase(call.route, route)
            ]

    def count(self, route: str = "*", write: bool | None = None, status: int | None = None) -> int:
        with self.world() as world:
            return sum(
                number
                for (_, name, answered, wrote), number in world.observed.counts.items()
                if write in (None, wrote) and status in (None, answered)
                if fnmatchcase(name, route)
            )

    def effects(self, verb: str | None = None, type: str | None = None) -> list[Effect]:
        with self.world() as world:
            effects = world.observed.effects
            return [e for e in effects if verb in (None, e.verb) and type in (None, e.type)]

    def inventory(self, type: str | None = None) -> list[Item]:
        with self.world() as world:
            return [
                Item(t.type, t.id, t.name, t.parent, t.account, t.usable, t.usable_at)
                for t in world.things.values()
                if type in (None, t.type)
            ]


def _override(what: str, table: Mapping[str, N], changes: Mapping[str, N]) -> dict[str, N]:
    for name in changes:
        if name not in table:
            raise unknown(what, name, table)
    return {**table, **changes}
