-- Take an operation's lease, with a new fencing token, and read all that an attempt needs.
-- takes: run, op, phase, worker, seconds, jitter
-- replies: {now, run, op, record?, objects?}; {phase} if it is in another; {} if there is no work
-- uses: timers history

local run = load_run(args.run)
if not run or not redis.call('ZSCORE', key('timers', run.id), args.op) then return reply({}) end
local name = key('op', run.id, args.op)
local op = load(name)
if op.phase ~= args.phase then return reply({phase = op.phase}) end

if op.lease_until then
  if tonumber(op.lease_until) > now then
    schedule(run, args.op, tonumber(op.lease_until))
    return reply({})
  end
  op.crashes = redis.call('HINCRBY', name, 'crashes', 1)
  record_event(run, {type = 'operation.recovered', operation = args.op,
    text = 'worker ' .. (op.worker or '') .. ' stopped answering'})
  if op.crashes > 1 then
    -- Spread out what was in flight together, so that the step that kills workers dies alone.
    redis.call('HDEL', name, 'lease_until', 'worker')
    schedule(run, args.op, now + args.seconds * args.jitter * (op.crashes - 1))
    return reply({})
  end
end

-- By a random step: a failover can lose a lease, and the next must not get the same token.
op.token = (op.token or 0) + 1 + math.floor(args.jitter * 1e6)
store(name, {token = string.format('%d', op.token), worker = args.worker, poked = op.poked and '',
  lease_until = now + args.seconds, started_at = not op.started_at and now or nil})
schedule(run, args.op, now + args.seconds)
local attempt = {now = now, run = run, op = op}
if op.stack then
  attempt.record = redis.call('HGET', key('resources', run.estate, op.stack), op.address) or nil
  attempt.objects = redis.call('HGET', key('objects', run.estate, op.stack), op.address) or nil
end
return reply(attempt)
