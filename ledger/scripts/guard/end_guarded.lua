-- End a guarded run for good, with no call to the cloud: only its guard had a token for that. A
-- create that may have gone out leaves a receipt, whose id a later look will learn.
-- takes: run, state, text, stale_seconds
-- replies: {}
-- uses: stopping ownership

redis.call('HDEL', key('guarded-runs'), args.run)
local run = load_run(args.run)
if not run then return reply({}) end
local name = key('op', run.id, 0)
local op = pick(name, 'stack', 'address', 'state', 'intent')

if op.intent then
  local intent = cjson.decode(op.intent)
  local within = cjson.decode(intent.note or '{}').within
  if within and not owner_of(run.estate, intent.key) then
    own(run.estate, op.stack, op.address, intent.key, '', within)
  end
  local written = key('written', run.estate, intent.key)
  redis.call('HSET', written, run.id .. '/0', now + args.stale_seconds)
  redis.call('EXPIRE', written, 3600)
  redis.call('HDEL', key('intents', run.estate), intent.key)
  redis.call('SREM', key('unsettled', run.scope), run.id .. '/0')
  redis.call('HDEL', name, 'intent', 'intent_key')
end
if op.state then
  release_write_lock(run, 0)
  if op.state ~= 'succeeded' and op.state ~= 'failed' then
    set_op_state(run, 0, args.state)
    store(name, {detail = ''})  -- it waits for nothing any more
  end
  -- A create that was refused has left a record, and nothing to hand over.
  local writer = redis.call('HGET', key('intents', run.estate), op.address)
  if not (writer or next(objects_of(run.estate, op.stack, op.address))) then
    drop(run.estate, op.stack, op.address)
  end
end

for _, number in ipairs({'plan', 0}) do
  end_lease(run, number)
  unschedule(run, number)
end
if not has_ended(run.state) then
  set_state(run, args.state, {text = args.text})
  store(key('run', run.id), {detail = args.text, pause_reason = '', error = ''})
end
conclude(run)
-- Each invocation has a lane of its own, and they would pile up.
if redis.call('EXISTS', key('due', run.lane)) == 0 then redis.call('SREM', key('lanes'), run.lane) end
return reply({})
