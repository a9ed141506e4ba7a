-- Give up ownership without deleting anything.
-- takes: estate, account, stack, scope, addresses, by
-- replies: {}; {holder, state} of an unfinished run that works on them
-- uses: line ownership

local forgotten, failed = {}, {}
for _, address in ipairs(args.addresses) do forgotten[address] = true end

for _, id in ipairs(redis.call('LRANGE', key('line', args.scope), 0, -1)) do
  local run = load_run(id)
  if same_account(run.account, args.account) then
    if run.state ~= 'failed' then return reply({holder = id, state = run.state}) end
    failed[#failed + 1] = run
  end
end

-- An action is in another line, yet records what it makes under the resource that it works on.
local function is_under_forgotten(id, number)
  local op = pick(key('op', id, number), 'stack', 'address', 'state')
  return op.stack == args.stack and forgotten[op.address] and op.state ~= 'succeeded'
end

for _, holder in ipairs(redis.call('HVALS', key('intents', args.estate))) do
  local id, number = holder:match('^(.+)/(.+)$')
  local run = load_run(id)
  local watched = run.state ~= 'cancelled' or redis.call('EXISTS', key('timers', id)) == 1
  if run.scope ~= args.scope and watched and is_under_forgotten(id, number) then
    return reply({holder = id, state = run.state})
  end
end
for _, state in ipairs({'planning', 'queued', 'awaiting_approval', 'running', 'paused', 'failed'}) do
  for _, id in ipairs(redis.call('ZRANGE', key('runs-in', state), 0, -1)) do
    local run = load_run(id)
    local is_action = run.planned and run.estate == args.estate and run.scope:find('^[^/]*/action/')
    for number = 0, is_action and tonumber(run.operations) - 1 or -1 do
      if is_under_forgotten(id, number) then
        if state ~= 'failed' then return reply({holder = id, state = state}) end
        failed[#failed + 1] = run
        break
      end
    end
  end
end

-- Resuming one of these would act on what is no longer ours.
for _, run in ipairs(failed) do cancel(run, args.by, 'superseded by forget') end
for _, address in ipairs(args.addresses) do drop(args.estate, args.stack, address) end
return reply({})
