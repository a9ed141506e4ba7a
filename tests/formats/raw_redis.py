"""The ledger as Redis holds it, read and written with no code of Moorage's in between."""

import json
import re
from functools import lru_cache

from formats.cloud import without_ids

_DUMP = """
local commands = {string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'},
  list = {'LRANGE', 0, -1}, zset = {'ZRANGE', 0, -1, 'WITHSCORES'}, stream = {'XRANGE', '-', '+'}}
local all = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  local kind = redis.call('TYPE', key).ok
  local command = commands[kind]
  local wanted = kind == 'hash' or ARGV[1] == 'all'
  local value = wanted and redis.call(command[1], key, unpack(command, 2))
  all[key] = {kind, value, redis.call('TTL', key)}
end
return cjson.encode(all)
"""


def dump(redis, values="all"):
    """Each key's type, value and seconds to live."""
    return dict(sorted(json.loads(redis.eval(_DUMP, 0, values)).items()))


def load(redis, dumped):
    with redis.pipeline() as pipe:
        for key, (kind, value, seconds) in dumped.items():
            match kind:
                case "string":
                    pipe.set(key, value)
                case "hash":
                    pipe.hset(key, mapping=_pairs(value))
                case "set":
                    pipe.sadd(key, *value)
                case "list":
                    pipe.rpush(key, *value)
                case "zset":
                    pipe.zadd(key, _pairs(value))
                case "stream":
                    for entry_id, fields in value:
                        pipe.xadd(key, _pairs(fields), entry_id)
            if seconds > 0:
                pipe.expire(key, seconds)
        pipe.execute()


def open_writes(dumped):
    """The id of each step whose write may have gone out, and has not been seen."""
    operations = (_pairs(dumped[key][1]) for key in dumped if key.startswith("moorage:op:"))
    return [json.loads(each["intent"])["step"] for each in operations if each.get("intent")]


def held(dumped):
    """The keys that must be gone once every run has ended."""
    families = ("lock", "write-locks", "intents", "unsettled", "timers", "line")
    return [key for key in dumped if key.split(":")[1] in families]


def names_in(redis):
    """Each stored name, as a line of a list."""
    dumped = dump(redis, values="of hashes")
    return set().union(
        *(_names_of(key, kind, tuple(value or ())) for key, (kind, value, _) in dumped.items())
    )


@lru_cache(1000)
def _names_of(key, kind, flat):
    lines = [f"redis {kind} {key}", *_names_within(key, _pairs(flat))]
    return {*map(without_ids, lines)}


def _names_within(key, fields):
    family = key.split(":")[1]
    label = "object" if family == "owners" else f"redis hash {key} field"
    for name in fields:
        # The bucket of a duration's histogram depends on timing.
        yield f"{label} {re.sub(':[0-9]+$', ':<bucket>', name) if family == 'counters' else name}"
    if family == "run":
        locks = json.loads(fields.get("locks", "{}")) or {}
        yield from (f"lock {mode} {name}" for name, mode in locks.items())
    if family == "op":
        progress = json.loads(fields.get("progress") or "{}")
        steps = [step for step, _, _ in progress.get("done", ())] + [progress.get("step")]
        yield from (f"step {step}" for step in steps if step)
        yield from (f"memo {path}" for path in _paths(progress.get("memo", {})))
        if name := fields.get("intent_key"):
            yield f"object {name}"
        if name := fields.get("write_lock"):
            yield f"lock write {name}"


def _paths(value):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield name
            yield from (f"{name} > {path}" for path in _paths(inner))


def _pairs(flat):
    return dict(zip(flat[::2], flat[1::2], strict=True))
