-- The keys that a backup holds and a restore replaces. The rest describes live processes, expires
-- by itself, describes this Redis, or holds notifications, which a restore must neither repeat nor
-- lose.

local LEFT_OUT = {workers = true, changes = true, destinations = true, outbox = true,
  ['outbox-due'] = true, replication = true}

local function family_of(name) return name:match('^moorage:([^:]*)') end

local function persistent_keys()
  local names = {}
  for _, name in ipairs(redis.call('KEYS', key('*'))) do
    if not LEFT_OUT[family_of(name)] and redis.call('PTTL', name) == -1 then
      names[#names + 1] = name
    end
  end
  return names
end
