-- Take what is due, a few from each run in turn. A claim moves the due time forward and never
-- removes it, so a message that is lost is sent again.
-- uses: timers

local claimed, next_due = {}, nil
for _, lane in ipairs(args.lanes) do
  local ids = redis.call('ZRANGEBYSCORE', key('due', lane), '-inf', now, 'LIMIT', 0, args.limit)
  local share = math.ceil(args.limit / math.max(#ids, 1))
  for _, id in ipairs(ids) do
    local room = math.min(share, args.limit - #claimed)
    if room == 0 then break end
    local due = redis.call('ZRANGEBYSCORE', key('timers', id), '-inf', now, 'LIMIT', 0, room)
    for i = 1, #due do
      local op = pick(key('op', id, due[i]), 'phase', 'label', 'chain')
      op.run, op.op = id, due[i]
      claimed[#claimed + 1] = op
      redis.call('ZADD', key('timers', id), now + args.seconds, due[i])
    end
    requeue({id = id, lane = lane}, now)
  end
  local first = tonumber(redis.call('ZRANGE', key('due', lane), 0, 0, 'WITHSCORES')[2])
  if first then next_due = math.min(next_due or first, first) end
end
return reply({claimed = claimed, wait = next_due and math.max(next_due - now, 0)})
