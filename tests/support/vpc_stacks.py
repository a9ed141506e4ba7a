"""Small VPC stacks, and someone else who uses the same simulated account."""

from moorage.simulator import API_KEY

from .sim_vpc import VpcCloud


class Outsider(VpcCloud):
    """Reads and writes the world's cloud with no product code between."""

    def __init__(self, world):
        self.world, self.simulator = world, world.sim

    def send(self, *args, **options):
        self.log_in(API_KEY)
        return super().send(*args, **options)

    def wait(self, seconds=300):
        self.world.work_for(seconds)

    def only(self, collection):
        [item] = self.get(collection)[collection.rpartition("/")[2]]
        return item


def stack(name="shop", /, **resources):
    return {"stack": name, "region": "us-south", "resources": resources}


def resource(kind, /, **attributes):
    return {"kind": f"ibm_is_{kind}", **attributes}


def network(**changes):
    return resource("vpc", **{"name": "shop"} | changes)


def subnet(**changes):
    usual = {"name": "front", "zone": "us-south-1", "ipv4_cidr_block": "10.240.0.0/24"}
    return resource("subnet", **{"vpc": "${net.id}"} | usual | changes)


def group(name, **changes):
    return resource("security_group", **{"vpc": "${net.id}", "name": name} | changes)


def succeeded(run):
    assert run.state == "succeeded", (run.error, run.operations)
    return run


def writes(world, since=0):
    """The route of each write that was sent, whatever its answer."""
    return [call.route for call in world.sim.calls(write=True)][since:]


def converge(world, source, **options):
    """Apply, check that nothing is left to do, and give the writes that it took."""
    before = len(writes(world))
    succeeded(world.apply(source, **options))
    assert not succeeded(world.apply(source)).operations
    return writes(world, before)


def said(run):
    return f"{run.error} {[operation.detail for operation in run.operations]}"
