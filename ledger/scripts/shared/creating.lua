-- Storing a new run, for a request or for a rollout. start.lua's header lists the arguments.
-- uses: running formats

local function create_run(new)
  local run = {id = new.id, lane = new.lane, dry_run = new.dry_run or nil,
    parent = new.fields.parent}
  store(key('run', run.id), new.fields)
  add_requester(run, new.fields.requested_by)
  store(key('run', run.id), {
    lane = new.lane, estate = new.estate, account = new.account, scope = new.scope,
    fingerprint = new.fingerprint, created_at = now, dry_run = new.dry_run and 1 or '',
    error = new.error or '', hash_format = 2, region_stated = new.region and 1,
  })
  store(key('op', run.id, 'plan'), {phase = 'plan', label = new.label})
  raise_format(new.format)
  redis.call('SADD', key('lanes'), new.lane)
  if new.dry_run then
    redis.call('ZADD', key('dry-runs'), now, run.id)
  else
    -- The serial number orders runs that start in the same millisecond, for paging.
    local serial = redis.call('INCR', key('serial'))
    run.serial = serial
    store(key('run', run.id), {serial = serial})
    redis.call('ZADD', key('runs'), serial, run.id)
    redis.call('ZADD', key('runs-of', new.fields.subject), serial, run.id)
    redis.call('RPUSH', key('line', new.scope), run.id)
  end
  set_state(run, new.error and 'failed' or 'planning', {by = new.by, text = new.label})
  -- At the front of the lane, so that a backlog of polls does not hold up a new request.
  if not new.error then schedule(run, 'plan', 0) end
  return run
end
