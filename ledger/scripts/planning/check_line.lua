-- Before planning: pin the run's account, and see whether its stack is free. The open writes of a
-- failed run ahead of it are settled first, so that the plan knows their outcome.
-- takes: LEASE, TARGET, read_at?
-- replies: {}; {holder, state, label?} of the run to wait for; {stale} if one ended after read_at
-- uses: line

if not holds_lease(args) then return reply({refusal = 'fenced'}) end
local run = load_run(args.run)
if not run.account then move_to_lane(run, args.lane, args.account, args.estate) end

-- A dry run does not wait in line. It is only told that it may be reading half-done work.
if run.dry_run then
  redis.call('ZADD', key('dry-runs'), now, run.id)
  for _, id in ipairs(redis.call('LRANGE', key('line', run.scope), 0, -1)) do
    local other = load_run(id)
    if other.state == 'running' and other.account == run.account then
      wait_on('run:' .. id, run, 'plan')
      return reply({holder = id, state = other.state})
    end
  end
  local ended = tonumber(redis.call('GET', key('last-ended', run.estate, run.scope)))
  return reply({stale = ended and args.read_at and ended > args.read_at or nil})
end

local ahead, failed = run_ahead(run, false)
if ahead then return reply(ahead) end

for _, holder in ipairs(redis.call('SMEMBERS', key('unsettled', run.scope))) do
  local id, number = holder:match('^(.+)/(.+)$')
  local other, op = load_run(id), pick(key('op', id, number), 'intent', 'detail')
  -- One in doubt will never settle by watching; the step that meets it inherits it.
  local open = id ~= run.id and same_account(other.account, run.account)
    and not cjson.decode(op.intent).in_doubt
  -- A failed run keeps its write open for a resume, so it is given one more look, and no more.
  if open and failed[id] then
    open = redis.call('HSETNX', key('op', run.id, 'plan'), 'looked:' .. holder, 1) == 1
    if open then wait_on('run:' .. id, run, 'plan') end
  end
  if open then
    if not redis.call('ZSCORE', key('timers', id), number) then wake(other, number) end
    return reply({holder = id, state = other.state, label = op.detail})
  end
end
return reply({})
