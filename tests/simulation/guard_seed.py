"""One seed of guarded Terraforms: lost answers, kills on both sides, and rivals for one name."""

import copy
from functools import partial
from unittest.mock import patch

from moorage.ledger import reading
from moorage.ledger.keys import key
from moorage.service.guard.receipts import open_receipts
from moorage.simulator import API_KEY, Fault
from moorage.simulator.http.routing import Call
from moorage.simulator.presets import AMBIGUOUS_WRITES, HANGS
from moorage.simulator.terraform import configurations
from simulation.guards import Bench, Command, Folder
from simulation.one_seed import Failure
from simulation.violation import Violation

CONFIGURATIONS = (
    lambda: configurations.pools(2, []),
    lambda: configurations.pools(1, ["dal10", "dal12"]),
    configurations.certificate,
    configurations.network,
    lambda: configurations.load_balancer(1),
)
RIVALS_KEY = "rivals-key"


def is_drawn(seed):
    return seed % 8 == 3


class WatchedState(dict):
    def __init__(self, on_hold):
        self._on_hold = on_hold

    def __setitem__(self, address, held):
        if "tainted" in held:  # as each is when its id has just come
            self._on_hold(address, held["id"])
        super().__setitem__(address, held)


class GuardSimulation(Bench):
    def __init__(self, redis, seed, verbose=False):
        super().__init__(redis, seed, verbose)
        self.seed, rng = seed, self.rng
        self.sim.seed_cluster("shop")
        self.sim.add_key(RIVALS_KEY)
        self.makers = {}  # of each object that has been made, by id: its folder's name
        self.holders = {}  # of each that a state has held: the folder's name and the address
        self.doomed = set()  # the ids of what a command has set out to destroy
        self.deleted = set()  # a folder's name and the id, for each delete of its own object
        self.commands = {}  # by the name of each of their processes
        resources = rng.choice(CONFIGURATIONS)()
        self.folders = [self._folder("infra", API_KEY, resources)]
        if has_rival := rng.random() < 0.3:
            self.folders.append(self._folder("rival", RIVALS_KEY, resources))
        # Only these may end in the cloud's 409.
        self.is_contested = has_rival or rng.random() < 0.3
        if self.is_contested:
            self._contest(self.folders[0].resources)
        self.kill_chance = rng.choice((0, 0.002, 0.005, 0.01))
        self._wrote_at = 0
        self.loss_chance = rng.choice((0, 0, 0.02))
        self.before_call = self._befall
        self.ledger_fails = lambda: rng.random() < self.loss_chance

    def _folder(self, name, api_key, resources):
        state = WatchedState(partial(self._held, name))
        return Folder(copy.deepcopy(resources), name, api_key, state=state)

    def _contest(self, resources):
        address = next(iter(resources))
        if self.rng.random() < 0.5:
            resources[f"{address}_twin"] = dict(resources[address])
        else:
            resources[address]["create_before_destroy"] = True

    def play(self):
        """Raises `Failure`. Afterwards, `totals` says what happened."""
        record = Call.effect

        def effect(call, verb, thing):
            record(call, verb, thing)
            self._effect(call, verb, thing)

        with patch.object(Call, "effect", effect):
            try:
                self.run(self._play)
            except (Violation, Exception) as cause:
                raise Failure(self.seed, cause) from cause
        return self

    def _play(self):
        rng = self.rng
        kinds = rng.sample((*AMBIGUOUS_WRITES, *HANGS, "invisible", "revoke_token"), 3)
        self.sim.add_faults(
            *(Fault(kind, write=True, probability=rng.choice((0.1, 0.3))) for kind in kinds),
            Fault("error", write=False, probability=rng.choice((0, 0.05))),
            Fault("lb_reads_active", probability=rng.choice((0, 1))),
        )
        self.together([partial(self._work_in, folder) for folder in self.folders])
        self.trace("the faults stop")
        self.sim.clear_faults()
        self.kill_chance = self.loss_chance = 0
        self.scheduler.sleep(3600)
        last = [self._command(folder, "apply") for folder in self.folders]
        self.scheduler.sleep(3600)
        self._check_at_rest(last)

    def _work_in(self, folder):
        for _ in range(self.rng.randint(1, 3)):
            replace = [a for a, each in folder.resources.items() if "create_before_destroy" in each]
            self._command(folder, *self.rng.choice([("apply", replace)] * 3 + [("destroy",)]))
            self.scheduler.sleep(self.rng.choice((0, 5, 600)))

    def _command(self, folder, *words):
        command = Command(self, folder)
        self.commands |= {command.guard.name: command, command.terraform.name: command}
        if words[0] == "destroy":
            self.doomed |= {each["id"].split("/")[-1] for each in folder.state.values()}
        command.run(*words)
        self.totals["guarded commands"] += 1
        for rescue in command.report["rescues"] if command.report else ():
            self.totals["guard: objects handed back"] += "earlier command" in rescue["text"]
            self.totals["guard: lost answers found"] += "found after" in rescue["text"]
        self.totals["guard: the cloud's own 409"] += "409" in str(command.errors)
        return command

    def _befall(self, process):
        command, rng = process.command, self.rng
        near_a_write = self.scheduler.time < self._wrote_at + 1
        if rng.random() < self.kill_chance * (10 if near_a_write else 1):
            mishap = rng.choice(("both killed", "guard killed", "Terraform killed", "suspended"))
            self.totals[f"guard: {mishap}"] += 1
            self.trace(process.name, mishap)
            command.guard.dead |= mishap in ("both killed", "guard killed")
            command.terraform.dead |= mishap in ("both killed", "Terraform killed")
            if mishap == "suspended":
                until = self.scheduler.time + rng.choice((20, 300))
                command.guard.frozen_until = command.terraform.frozen_until = until

    def _effect(self, call, verb, thing):
        folder = self.commands[call.request.headers["x-origin"]].folder
        self._wrote_at = self.scheduler.time
        self.trace("effect", folder.name, verb, thing.type, thing.name, thing.id)
        if call.identity.key != folder.key:
            raise Violation("wrong identity", f"{folder.name} wrote as {call.identity.key}")
        if verb == "create":
            self.makers[thing] = folder.name
            self.holders.pop(thing, None)
        elif verb == "delete" and self.holders.get(thing, ("",))[0] != folder.name:
            # The cloud knows a secret only by its name, so a retry can fall on a successor.
            if not (thing.type == "secret" and (folder.name, thing.id) in self.deleted):
                raise Violation("not its own", f"{folder.name} deleted {thing.type} {thing.name}")
        elif verb == "delete":
            self.deleted.add((folder.name, thing.id))

    def _thing(self, address, id):
        """The newest that has this Terraform id."""
        words = id.split("/")
        for thing in reversed(self.makers):
            if "zone_attachment" in address:
                if (thing.type, thing.parent, thing.name) == ("zone", *words[1:]):
                    return thing
            elif thing.id == words[-1] or (thing.type == "secret" and words[1] in thing.name):
                return thing
        raise Violation("foreign", f"{address} was handed {id}, which no command made")

    def _held(self, name, address, id):
        thing, folder = self._thing(address, id), next(f for f in self.folders if f.name == name)
        if self.makers[thing] != name:
            raise Violation("foreign", f"{name} was handed {id}, which {self.makers[thing]} made")
        holder = self.holders.get(thing)
        if holder and folder.state.get(holder[1], {}).get("id") == id:
            raise Violation("two owners", f"{address} was handed {id}, which {holder[1]} holds")
        self.holders[thing] = name, address

    def _check_at_rest(self, last):
        live = {each.id for each in self.sim.inventory()}
        receipts = open_receipts(self.store, last[0].handovers._cloud)
        # A create that never arrived, in a VPC that has gone since, is for a person to close.
        gone = {thing.id for thing in self.makers if thing.type == "vpc"} - live
        receipts = [r for r in receipts if r.id or gone.isdisjoint(r.owner.address.split("/"))]
        forgotten = False
        for thing, maker in self.makers.items():
            if thing.id not in live or self._is_replaced(thing):
                continue
            folder = next(each for each in self.folders if each.name == maker)
            held = {self._thing(address, each["id"]) for address, each in folder.state.items()}
            # A refresh forgets what the cloud hides. That is no create's doing.
            forgotten |= thing in self.holders and thing not in held
            if thing not in self.holders and thing.parent in self.doomed:
                forgotten = True  # its receipt closed as its parent's delete was sent, and lost
            elif thing not in self.holders and not (self.is_contested and receipts):
                raise Violation("lost", f"no state has ever held {thing.type} {thing.name}")
        if not (self.is_contested or forgotten) and (last[0].errors or receipts):
            raise Violation("stuck", f"a calm apply gave {last[0].errors}, and left {receipts}")
        if self.redis.hgetall(key("guarded-runs")) or reading.busy_lanes(self.store):
            raise Violation("left behind", "a guarded run has not ended")

    def _is_replaced(self, thing):
        with self.sim.world() as world:
            return world.things[thing.id] is not thing
