-- A run's locks, each shared or exclusive, and the write lock that an operation has on one object.
-- uses: timers history

local function release_write_lock(run, op)
  local name = redis.call('HGET', key('op', run.id, op), 'write_lock')
  if not name then return end
  redis.call('HDEL', key('op', run.id, op), 'write_lock')
  redis.call('HDEL', key('write-locks', run.estate), name)
  wake_waiters('write:' .. name)
end

local function locks_of(run)
  return cjson.decode(redis.call('HGET', key('run', run.id), 'locks'))
end

local function rival_modes(mode)
  return mode == 'shared' and {'exclusive'} or {'exclusive', 'shared'}
end

local function mark_freed(run, name, mode)
  -- A plan whose reading began before this moment may have seen our work half done.
  redis.call('SET', key('lock-freed', run.estate, mode, name), now, 'EX', 3600)
  wake_waiters('lock:' .. name)
end

local function freed_since(run, locks, moment)
  for name, mode in pairs(locks) do
    for _, rival in ipairs(rival_modes(mode)) do
      local freed = tonumber(redis.call('GET', key('lock-freed', run.estate, rival, name)))
      if freed and freed > moment then return true end
    end
  end
end

local function release_locks(run)
  if not run.holding then return end
  run.holding = nil
  for name, mode in pairs(locks_of(run)) do
    redis.call('HDEL', key('lock', run.estate, mode, name), run.id)
    mark_freed(run, name, mode)
  end
  redis.call('HDEL', key('run', run.id), 'holding', 'yields')
  redis.call('SET', key('last-ended', run.estate, run.scope), now, 'EX', 3600)
end

local function has_nothing_under_way(id)
  local planning = redis.call('ZSCORE', key('timers', id), 'plan') and 1 or 0
  return redis.call('ZCARD', key('timers', id)) == planning
end

-- A run that stands still lets in runs that want its locks in the other mode, as they may fix what
-- stopped it. A restored run does not: it may have made writes that nobody knows of.
local function yields(id)
  local run = pick(key('run', id), 'state', 'pause_reason', 'yields')
  local still = run.yields or waits_for_a_person(run.state) and run.pause_reason ~= 'restored'
  return still and has_nothing_under_way(id)
end

-- The run that stands in the way of these locks, if any: a holder, or an earlier run that waits.
local function lock_obstacle(run, locks)
  local found
  for name, mode in pairs(locks) do
    local held = redis.call('HEXISTS', key('lock', run.estate, mode, name), run.id) == 1
    for _, rival in ipairs(rival_modes(mode)) do
      for _, id in ipairs(redis.call('HKEYS', key('lock', run.estate, rival, name))) do
        if id ~= run.id and not (rival ~= mode and yields(id)) then
          found = {holder = id, label = name, state = load_run(id).state}
          if waits_for_a_person(found.state) then return found end
        end
      end
      local queue = key('lock-queue', run.estate, rival, name)
      for _, id in ipairs((found or held) and {} or redis.call('ZRANGEBYSCORE', queue, now, '+inf')) do
        local other = load_run(id)
        local waiting = other and (other.state == 'queued' or other.state == 'planning')
        if waiting and tonumber(other.serial) < tonumber(run.serial) then
          found = {holder = id, label = name, state = other.state, waits = true}
        end
      end
    end
  end
  return found
end

local function leave_lock_queues(run)
  local wanted = redis.call('HGET', key('run', run.id), 'queued_for')
  if not wanted then return end
  redis.call('HDEL', key('run', run.id), 'queued_for')
  for name, mode in pairs(cjson.decode(wanted)) do
    redis.call('ZREM', key('lock-queue', run.estate, mode, name), run.id)
    wake_waiters('lock:' .. name)
  end
  wake_waiters('place:' .. run.id)
end

-- A place in a queue lapses unless renewed, so a run with no worker holds nobody up for long.
local function join_lock_queues(run, locks)
  local earlier = cjson.decode(redis.call('HGET', key('run', run.id), 'queued_for') or '{}')
  for name, mode in pairs(earlier) do
    if locks[name] ~= mode then  -- its new plan does without this one
      leave_lock_queues(run)
      break
    end
  end
  store(key('run', run.id), {queued_for = cjson.encode(locks)})
  for name, mode in pairs(locks) do
    local queue = key('lock-queue', run.estate, mode, name)
    redis.call('ZREMRANGEBYSCORE', queue, '-inf', now)
    redis.call('ZADD', queue, now + 300, run.id)
    redis.call('EXPIRE', queue, 3600)
  end
end

-- The last of the earlier runs that wait for this lock, and that must have it before this one.
local function nearest_in_queue(run, name, mode)
  if redis.call('HEXISTS', key('lock', run.estate, mode, name), run.id) == 1 then return end
  local nearest, its_serial = nil, 0
  for _, rival in ipairs(rival_modes(mode)) do
    local queue = key('lock-queue', run.estate, rival, name)
    for _, id in ipairs(redis.call('ZRANGEBYSCORE', queue, now, '+inf')) do
      local other = pick(key('run', id), 'state', 'serial', 'queued_for')
      local serial = tonumber(other.serial or 0)
      local waiting = other.queued_for and (other.state == 'queued' or other.state == 'planning')
      if waiting and serial > its_serial and serial < tonumber(run.serial) then
        nearest, its_serial = id, serial
      end
    end
  end
  return nearest
end

local function wait_for_locks(run, locks, obstacle)
  if run.holding and has_nothing_under_way(run.id) then
    -- Two runs that each keep a lock while they wait for the other's would wait for ever.
    local name = obstacle.label
    if redis.call('HEXISTS', key('lock', run.estate, locks[name], name), run.id) == 0 then
      release_locks(run)
    elseif redis.call('HSETNX', key('run', run.id), 'yields', 1) == 1 then
      for each in pairs(locks) do wake_waiters('lock:' .. each) end
    end
  end
  -- It does not queue behind a run that waits for a person, or it would block the fix for that run.
  local before
  if waits_for_a_person(obstacle.state) then
    leave_lock_queues(run)
  else
    join_lock_queues(run, locks)
    before = nearest_in_queue(run, obstacle.label, locks[obstacle.label])
  end
  -- Each run that is woken plans again, so a lock that comes free wakes only the head of its queue.
  wait_on(before and 'place:' .. before or 'lock:' .. obstacle.label, run, 'plan')
end
