"""Judges runs of `http_resource` by what the API holds."""

import json

from moorage.ledger.keys import key
from simulation.violation import Violation

THEIRS = "theirs"


class HttpChecks:
    def __init__(self, simulation):
        self.simulation, self.api = simulation, simulation.cloud.api
        self.operations = {}  # as planned, by "run/number"
        self.intended = {}  # the key of each operation's latest write
        self.took_effect = set()  # the keys whose latest write did
        self.effects = set()
        self.approved_runs = set()

    def transition(self, script, arguments, reply):
        run = arguments.get("run")
        origin = f"{run}/{arguments.get('op')}"
        if script == "begin" and arguments.get("plan") and not reply:
            for number, stored in enumerate(arguments["plan"]["operations"]):
                self.operations[f"{run}/{number}"] = json.loads(stored["definition"])
        elif script == "intend" and "refusal" not in reply:
            self.intended[origin] = arguments["intent"]["key"]
            if "inherited" not in reply:
                self.took_effect.discard(self.intended[origin])
        elif script == "commit" and not reply:
            for event in arguments["events"]:
                if event["type"] == "operation.error":
                    raise Violation("unexpected error", f"{origin}: {event['text']}")
            if arguments.get("state") == "failed":  # this API refuses nothing that is right
                raise Violation(
                    "failed for nothing", self.simulation.home.moorage.run(run).error or origin
                )
        elif script == "hold_plan" and "did not expect" in arguments["fields"].get("error", ""):
            raise Violation("unexpected error", f"{run}: {arguments['fields']['error']}")

    def effect(self, origin, verb, name):
        self.simulation.note(f"effects: {verb}", origin, name)
        self.took_effect.add(self.intended.get(origin))
        run, planned = origin.partition("/")[0], self.operations[origin]["action"]
        if name.startswith(THEIRS):
            raise Violation("not its own", f"{origin} did a {verb} of {name}")
        if (verb == "delete") != (planned == "delete"):
            raise Violation("outside the plan", f"{origin} was to {planned}, and did a {verb}")
        namesakes = [each for each in self.api.widgets.values() if each["name"] == name]
        if (origin, verb) in self.effects or len(namesakes) > 1:
            raise Violation("twice", f"{origin}: {verb} of {name}")
        self.effects.add((origin, verb))
        if verb == "delete" and self.simulation.extras.rules:
            if run not in self.approved_runs:
                raise Violation("not approved", f"{origin} deleted {name}")
            self.simulation.note("effects that needed approval")

    def last_write_took_effect(self, origin):
        return self.intended[origin] in self.took_effect

    def run_is(self, run, state):
        if state != "succeeded":
            return
        request = self.simulation.requests[run]
        held = {each["address"]: each for each in self.widgets_of(request.body["stack"])}
        declared = request.body["resources"] if request.action == "apply" else {}
        if request.action == "destroy" and held:
            raise Violation("left behind", f"{run} succeeded, and left {[*held]}")
        for address, resource in declared.items():
            widget, body = held.get(address), resource["create"]["body"]
            wanted = {"size": body["size"], "colour": body["colour"].upper()}
            if widget and "parent" in body:
                wanted["parent"] = held["a"]["id"]
            if not widget or any(widget.get(name) != value for name, value in wanted.items()):
                raise Violation("not as declared", f"{run} succeeded, and {address} is {widget}")
            if self.api.clock() < widget["made"] + self.api.ready_after:
                raise Violation("done too early", f"{run}: {address} is not ready")

    def widgets_of(self, stack):
        return [each for each in self.api.widgets.values() if each.get("stack") == stack]

    def at_rest(self, stacks):
        """The ledger knows each object: by its id, or by its key where no look has seen it."""
        redis, estate = self.simulation.redis, self.simulation.home.estate
        unsettled = " ".join(redis.hkeys(key("intents", estate)))
        for stack in stacks:
            claims = redis.hgetall(key("objects", estate, stack))
            for widget in self.widgets_of(stack):
                ids = json.loads(claims.get(widget["address"], "{}")).values()
                if (
                    not {str(widget["id"]), ""}.intersection(ids)
                    and widget["name"] not in unsettled
                ):
                    raise Violation("orphan", f"the ledger does not know {widget}")

    # What people agree to. `Agreements` judges that in detail, for the cloud's kinds.

    def asked(self, run, confirmed):
        pass

    def resumed(self, shown):
        pass

    def approved(self, run, shown):
        self.approved_runs.add(run)
