-- A rate limit that all workers share, as a sliding window. A slot is leave to make one call. If
-- the caller may `keep` it for a while before using it, it is counted from the end of that time.
-- takes: name, limit, window, count?, keep?
-- replies: {wait, count}

local name = key('rate', args.name)

local function wait_for(count)
  local oldest = tonumber(redis.call('LINDEX', name, args.limit - count))
  return oldest and oldest + args.window - now or 0
end

local count = args.count or 1
if count > 1 and wait_for(count) > 0 then count = 1 end
local wait = wait_for(count)
if wait > 0 then return reply({wait = math.min(wait, args.window), count = 0}) end

local stamps = {}
for i = 1, count do stamps[i] = now + (args.keep or 0) end
redis.call('LPUSH', name, unpack(stamps))
redis.call('LTRIM', name, 0, args.limit - 1)
redis.call('EXPIRE', name, math.ceil(args.window) + 60)
return reply({wait = 0, count = count})
