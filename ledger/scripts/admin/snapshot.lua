-- Read the whole ledger at one moment.
-- takes: nothing
-- replies: {at, entries}
-- uses: persistent

local read = {
  string = function(name) return redis.call('GET', name) end,
  hash = load,
  list = function(name) return redis.call('LRANGE', name, 0, -1) end,
  set = function(name) return redis.call('SMEMBERS', name) end,
  zset = function(name)
    local flat, scores = redis.call('ZRANGE', name, 0, -1, 'WITHSCORES'), {}
    for i = 1, #flat, 2 do scores[flat[i]] = flat[i + 1] end
    return scores
  end,
}

local entries = {}
for _, name in ipairs(persistent_keys()) do
  local kind = redis.call('TYPE', name).ok
  entries[#entries + 1] = {key = name:sub(#key('') + 1), type = kind, value = read[kind](name)}
end
return reply({at = now, entries = entries})
