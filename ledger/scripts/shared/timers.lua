-- Due times and leases. Each run has its own timers, and only its earliest is in its lane's `due`
-- set, so a large run cannot crowd out a small one.

local function load_run(id)
  local run = pick(key('run', id), 'state', 'lane', 'estate', 'scope', 'account', 'fingerprint',
    'operations', 'holding', 'pause_reason', 'serial', 'dry_run', 'resumed_at', 'planned',
    'restored_at', 'action', 'parent', 'override_until')
  run.id = id
  return run.state and run or nil
end

local function requeue(run, not_before)
  local first = redis.call('ZRANGE', key('timers', run.id), 0, 0, 'WITHSCORES')[2]
  if first then
    redis.call('ZADD', key('due', run.lane), math.max(tonumber(first), not_before or 0), run.id)
  else
    redis.call('ZREM', key('due', run.lane), run.id)
  end
end

local function schedule(run, op, at)
  redis.call('ZADD', key('timers', run.id), at, op)
  local place = tonumber(redis.call('ZSCORE', key('due', run.lane), run.id))
  if not place or place > at then redis.call('ZADD', key('due', run.lane), at, run.id) end
end

local function unschedule(run, op)
  redis.call('ZREM', key('timers', run.id), op)
  if redis.call('EXISTS', key('timers', run.id)) == 0 then requeue(run) end
end

local function is_leased(run, op)
  return redis.call('HEXISTS', key('op', run.id, op), 'lease_until') == 1
end

-- If it is leased, that worker is acting on older facts, so its commit will make it due at once.
local function wake(run, op)
  if is_leased(run, op) then
    redis.call('HSET', key('op', run.id, op), 'poked', 1)
  else
    schedule(run, op, now)
  end
end

local function holds_lease(lease)
  local op = pick(key('op', lease.run, lease.op), 'token', 'lease_until')
  return op.lease_until ~= nil and tonumber(op.token) == lease.token
end

local function extend_lease(run, op, seconds)
  redis.call('HSET', key('op', run.id, op), 'lease_until', now + seconds)
  schedule(run, op, now + seconds)
end

-- Answers whether the operation was woken while it was leased.
local function end_lease(run, op)
  redis.call('HDEL', key('op', run.id, op), 'lease_until', 'worker', 'crashes')
  return redis.call('HDEL', key('op', run.id, op), 'poked') == 1
end

local function wait_on(name, run, op)
  redis.call('SADD', key('waiters', name), run.id .. '/' .. op)
end

local function wake_waiters(name)
  local waiters = redis.call('SMEMBERS', key('waiters', name))
  if #waiters == 0 then return end
  redis.call('DEL', key('waiters', name))
  for _, waiter in ipairs(waiters) do
    local id, op = waiter:match('^(.+)/(.+)$')
    local run = load_run(id)
    if run and redis.call('ZSCORE', key('timers', id), op) then wake(run, op) end
  end
end
