-- The keys that a backup holds and a restore replaces. The rest describes live processes, expires
-- by itself, or holds notifications, which a restore must neither repeat nor lose.

local PASSING = {workers = true, changes = true, destinations = true, outbox = true,
  ['outbox-due'] = true}

local function family_of(name) return name:match('^moorage:([^:]*)') end

local function lasting_keys()
  local names = {}
  for _, name in ipairs(redis.call('KEYS', key('*'))) do
    if not PASSING[family_of(name)] and redis.call('PTTL', name) == -1 then
      names[#names + 1] = name
    end
  end
  return names
end
