-- A person pauses, resumes, cancels or approves a run.
-- takes: run, verb, by, name; reason to pause; TARGET, assume?, op? to resume; plan_hash? to
--   approve
-- replies: {}; {refusal = missing | no_doubt | expired | own_run | other_plan | by_rollout};
--   {refusal = 'state', state}
-- uses: running line

-- A rollout has these reasons only because a child stands still. As `FOLLOWS_CHILD` in states.py.
local FOLLOWS_CHILD = {deadline = true, doubt = true, changed = true, child = true}

local run = load_run(args.run)
if not run or run.dry_run then return reply({refusal = 'missing'}) end
local ended = has_ended(run.state)
local wrong_state = reply({refusal = 'state', state = run.state})

-- Whether only its rollout may let a child go on: the whole is paused, or has given the child up.
local function is_held_by_rollout()
  local parent = run.parent and load_run(run.parent)
  if not parent or redis.call('SISMEMBER', key('children', parent.id), run.id) == 0 then return end
  return run.state == 'failed' or parent.state == 'paused' and not FOLLOWS_CHILD[parent.pause_reason]
end

if args.verb == 'pause' then
  if not can_pause(run) then return wrong_state end
  pause(run, args.by, args.reason)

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
  if is_held_by_rollout() then
    if not args.assume then return reply({refusal = 'by_rollout'}) end
    if run.state == 'paused' and run.pause_reason == 'doubt' then
      -- It stays paused, and must not go on asking for the verdict that it has.
      wake_operation(run, args.op)
      local other = first_op_in(run, 'paused')
      store(key('run', run.id), {pause_reason = other and other.pause_reason or 'rollout'})
    end
    return reply({})
  end
  local is_rollout = run.action == 'rollout'
  if not run.account and args.account ~= '' and not is_rollout then
    move_to_lane(run, args.lane, args.account, args.estate)
  end
  if run.state == 'paused' or run.state == 'failed' then
    local changed = run.pause_reason == 'changed'
    -- Whoever only lifts a rollout's pause asks for nothing new, and may approve its next stage.
    if changed or not (is_rollout and run.planned) then add_requester(run, args.name) end
    -- Whoever resumes a run agrees to the plan that it shows now, and to no other.
    if changed or run.planned and not is_rollout then
      store(key('run', run.id), {confirmed_plan = redis.call('HGET', key('run', run.id), 'plan_hash')})
    end
    resume(run, args.by)
  elseif is_rollout then
    store(key('run', run.id), {resumed_at = now})
    wake(run, 'plan')
  elseif run.state == 'running' then
    wake_operations(run)
  end

elseif args.verb == 'approve' then
  local asked = pick(key('run', run.id), 'plan_hash', 'approval_until')
  if run.state ~= 'awaiting_approval' then return wrong_state end
  if tonumber(asked.approval_until or now) < now then return reply({refusal = 'expired'}) end
  if is_requester(run, args.name) then return reply({refusal = 'own_run'}) end
  if args.plan_hash and args.plan_hash ~= asked.plan_hash then
    return reply({refusal = 'other_plan'})
  end
  record_approval(run, args.by, args.name)
end
return reply({})
