-- End a planning attempt that did not start the run: it waits, fails, pauses or has expired.
-- takes: LEASE, state, text, fields, failures, due?
-- replies: {}
-- uses: stopping

if not holds_lease(args) then return reply({refusal = 'fenced'}) end
local run = load_run(args.run)
local poked = end_lease(run, 'plan')
store(key('op', run.id, 'plan'), {failures = args.failures})
if args.state == 'cancelled' then
  cancel(run, nil, args.fields.detail)
  return reply({})
end
set_state(run, args.state, {text = args.text})
store(key('run', run.id), args.fields)
if args.due then
  schedule(run, 'plan', poked and now or args.due)
else
  unschedule(run, 'plan')
  conclude(run)
end
return reply({})
