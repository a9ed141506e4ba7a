-- Take what is due, a few from each run in turn. A claim moves the due time forward and never
-- removes it, so a message that is lost is sent again.
-- takes: lanes, seconds, threads, polls (for each thread), kept_free (threads),
--   has? (the version of each kind and action that the worker has)
-- replies: {claimed, wait?}, where wait is the seconds until more is due
-- uses: timers

local function can_do(id)
  local needs = args.has and redis.call('HGET', key('run', id), 'needs')
  for label, version in pairs(needs and cjson.decode(needs) or {}) do
    if (args.has[label] or 0) < version then return false end
  end
  return true
end

-- The first `most` due runs that this worker can do. The others keep their place, for another.
local function due_in(lane, most)
  local ids, passed, size = {}, 0, most
  while #ids < most do
    local page = redis.call('ZRANGEBYSCORE', key('due', lane), '-inf', now, 'LIMIT', passed, size)
    for _, id in ipairs(page) do
      if #ids < most and can_do(id) then ids[#ids + 1] = id end
    end
    if #page < size then break end
    passed, size = passed + size, size * 4
  end
  return ids
end

-- Room is counted in polls. Any other link may take long, and so needs a whole thread.
-- Polls leave the last threads free, so that a new run need not wait for a batch of them to end.
local claimed, next_due, room = {}, nil, args.threads * args.polls
local kept_free = args.kept_free * args.polls
for _, lane in ipairs(args.lanes) do
  local ids = due_in(lane, room)
  local share = math.ceil(room / math.max(#ids, 1))
  for _, id in ipairs(ids) do
    if room == 0 then break end
    local spent, crowded_out = 0, false
    for _, number in ipairs(redis.call('ZRANGEBYSCORE', key('timers', id), '-inf', now,
      'LIMIT', 0, share)) do
      local op = pick(key('op', id, number), 'phase', 'label', 'chain')
      local cost = op.phase == 'poll' and 1 or args.polls
      if cost > room then room = 0 end
      crowded_out = room == 0 or (op.phase == 'poll' and room <= kept_free)
      if crowded_out or spent >= share then break end
      room, spent = room - cost, spent + cost
      op.run, op.op = id, number
      claimed[#claimed + 1] = op
      redis.call('ZADD', key('timers', id), now + args.seconds, number)
    end
    -- A run that got nothing keeps its place at the front.
    if spent > 0 or not crowded_out then requeue({id = id, lane = lane}, now) end
  end
  local first = tonumber(redis.call('ZRANGE', key('due', lane), 0, 0, 'WITHSCORES')[2])
  if first and first <= now and #due_in(lane, 1) == 0 then
    first = tonumber(redis.call('ZRANGEBYSCORE', key('due', lane), string.format('(%.17g', now),
      '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2])
  end
  if first then next_due = math.min(next_due or first, first) end
end
return reply({claimed = claimed, wait = next_due and math.max(next_due - now, 0)})
