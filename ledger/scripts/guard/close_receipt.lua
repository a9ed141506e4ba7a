-- Give up a guard's claim to an object, unless the receipt has changed since it was read.
-- takes: estate, stack, address, record
-- replies: {closed}
-- uses: ownership

local resources = key('resources', args.estate, args.stack)
local closed = redis.call('HGET', resources, args.address) == args.record
if closed then drop(args.estate, args.stack, args.address) end
if redis.call('EXISTS', resources) == 0 then
  redis.call('HDEL', key('stacks', args.estate), args.stack)
end
return reply({closed = closed})
