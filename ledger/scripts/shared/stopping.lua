-- How a run stops, and what it lets go of then.
-- uses: locks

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
