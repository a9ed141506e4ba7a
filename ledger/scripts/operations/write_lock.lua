-- Become the one writer of an object that takes one change at a time, until this operation ends.
-- takes: LEASE, name
-- replies: {}; {holder, label, state} of the run and operation that have it
-- uses: locks

if not holds_lease(args) then return reply({refusal = 'fenced'}) end
local run = load_run(args.run)
local me = run.id .. '/' .. args.op
local holder = redis.call('HGET', key('write-locks', run.estate), args.name)
if holder and holder ~= me then
  wait_on('write:' .. args.name, run, args.op)
  local id, op = holder:match('^(.+)/(.+)$')
  return reply({holder = id, label = redis.call('HGET', key('op', id, op), 'label'),
    state = load_run(id).state})
end
release_write_lock(run, args.op) -- an object that is made again has a new id
redis.call('HSET', key('write-locks', run.estate), args.name, me)
redis.call('HSET', key('op', run.id, args.op), 'write_lock', args.name)
return reply({})
