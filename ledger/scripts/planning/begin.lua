-- Store a plan and start it, taking all of its locks or none. With `hold`, store it for people
-- to read and stop there. With no plan, a run that has started before goes on with its own.
-- takes: LEASE, plan?, and either rules_version or hold, expires_in?, detail?. A plan has hash,
--   region, summary, locks, read_at, operations, and for a stack: stack, changes, stack_record;
--   for an action: listed_as?, its cluster's name and id; for a rollout's child: consent?, the
--   fields that say who agreed to it
-- replies: {}; {stale} to plan again; {holder, state, label?, waits?} of the run to wait for
-- uses: running line ownership

if not holds_lease(args) then return reply({refusal = 'fenced'}) end
local run = load_run(args.run)
local plan = args.plan
local locks = plan and plan.locks or locks_of(run)

if not args.hold then
  if rules_version(run) ~= args.rules_version then return reply({stale = true}) end
  local obstacle = lock_obstacle(run, locks)
  if obstacle then
    wait_for_locks(run, locks, obstacle)
    return reply(obstacle)
  end
  if plan and freed_since(run, locks, plan.read_at) then
    join_lock_queues(run, locks)
    return reply({stale = true})
  end
  -- Only now, so that a request which is refused, or never approved, cancels nothing.
  local ahead = run_ahead(run, true)
  if ahead then return reply(ahead) end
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
  store(key('run', run.id), {plan = plan.summary, plan_hash = plan.hash, region = plan.region,
    locks = cjson.encode(locks), operations = run.operations,
    count_running = ready, count_pending = run.operations - ready})
  store(key('run', run.id), plan.consent or {})
  if plan.listed_as and not run.dry_run then list_as(run, plan.listed_as) end
end
end_lease(run, 'plan')

if args.hold then
  leave_lock_queues(run)
  set_state(run, args.hold, {text = 'plan ' .. redis.call('HGET', key('run', run.id), 'plan_hash')})
  if args.expires_in then
    store(key('run', run.id), {approval_until = now + args.expires_in, approved_hash = '',
      approved_by = '', detail = args.detail})
    schedule(run, 'plan', now + args.expires_in)
  else
    if args.hold == 'paused' then
      store(key('run', run.id), {pause_reason = 'changed',
        error = cjson.encode({message = args.detail})})
    end
    unschedule(run, 'plan')
  end
  return reply({})
end

if plan and plan.stack and not is_read_only(run) then
  change_ownership(run.estate, plan.stack, plan.changes)
  redis.call('HSET', key('stacks', run.estate), plan.stack, plan.stack_record)
end
store(key('run', run.id), {planned = 1, cleared = clearance(run), amended = ''})
unschedule(run, 'plan')
set_running(run, locks)
return reply({})
