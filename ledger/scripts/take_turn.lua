-- Before planning: pin the run's account, and see whether its stack is free. A failed run ahead
-- of it is superseded, and its open writes are settled first, so the plan knows their outcome.
-- uses: timers runs

if not holds_lease(args) then return reply({refusal = 'fenced'}) end
local run = load_run(args.run)
if not run.account then move_to_lane(run, args.lane, args.account, args.estate) end
if run.dry_run then return reply({}) end

for _, id in ipairs(redis.call('LRANGE', key('line', run.scope), 0, -1)) do
  if id == run.id then break end
  local ahead = load_run(id)
  -- A read-only run can do nothing in a failed one's place, so it leaves that one resumable.
  local spared = args.read_only and ahead.state == 'failed' and ahead.lane ~= run.lane
  if same_account(ahead.account, run.account) and not spared then
    if ahead.state == 'failed' then cancel(ahead, nil, 'superseded by run ' .. run.id) end
    if ahead.state ~= 'cancelled' or redis.call('EXISTS', key('timers', id)) == 1 then
      wait_on('run:' .. id, run, 'plan')
      return reply({holder = id, state = ahead.state})
    end
  end
end

for _, holder in ipairs(redis.call('SMEMBERS', key('unsettled', run.scope))) do
  local id, number = holder:match('^(.+)/(.+)$')
  local other, op = load_run(id), pick(key('op', id, number), 'intent', 'detail')
  -- One in doubt will never settle by watching; the step that meets it inherits it.
  if id ~= run.id and other.account == run.account and not cjson.decode(op.intent).in_doubt then
    if not redis.call('ZSCORE', key('timers', id), number) then wake(other, number) end
    return reply({holder = id, state = other.state, label = op.detail})
  end
end
return reply({})
