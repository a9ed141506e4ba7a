-- A person pauses, resumes, cancels or approves a run.
-- takes: run, verb, by, name; reason to pause; TARGET, assume?, op? to resume; plan_hash? to
--   approve
-- replies: {}; {refusal = missing | no_doubt | expired | own_run | other_plan};
--   {refusal = 'state', state}
-- uses: running line

local run = load_run(args.run)
if not run or run.dry_run then return reply({refusal = 'missing'}) end
local ended = has_ended(run.state)
local wrong_state = reply({refusal = 'state', state = run.state})

if args.verb == 'pause' then
  if ended or run.state == 'failed' then return wrong_state end
  -- Only `resume` lifts a person's pause, so a weaker reason never replaces it.
  if run.pause_reason ~= 'person' and (args.reason == 'person' or run.state ~= 'paused') then
    store(key('run', run.id), {pause_reason = args.reason})
  end
  set_state(run, 'paused', {by = args.by, text = args.reason})
  end_lease(run, 'plan')
  for _, op in ipairs(redis.call('ZRANGE', key('timers', run.id), 0, -1)) do
    local watching = redis.call('HEXISTS', key('op', run.id, op), 'intent') == 1
    if not watching and not is_leased(run, op) then unschedule(run, op) end
  end
  conclude(run)

elseif args.verb == 'cancel' then
  if run.state == 'succeeded' then return wrong_state end
  if run.state ~= 'cancelled' then cancel(run, args.by, nil) end

elseif args.verb == 'resume' then
  if args.assume then
    local name = key('op', run.id, args.op)
    local op = pick(name, 'state', 'intent')
    -- A verdict that is given twice must not fall on the write that the first one let go out.
    if not op.intent or (op.state == 'running' and not cjson.decode(op.intent).in_doubt) then
      return reply({refusal = 'no_doubt'})
    end
    redis.call('HSET', name, 'assume', args.assume)
    record_event(run, {type = 'operation.assumed', operation = args.op, by = args.by,
      text = args.assume})
    wake(run, args.op)
  elseif ended then
    return wrong_state
  end
  if not run.account and args.account ~= '' then
    move_to_lane(run, args.lane, args.account, args.estate)
  end
  if run.state == 'paused' or run.state == 'failed' then
    add_requester(run, args.name)
    -- Whoever resumes a run agrees to the plan that it shows now, and to no other.
    if run.planned then
      store(key('run', run.id), {confirmed_plan = redis.call('HGET', key('run', run.id), 'plan_hash')})
    end
    resume(run, args.by)
  elseif run.state == 'running' then
    wake_operations(run)
  end

elseif args.verb == 'approve' then
  local asked = pick(key('run', run.id), 'plan_hash', 'approval_until')
  if run.state ~= 'awaiting_approval' then return wrong_state end
  if tonumber(asked.approval_until) < now then return reply({refusal = 'expired'}) end
  if redis.call('HEXISTS', key('run', run.id), requester_field(args.name)) == 1 then
    return reply({refusal = 'own_run'})
  end
  if args.plan_hash and args.plan_hash ~= asked.plan_hash then
    return reply({refusal = 'other_plan'})
  end
  store(key('run', run.id), {approved_hash = asked.plan_hash, approved_by = args.name})
  if run.planned then store(key('run', run.id), {confirmed_plan = asked.plan_hash}) end
  record_event(run, {type = 'run.approved', by = args.by, text = 'plan ' .. asked.plan_hash})
  set_state(run, 'planning')
  -- A worker may be about to declare the request expired.
  end_lease(run, 'plan')
  wake(run, 'plan')
end
return reply({})
