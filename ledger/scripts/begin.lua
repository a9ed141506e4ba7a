-- Store a plan and start it, taking all of its locks or none. With `hold`, store it for people
-- to read and stop there. With no plan, a resumed run takes its locks again.
-- uses: timers runs ownership

if not holds_lease(args) then return reply({refusal = 'fenced'}) end
local run = load_run(args.run)
local plan = args.plan
local locks = plan and plan.locks or cjson.decode(redis.call('HGET', key('run', run.id), 'locks'))

if not args.hold then
  for name, mode in pairs(locks) do
    for _, rival in ipairs(mode == 'shared' and {'exclusive'} or {'exclusive', 'shared'}) do
      local holder = redis.call('HKEYS', key('lock', run.estate, rival, name))[1]
      if holder then
        wait_on('lock:' .. name, run, 'plan')
        return reply({holder = holder, label = name, state = load_run(holder).state})
      end
      local freed = tonumber(redis.call('GET', key('lock-freed', run.estate, rival, name)))
      if plan and freed and freed > plan.read_at then return reply({stale = true}) end
    end
  end
end

if plan then
  for op = 0, tonumber(run.operations or 0) - 1 do redis.call('DEL', key('op', run.id, op)) end
  local ready = 0
  for number, op in ipairs(plan.operations) do
    op.state, op.phase = op.blockers == 0 and not args.hold and 'running' or 'pending', 'submit'
    if op.state == 'running' then ready = ready + 1 end
    store(key('op', run.id, number - 1), op)
  end
  run.operations = #plan.operations
  store(key('run', run.id), {plan = plan.summary, plan_hash = plan.hash,
    locks = cjson.encode(locks), operations = run.operations,
    count_running = ready, count_pending = run.operations - ready})
end
end_lease(run, 'plan')

if args.hold then
  set_state(run, args.hold, {text = 'plan ' .. plan.hash})
  if args.expires_in then
    store(key('run', run.id), {approval_until = now + args.expires_in, approved_hash = '',
      approved_by = ''})
    schedule(run, 'plan', now + args.expires_in)
  else
    unschedule(run, 'plan')
  end
  return reply({})
end

for name, mode in pairs(locks) do redis.call('HSET', key('lock', run.estate, mode, name), run.id, 1) end
run.holding = 1
store(key('run', run.id), {holding = 1, planned = 1, resumed_at = now})
if plan and plan.stack then
  change_ownership(run.estate, plan.stack, plan.changes)
  redis.call('HSET', key('stacks', run.estate), plan.stack, plan.stack_record)
end
set_state(run, 'running')
unschedule(run, 'plan')
wake_operations(run)
conclude(run)
return reply({})
