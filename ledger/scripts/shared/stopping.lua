-- How a run stops, and what it lets go of then.
-- uses: locks

local function first_op_in(run, state)
  for op = 0, tonumber(run.operations) - 1 do
    local fields = pick(key('op', run.id, op), 'state', 'pause_reason')
    if fields.state == state then return fields end
  end
end

-- The children that a rollout's pause and cancel reach. One that tidies up is not among them.
local function children_of(run)
  local ids = redis.call('SMEMBERS', key('children', run.id))
  table.sort(ids)
  for place, id in ipairs(ids) do ids[place] = load_run(id) end
  return ids
end

-- All that is left waits for a window. The run takes its locks again when that opens.
local function wait_for_window(run)
  local window = pick(key('run', run.id), 'opens_at', 'opens_text')
  release_locks(run)
  set_state(run, 'queued', {text = window.opens_text})
  store(key('run', run.id), {detail = window.opens_text, waits_until = window.opens_at})
  schedule(run, 'plan', tonumber(window.opens_at))
  wake_waiters('run:' .. run.id)
end

-- Once nothing is due: decide how a running run ends, and let go of what a stopped one holds.
local function conclude(run)
  if redis.call('EXISTS', key('timers', run.id)) == 1 then return end
  wake_parent(run)
  if run.state == 'running' then
    local counts = pick(key('run', run.id), 'count_succeeded', 'count_paused', 'count_failed',
      'opens_at')
    if tonumber(counts.count_succeeded or 0) == tonumber(run.operations) then
      set_state(run, 'succeeded')
    elseif tonumber(counts.count_paused or 0) > 0 then
      run.pause_reason = first_op_in(run, 'paused').pause_reason
      store(key('run', run.id), {pause_reason = run.pause_reason})
      set_state(run, 'paused', {text = run.pause_reason})
    elseif counts.opens_at and tonumber(counts.count_failed or 0) == 0 then
      return wait_for_window(run)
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

local function can_pause(run) return not has_ended(run.state) and run.state ~= 'failed' end

local function pause(run, by, reason)
  -- Only `resume` lifts these two, so a weaker reason never replaces one.
  local firm = reason == 'person' or reason == 'unhealthy'
  if run.pause_reason ~= 'person' and (firm or run.state ~= 'paused') then
    store(key('run', run.id), {pause_reason = reason})
  end
  set_state(run, 'paused', {by = by, text = reason})
  end_lease(run, 'plan')
  for _, op in ipairs(redis.call('ZRANGE', key('timers', run.id), 0, -1)) do
    local watching = redis.call('HEXISTS', key('op', run.id, op), 'intent') == 1
    if not watching and not is_leased(run, op) then unschedule(run, op) end
  end
  conclude(run)
  for _, child in ipairs(children_of(run)) do
    if can_pause(child) and child.state ~= 'paused' then pause(child, by, 'rollout') end
  end
end

-- A bad health reading stops its run, and in the same step the whole rollout.
local function pause_as_unhealthy(run, text)
  if can_pause(run) then pause(run, nil, 'unhealthy') end
  local parent = run.parent and load_run(run.parent)
  if parent and can_pause(parent) then
    pause(parent, nil, 'unhealthy')
    text = redis.call('HGET', key('run', run.id), 'subject') .. ': ' .. text
    store(key('run', parent.id), {error = cjson.encode({message = text})})
    record_event(parent, {type = 'rollout.unhealthy', text = text})
  end
end

-- Operations that have begun are woken, to settle an open write and undo what they must.
local function cancel(run, by, why)
  set_state(run, 'cancelled', {by = by, text = why})
  store(key('run', run.id), {detail = why or '', pause_reason = ''})
  end_lease(run, 'plan')
  if run.action == 'rollout' and run.planned then
    for _, child in ipairs(children_of(run)) do cancel(child, by, why) end
    return wake(run, 'plan')  -- it waits for them, and removes what it had put around them
  end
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
