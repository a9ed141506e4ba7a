-- Remove a run that has ended. One that still watches a write, or holds one in doubt, stays.
-- So does a child that its rollout may still look at.
-- takes: run
-- replies: {expired}
-- uses: timers history

local run = load_run(args.run)
if run then
  local ended = run.dry_run or has_ended(run.state)
  if not ended or (not run.dry_run and redis.call('EXISTS', key('timers', run.id)) == 1) then
    return reply({expired = false})
  end
  local parent = run.parent and load_run(run.parent)
  if parent and not run.dry_run then
    local at_work = redis.call('EXISTS', key('timers', parent.id)) == 1
    if at_work or not has_ended(parent.state) then return reply({expired = false}) end
  end
  for _, holder in ipairs(redis.call('SMEMBERS', key('unsettled', run.scope))) do
    if holder:match('^(.+)/') == run.id then return reply({expired = false}) end
  end
  for op = 0, tonumber(run.operations or 0) - 1 do redis.call('DEL', key('op', run.id, op)) end
  for _, request_key in ipairs(redis.call('SMEMBERS', key('request-keys', run.id))) do
    redis.call('DEL', key('request', request_key))
  end
  list_as(run, {})
  local subject = redis.call('HGET', key('run', run.id), 'subject')
  for _, index in ipairs({key('runs'), key('runs-in', run.state), key('runs-of', subject),
    key('due', run.lane)}) do
    redis.call('ZREM', index, run.id)
  end
  redis.call('DEL', key('run', run.id), key('op', run.id, 'plan'), key('events', run.id),
    key('timers', run.id), key('request-keys', run.id), key('waiters', 'run:' .. run.id),
    key('children', run.id))
end
redis.call('ZREM', key('dry-runs'), args.run)
return reply({expired = true})
