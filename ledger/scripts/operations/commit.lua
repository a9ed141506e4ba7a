-- End an attempt: save what it learned, release the lease, and set the next due time or end the
-- operation. Ownership and the release of dependants change in this same step.
-- takes: LEASE, fields, changes, events, counters, let_go, stale_seconds, former_key?, state?,
--   due?, chained?, amendment?, window? (the `at` and `text` of one that it waits for),
--   builds_on? (an intent that this attempt stored, and that no replica confirmed)
-- replies: {}; {refusal = 'owned', key, stack, address}
-- uses: running intents

if not holds_lease(args) then return reply({refusal = 'fenced'}) end
local run = load_run(args.run)
local name = key('op', run.id, args.op)
local op = pick(name, 'stack', 'intent_key', 'dependants', 'state')
-- A failover that lost the intent also lost what was stored with it, which this would lack.
if args.builds_on and redis.call('HGET', name, 'intent') ~= args.builds_on then
  return reply({refusal = 'fenced'})
end
local rival = first_rival(run.estate, op.stack, args.changes)
if rival then return reply(rival) end

store(name, args.fields)
change_ownership(run.estate, op.stack, args.changes)
for _, event in ipairs(args.events) do record_event(run, event) end
for counter, amount in pairs(args.counters) do
  redis.call('HINCRBYFLOAT', key('counters'), counter, amount)
end
if op.intent_key and args.fields.intent == '' then
  close_intent(run, args.op, op.intent_key, args.stale_seconds)
  if args.former_key then mark_written(run, args.op, args.former_key, args.stale_seconds) end
  op.intent_key = nil
end

if args.state then
  op.state = args.state
  set_op_state(run, args.op, args.state)
  store(name, {ended_at = now})
end
if op.state == 'succeeded' then
  for _, dependant in ipairs(cjson.decode(op.dependants or '[]')) do
    local other = key('op', run.id, dependant)
    if redis.call('HINCRBY', other, 'blockers', -1) == 0 and run.state ~= 'cancelled' then
      set_op_state(run, dependant, 'running')
      redis.call('HSET', other, 'ready_at', now)
      if run.state == 'running' then schedule(run, dependant, now) end
    end
  end
end

if args.amendment and run.state == 'running' then amend(run, args.op, args.amendment) end
if args.fields.pause_reason == 'unhealthy' then pause_as_unhealthy(run, args.fields.detail) end
if args.window then
  store(key('run', run.id), {opens_at = args.window.at, opens_text = args.window.text})
end
if args.let_go then release_write_lock(run, args.op) end
local poked = end_lease(run, args.op)
local working = run.state == 'running' and op.state == 'running'
local due = args.due and math.max(args.due, now)
if op.state == 'succeeded' then
  due = nil
elseif poked or (working and not due and not args.window) then
  due = now
elseif not working and not op.intent_key and run.state ~= 'cancelled' then
  due = nil
end
if due then
  -- The chain's next link is on its way; the timer only covers its loss.
  schedule(run, args.op, args.chained and now + args.chained or due)
else
  unschedule(run, args.op)
  if op.state ~= 'running' then release_write_lock(run, args.op) end
  conclude(run)
end
return reply({})
