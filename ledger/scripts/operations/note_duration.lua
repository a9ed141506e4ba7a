-- Remember how long a wait took. Those of one run that ended together count once.
-- takes: estate, wait, run, seconds, most, kept_seconds
-- replies: {}

local name = key('durations', args.estate, args.wait)
local seconds, run = (redis.call('LINDEX', name, 0) or ''):match('^(%S+) (.*)$')
if run ~= args.run or math.abs(seconds - args.seconds) > args.seconds / 20 then
  redis.call('LPUSH', name, args.seconds .. ' ' .. args.run)
  redis.call('LTRIM', name, 0, args.most - 1)
  redis.call('EXPIRE', name, args.kept_seconds)
end
return reply({})
