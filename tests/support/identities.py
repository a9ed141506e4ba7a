"""Requests with a region or a reach, and ownership as the first release recorded it."""

from moorage.ledger.keys import key as redis_key
from moorage.ledger.ownership import Ownership
from moorage.service.runs.requests import action_request, stack_request
from moorage.service.runs.starting import Start
from moorage.workflows.model.access_scope import AccessScope


def stack(name="shop", region=None, /, **resources):
    return {"stack": name, **({"region": region} if region else {}), "resources": resources}


def _finish(world, request, clusters, stacks):
    if clusters or stacks:
        request.reach = AccessScope(stacks=list(stacks), clusters=clusters)
    return world.finish(world.service.start(request, Start(), resume_on_same_key=False))


def act(world, action, region=None, clusters=None, **params):
    request = action_request(action, params, region or "us-south", stated=bool(region))
    return _finish(world, request, clusters, ())


def limited(world, source, clusters=None, action="apply"):
    request = stack_request(action, world.load(source), "us-south")
    return _finish(world, request, clusters, [source["stack"]])


def refusal(run):
    assert run.refused, (run.state, run.error)
    return run.error


def estate(world):
    [name] = world.store.redis.smembers(redis_key("estates"))
    return Ownership(world.store, name)


def misrecord(world, stack_name, replacements):
    """Rewrite what one stack owns, as if its file's spelling had been taken for the identity."""
    redis, name = world.store.redis, estate(world).name

    def rewritten(text):
        for old, new in replacements.items():
            text = text.replace(old, new)
        return text

    for holding in estate(world).holdings(stack_name).values():
        for object_key in holding.objects:
            owner = redis.hget(redis_key("owners", name), object_key)
            redis.hdel(redis_key("owners", name), object_key)
            redis.hset(redis_key("owners", name), rewritten(object_key), owner)
            for within in redis.keys(redis_key("within", name, "*")):
                if redis.srem(within, object_key):
                    redis.sadd(within, rewritten(object_key))
    for table in (redis_key(each, name, stack_name) for each in ("resources", "objects")):
        for address, stored in redis.hgetall(table).items():
            redis.hset(table, address, rewritten(stored.replace("\\/", "/")))
