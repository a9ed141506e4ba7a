-- A worker has died: make due at once what it had leased or claimed, and sign it off. This is safe
-- even if it lives, since the next lease fences it.
-- takes: worker, alive_until (of the last heartbeat that the caller saw), claim_seconds
-- replies: {taken}, which is false if it has been heard from since, or is already signed off
-- uses: timers

local function release(run, number)
  local name = key('op', run.id, number)
  local op = pick(name, 'worker', 'lease_until', 'crashes')
  if op.lease_until and op.worker == args.worker then
    redis.call('HSET', name, 'lease_until', now - 1)
    schedule(run, number, now - args.claim_seconds)  -- ahead of a backlog: a write may be open
  elseif not op.lease_until and not op.crashes then
    -- A claim names no worker, so whatever may be one is looked at early. That costs a read.
    schedule(run, number, now)
  end
end

-- After a failover or a restart, live workers need a while to find Redis again.
local changed_at = tonumber(redis.call('HGET', key('replication'), 'changed_at'))
if changed_at and now < changed_at + args.claim_seconds then return reply({taken = false}) end

local taken, horizon = false, now + args.claim_seconds
for field, stored in pairs(load(key('workers'))) do
  local worker = cjson.decode(stored)
  if worker.name == args.worker and worker.alive_until == args.alive_until then
    taken = true
    redis.call('HDEL', key('workers'), field)
    redis.call('DEL', worker.queue)
  end
end
for _, lane in ipairs(taken and redis.call('SMEMBERS', key('lanes')) or {}) do
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', key('due', lane), '-inf', horizon)) do
    local soon = redis.call('ZRANGEBYSCORE', key('timers', id), now, horizon)
    for _, number in ipairs(soon) do release({id = id, lane = lane}, number) end
  end
end
return reply({taken = taken})
