-- Store what a rollout has decided, with the children that it starts and steers, in one step.
-- takes: LEASE, progress, fields, operations (fields by number), starts, steers, events,
--   rules_version? to begin, state?, text?, due?
-- replies: {}; {stale} if the approval rules have changed; {holder, state} of the run to wait for
-- uses: creating line

if not holds_lease(args) then return reply({refusal = 'fenced'}) end
local run = load_run(args.run)
local name = key('run', run.id)

if args.rules_version then
  if rules_version(run) ~= args.rules_version then return reply({stale = true}) end
  local ahead = run_ahead(run, true)
  if ahead then return reply(ahead) end
  run.planned = 1
  store(name, {planned = 1})
end

if args.fields.operations then  -- a new plan
  for op = 0, tonumber(run.operations or 0) - 1 do redis.call('DEL', key('op', run.id, op)) end
  store(name, {count_pending = 0})
end
for number, fields in pairs(args.operations) do
  local op = key('op', run.id, number)
  if redis.call('HSETNX', op, 'state', 'pending') == 1 then
    redis.call('HINCRBY', name, 'count_pending', 1)
  end
  if fields.state then set_op_state(run, number, fields.state) end
  store(op, fields)
end
store(key('op', run.id, 'plan'), {progress = args.progress, orders = ''})
for _, event in ipairs(args.events) do record_event(run, event) end
if #args.events > 0 then announce(run.lane, 'run', run.id, 'state', 'progress') end

for _, new in ipairs(args.starts) do
  -- A plan that has expired is asked for again under its id.
  if not load_run(new.id) then
    new.fields.restored_at, new.fields.override_until = run.restored_at, run.override_until
    create_run(new)
    if new.steered then redis.call('SADD', key('children', run.id), new.id) end
  end
end

for _, order in ipairs(args.steers) do
  local child = load_run(order.run)
  local shown = order.plan_hash == redis.call('HGET', key('run', order.run), 'plan_hash')
  if order.verb == 'cancel' and not has_ended(child.state) then
    cancel(child, order.by, order.why)
  elseif order.verb == 'resume' and (child.state == 'paused' or child.state == 'failed') then
    if shown then store(key('run', child.id), {confirmed_plan = order.plan_hash}) end
    resume(child, order.by)
  elseif order.verb == 'approve' and child.state == 'awaiting_approval' and shown
    and not is_requester(child, order.name) then
    record_approval(child, order.by, order.name)
  end
end

local poked = end_lease(run, 'plan')
local reason = args.fields.pause_reason
if reason == 'unhealthy' or reason == 'crashes' then
  pause(run, nil, reason)
elseif args.state then
  set_state(run, args.state, {text = args.text})
end
store(name, args.fields)
if (poked and run.state ~= 'succeeded') or args.due then
  schedule(run, 'plan', poked and now or args.due)
else
  unschedule(run, 'plan')
  conclude(run)
end
return reply({})
