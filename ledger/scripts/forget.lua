-- Give up ownership without deleting anything.
-- uses: timers runs ownership

local failed = {}
for _, id in ipairs(redis.call('LRANGE', key('line', args.scope), 0, -1)) do
  local run = load_run(id)
  if same_account(run.account, args.account) then
    if run.state ~= 'failed' then return reply({holder = id, state = run.state}) end
    failed[#failed + 1] = run
  end
end
-- Resuming one of these would act on what is no longer ours.
for _, run in ipairs(failed) do cancel(run, args.by, 'superseded by forget') end
for _, address in ipairs(args.addresses) do drop(args.estate, args.stack, address) end
return reply({})
