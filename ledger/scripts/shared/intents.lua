-- The index of open writes, by object key. A batch holds a key of its own and one for each part.
-- uses: timers ownership

local function intents_of(run, object) return key('intents', home_of(run.estate, object)) end

local function part_keys(name) return cjson.decode(redis.call('HGET', name, 'part_keys') or '[]') end

local function mark_written(run, number, object, stale_seconds)
  local written = key('written', home_of(run.estate, object), object)
  redis.call('HSET', written, run.id .. '/' .. number, now + (stale_seconds or 0))
  redis.call('EXPIRE', written, 3600)
end

local function close_intent(run, number, intent_key, stale_seconds)
  local name = key('op', run.id, number)
  local objects = part_keys(name)
  objects[#objects + 1] = intent_key
  for _, object in ipairs(objects) do
    redis.call('HDEL', intents_of(run, object), object)
    mark_written(run, number, object, stale_seconds)
  end
  redis.call('SREM', key('unsettled', run.scope), run.id .. '/' .. number)
  redis.call('HDEL', name, 'intent_key', 'part_keys')
  wake_waiters('run:' .. run.id)
end
