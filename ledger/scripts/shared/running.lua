-- The way into `running`, and back to the gate when a plan is amended.
-- uses: stopping

local function wake_operation(run, op)
  local state = redis.call('HGET', key('op', run.id, op), 'state')
  if state ~= 'running' and state ~= 'failed' and state ~= 'paused' then return end
  -- Its old error would be shown as what it is doing now.
  if state ~= 'running' then store(key('op', run.id, op), {detail = 'resumed'}) end
  set_op_state(run, op, 'running')
  store(key('op', run.id, op), {error = '', pause_reason = '', ended_at = ''})
  wake(run, op)
end

local function wake_operations(run)
  for op = 0, tonumber(run.operations) - 1 do wake_operation(run, op) end
end

-- Whoever asks for a run, joins it or resumes it wants it done, and so may not approve it.
local function requester_field(name) return 'requester:' .. name:lower() end

local function add_requester(run, name)
  redis.call('HSET', key('run', run.id), requester_field(name), 1)
end

local function is_requester(run, name)
  local field = requester_field(name)
  return redis.call('HEXISTS', key('run', run.id), field) == 1
    or (run.parent and redis.call('HEXISTS', key('run', run.parent), field) == 1)
end

local function record_approval(run, by, name)
  local hash = redis.call('HGET', key('run', run.id), 'plan_hash')
  store(key('run', run.id), {approved_hash = hash, approved_by = name})
  if run.planned then store(key('run', run.id), {confirmed_plan = hash}) end
  record_event(run, {type = 'run.approved', by = by, text = 'plan ' .. hash})
  set_state(run, 'planning')
  -- A worker may be about to declare the request expired.
  end_lease(run, 'plan')
  wake(run, 'plan')
end

local function rules_version(run)
  return redis.call('HGET', key('rules', run.lane:match('^[^/]*')), 'version') or '0'
end

-- The gate's verdict on a started run rests on its plan and the rules, and holds while both do.
local function clearance(run)
  return redis.call('HGET', key('run', run.id), 'plan_hash') .. '/' .. rules_version(run)
end

-- The one way into `running`. The gate in workflows/planner/gate.py must have cleared the run.
local function set_running(run, locks, event)
  assert(redis.call('HGET', key('run', run.id), 'cleared') == clearance(run))
  leave_lock_queues(run)
  for name, mode in pairs(locks) do
    redis.call('HSET', key('lock', run.estate, mode, name), run.id, 1)
  end
  run.holding = 1
  store(key('run', run.id), {holding = 1, yields = '', resumed_at = now, opens_at = '',
    opens_text = ''})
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
