-- A run's state, history and locks.

local STOPPED = {succeeded = true, failed = true, cancelled = true, paused = true}

local function is_read_only(run) return run.lane:find('/read-only/', 1, true) ~= nil end

local function record_event(run, event)
  event.at = now
  redis.call('RPUSH', key('events', run.id), cjson.encode(event))
end

-- Retention trims the stream, and never past what a destination has yet to read.
local function announce(lane, ...)
  redis.call('XADD', key('changes'), '*', 'lane', lane, 'at', now, ...)
end

local function set_state(run, state, event)
  if run.state == state then return end
  if not run.dry_run then
    if run.state then redis.call('ZREM', key('runs-in', run.state), run.id) end
    redis.call('ZADD', key('runs-in', state), run.serial, run.id)
    -- In the same step as the change, so that a crash cannot lose its notification.
    announce(run.lane, 'run', run.id, 'state', state)
  end
  run.state = state
  store(key('run', run.id), {state = state, detail = '', stopped_at = STOPPED[state] and now or ''})
  event = event or {}
  event.type = 'run.' .. state
  record_event(run, event)
end

local function set_op_state(run, op, state)
  local old = redis.call('HGET', key('op', run.id, op), 'state')
  if old == state then return end
  redis.call('HSET', key('op', run.id, op), 'state', state)
  redis.call('HINCRBY', key('run', run.id), 'count_' .. old, -1)
  redis.call('HINCRBY', key('run', run.id), 'count_' .. state, 1)
end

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

local function waits_for_a_person(state) return state == 'paused' or state == 'awaiting_approval' end

-- A run that stands still lets in those that want its locks in the other mode: they may be its
-- cure, such as more workers for a drain. A restored run may have writes that nobody knows of.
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
end

-- A place lapses unless it is renewed, so a run that no worker serves holds nobody up for long.
local function join_lock_queues(run, locks)
  store(key('run', run.id), {queued_for = cjson.encode(locks)})
  for name, mode in pairs(locks) do
    local queue = key('lock-queue', run.estate, mode, name)
    redis.call('ZREMRANGEBYSCORE', queue, '-inf', now)
    redis.call('ZADD', queue, now + 300, run.id)
    redis.call('EXPIRE', queue, 3600)
  end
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
  -- Behind a run that waits for a person it keeps no place, or it would shut out that run's cure.
  if waits_for_a_person(obstacle.state) then
    leave_lock_queues(run)
  else
    join_lock_queues(run, locks)
  end
  wait_on('lock:' .. obstacle.label, run, 'plan')
end

local function first_op_in(run, state)
  for op = 0, tonumber(run.operations) - 1 do
    local fields = pick(key('op', run.id, op), 'state', 'pause_reason')
    if fields.state == state then return fields end
  end
end

-- Once nothing is due: decide how a running run ends, and let go of what a stopped one holds.
local function conclude(run)
  if redis.call('EXISTS', key('timers', run.id)) == 1 then return end
  if run.state == 'running' then
    local counts = pick(key('run', run.id), 'count_succeeded', 'count_paused')
    if tonumber(counts.count_succeeded or 0) == tonumber(run.operations) then
      set_state(run, 'succeeded')
    elseif tonumber(counts.count_paused or 0) > 0 then
      run.pause_reason = first_op_in(run, 'paused').pause_reason
      store(key('run', run.id), {pause_reason = run.pause_reason})
      set_state(run, 'paused', {text = run.pause_reason})
    else
      set_state(run, 'failed')
    end
  end
  leave_lock_queues(run)
  if run.state == 'paused' then
    for name, mode in pairs(run.holding and locks_of(run) or {}) do mark_freed(run, name, mode) end
    return wake_waiters('run:' .. run.id)
  end
  release_locks(run)
  -- A failed run stays in line: it can be resumed until another request supersedes it.
  if run.state ~= 'failed' then redis.call('LREM', key('line', run.scope), 1, run.id) end
  wake_waiters('run:' .. run.id)
end

local function wake_operations(run)
  for op = 0, tonumber(run.operations) - 1 do
    local state = redis.call('HGET', key('op', run.id, op), 'state')
    if state == 'running' or state == 'failed' or state == 'paused' then
      -- Its old error would be shown as what it is doing now.
      if state ~= 'running' then store(key('op', run.id, op), {detail = 'resumed'}) end
      set_op_state(run, op, 'running')
      store(key('op', run.id, op), {error = '', pause_reason = '', ended_at = ''})
      wake(run, op)
    end
  end
end

-- Whoever asks for a run, joins it or resumes it wants it done, and so may not approve it.
local function requester_field(name) return 'requester:' .. name:lower() end

local function add_requester(run, name)
  redis.call('HSET', key('run', run.id), requester_field(name), 1)
end

local function rules_version(run)
  return redis.call('HGET', key('rules', run.lane:match('^[^/]*')), 'version') or '0'
end

-- All that the consent gate's verdict on a started run rests on. While it is unchanged, so is that.
local function clearance(run)
  return redis.call('HGET', key('run', run.id), 'plan_hash') .. '/' .. rules_version(run)
end

-- The one way into `running`. The gate in workflows/executor/consent.py must have cleared the run.
local function set_running(run, locks, event)
  assert(redis.call('HGET', key('run', run.id), 'cleared') == clearance(run))
  leave_lock_queues(run)
  for name, mode in pairs(locks) do
    redis.call('HSET', key('lock', run.estate, mode, name), run.id, 1)
  end
  run.holding = 1
  store(key('run', run.id), {holding = 1, yields = '', resumed_at = now})
  set_state(run, 'running', event)
  wake_operations(run)
  conclude(run)
end

local function resume(run, by)
  local event = {by = by, text = 'resumed'}
  store(key('run', run.id), {error = '', pause_reason = '', resumed_at = now})
  local cleared = run.holding and redis.call('HGET', key('run', run.id), 'cleared') == clearance(run)
  if cleared and not lock_obstacle(run, locks_of(run)) then
    return set_running(run, locks_of(run), event)
  end
  set_state(run, run.planned and 'queued' or 'planning', event)
  wake(run, 'plan')
end

-- An operation has found that it would do more than its plan says. The plan now says so, under a
-- new hash if more is lost, and the run goes back to the gate.
local function amend(run, op, amendment)
  local name, locks = key('run', run.id), locks_of(run)
  for lock, mode in pairs(amendment.locks) do locks[lock] = locks[lock] or mode end
  local hash = redis.call('HGET', name, 'plan_hash')
  if amendment.digest then hash = redis.sha1hex(hash .. amendment.digest):sub(1, 16) end
  store(name, {plan_hash = hash, locks = cjson.encode(locks), cleared = '', amended = amendment.text})
  store(key('op', run.id, op), {definition = amendment.definition})
  record_event(run, {type = 'run.amended', operation = op, text = amendment.text})
  set_state(run, 'planning')
  wake(run, 'plan')
end

-- Operations that have begun are woken, to settle an open write and undo what they must.
local function cancel(run, by, why)
  set_state(run, 'cancelled', {by = by, text = why})
  store(key('run', run.id), {detail = why or '', pause_reason = ''})
  end_lease(run, 'plan')
  unschedule(run, 'plan')
  -- A read-only run sent nothing, and the next run would wait for a read-only worker to say so.
  local read_only = is_read_only(run)
  for op = 0, tonumber(run.operations or 0) - 1 do
    local fields = pick(key('op', run.id, op), 'state', 'token', 'intent')
    if read_only and fields.token and fields.state ~= 'succeeded' and not fields.intent then
      if fields.state ~= 'failed' then set_op_state(run, op, 'cancelled') end
      end_lease(run, op)
      release_write_lock(run, op)
      unschedule(run, op)
    elseif fields.token and fields.state ~= 'succeeded' then
      wake(run, op)
    elseif not fields.token then
      set_op_state(run, op, 'cancelled')
      unschedule(run, op)
    end
  end
  conclude(run)
end

local function move_to_lane(run, lane, account, estate)
  redis.call('ZREM', key('due', run.lane), run.id)
  run.lane, run.account, run.estate = lane, account, estate
  store(key('run', run.id), {lane = lane, account = account, estate = estate})
  redis.call('SADD', key('lanes'), lane)
  requeue(run)
end

-- Stack names are per account. A run whose account is not known yet could be in any.
local function same_account(a, b) return not a or not b or a == '' or b == '' or a == b end

-- The earlier run of its stack that it must wait for, if any; and otherwise those that have failed.
local function run_ahead(run, supersede)
  local failed = {}
  for _, id in ipairs(redis.call('LRANGE', key('line', run.scope), 0, -1)) do
    if id == run.id then break end
    local ahead = load_run(id)
    -- A read-only run can do nothing in a failed one's place, so it leaves that one resumable.
    local spared = is_read_only(run) and ahead.state == 'failed' and ahead.lane ~= run.lane
    if same_account(ahead.account, run.account) and not spared then
      if ahead.state == 'failed' and supersede then
        cancel(ahead, nil, 'superseded by run ' .. run.id)
      end
      local stopped = ahead.state == 'cancelled' or ahead.state == 'failed'
      if not stopped or redis.call('EXISTS', key('timers', id)) == 1 then
        wait_on('run:' .. id, run, 'plan')
        return {holder = id, state = ahead.state}
      end
      failed[id] = ahead.state == 'failed' or nil
    end
  end
  return nil, failed
end
