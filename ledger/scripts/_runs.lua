-- A run's state, history and locks.

local STOPPED = {succeeded = true, failed = true, cancelled = true, paused = true}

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

local function release_locks(run)
  if not run.holding then return end
  run.holding = nil
  for name, mode in pairs(cjson.decode(redis.call('HGET', key('run', run.id), 'locks'))) do
    redis.call('HDEL', key('lock', run.estate, mode, name), run.id)
    -- A plan whose reading began before this moment may have seen our work half done.
    redis.call('SET', key('lock-freed', run.estate, mode, name), now, 'EX', 3600)
    wake_waiters('lock:' .. name)
  end
  redis.call('HDEL', key('run', run.id), 'holding')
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
  if run.state == 'paused' then return end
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

local function resume(run, by)
  local event = {by = by, text = 'resumed'}
  store(key('run', run.id), {error = '', pause_reason = '', resumed_at = now})
  if run.holding then
    set_state(run, 'running', event)
    wake_operations(run)
    conclude(run)
  else
    set_state(run, run.planned and 'queued' or 'planning', event)
    wake(run, 'plan')
  end
end

-- Operations that have begun are woken, to settle an open write and undo what they must.
local function cancel(run, by, why)
  set_state(run, 'cancelled', {by = by, text = why})
  store(key('run', run.id), {detail = why or '', pause_reason = ''})
  end_lease(run, 'plan')
  unschedule(run, 'plan')
  -- A read-only run sent nothing, and the next run would wait for a read-only worker to say so.
  local read_only = run.lane:find('/read-only/', 1, true)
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
