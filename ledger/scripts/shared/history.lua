-- The states of runs and operations (see states.py), and the record of how they changed.
-- uses: timers

local HAS_STOP_TIME = {succeeded = true, failed = true, cancelled = true, paused = true}

-- It can never run again, as `ENDED` in states.py.
local function has_ended(state) return state == 'succeeded' or state == 'cancelled' end

local function waits_for_a_person(state)
  return state == 'paused' or state == 'awaiting_approval'
end

local function is_read_only(run) return run.lane:find('/read-only/', 1, true) ~= nil end

local function record_event(run, event)
  event.at = now
  redis.call('RPUSH', key('events', run.id), cjson.encode(event))
end

-- Lists an action's run under these names too, beside the one that its request gave.
local function list_as(run, names)
  local before = pick(key('run', run.id), 'subject', 'listed_as')
  for _, name in ipairs(cjson.decode(before.listed_as or '[]')) do
    if name ~= before.subject then redis.call('ZREM', key('runs-of', name), run.id) end
  end
  for _, name in ipairs(names) do redis.call('ZADD', key('runs-of', name), run.serial, run.id) end
  store(key('run', run.id), {listed_as = cjson.encode(names)})
end

-- Retention trims the stream, and never past what a destination has yet to read.
local function announce(lane, ...)
  redis.call('XADD', key('changes'), '*', 'lane', lane, 'at', now, ...)
end

-- A rollout sleeps until one of its children changes.
local function wake_parent(run)
  local parent = run.parent and load_run(run.parent)
  if parent and parent.state ~= 'succeeded' then wake(parent, 'plan') end
end

local function set_state(run, state, event)
  if run.state == state then return end
  if run.parent and has_ended(state) then redis.call('SREM', key('children', run.parent), run.id) end
  wake_parent(run)
  if not run.dry_run then
    if run.state then redis.call('ZREM', key('runs-in', run.state), run.id) end
    redis.call('ZADD', key('runs-in', state), run.serial, run.id)
    -- In the same step as the change, so that a crash cannot lose its notification.
    announce(run.lane, 'run', run.id, 'state', state)
  end
  run.state = state
  store(key('run', run.id), {state = state, detail = '', waits_until = '',
    stopped_at = HAS_STOP_TIME[state] and now or ''})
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
