"""What the tests of `http_resource` ask of a run."""


def applied(world, stack, *arguments, **options):
    run = world.apply(stack, *arguments, **options)
    assert run.state == "succeeded", run.error
    return run


def actions(run):
    assert run.state == "succeeded", run.error
    return [(each.action, each.resource) for each in run.operations]


def all_in(redis):
    """Every key and value, as one text."""
    readers = {
        "string": redis.get,
        "hash": redis.hgetall,
        "set": redis.smembers,
        "stream": redis.xrange,
        "list": lambda name: redis.lrange(name, 0, -1),
        "zset": lambda name: redis.zrange(name, 0, -1),
        "none": str,
    }
    return str([(name, readers[redis.type(name)](name)) for name in redis.scan_iter()])
