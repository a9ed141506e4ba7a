-- A sliding window shared by all workers: take a slot, or learn how long until one is free.

local name = key('rate', args.name)
if redis.call('LLEN', name) >= args.limit then
  local wait = tonumber(redis.call('LINDEX', name, args.limit - 1)) + args.window - now
  if wait > 0 then return reply({wait = math.min(wait, args.window)}) end
end
redis.call('LPUSH', name, now)
redis.call('LTRIM', name, 0, args.limit - 1)
redis.call('EXPIRE', name, math.ceil(args.window) + 60)
return reply({wait = 0})
