-- Replace the ledger with a backup, and stop all that was under way in it. One step, so no worker
-- ever sees a restored run that is not yet paused.
-- takes: entries, replace, by, detail
-- replies: {paused}; {refusal = 'not_empty'}
-- uses: timers history persistent formats

local present, format = persistent_keys(), stored_format()
if not args.replace then
  -- A running worker leaves counters and schedules in a ledger that holds nothing of worth.
  for _, name in ipairs(present) do
    local family = family_of(name)
    if family == 'runs' or family == 'resources' or family == 'owners' or family == 'asleep' then
      return reply({refusal = 'not_empty'})
    end
  end
end
-- A restore never weakens the approval rules: the backup's are added to those in force.
local rules = {}
for _, name in ipairs(present) do
  local family = family_of(name)
  if family == 'rules' then rules[name] = load(name) end
  if family ~= 'rule-changes' then redis.call('DEL', name) end
end

local write = {
  hash = function(name, field, value) redis.call('HSET', name, field, value) end,
  list = function(name, _, item) redis.call('RPUSH', name, item) end,
  set = function(name, _, member) redis.call('SADD', name, member) end,
  zset = function(name, member, score) redis.call('ZADD', name, score, member) end,
}
for _, entry in ipairs(args.entries) do
  local name = key(entry.key)
  local kept = family_of(name) == 'rule-changes' and redis.call('EXISTS', name) == 1
  if not kept then redis.call('DEL', name) end
  if entry.type == 'string' then
    redis.call('SET', name, entry.value)
  elseif not kept then
    local each = (entry.type == 'list' or entry.type == 'set') and ipairs or pairs
    for index, value in each(entry.value) do write[entry.type](name, index, value) end
  end
end

raise_format(format)  -- an old backup must not let older workers back in

-- What the backup's ledger had seen and then dropped may have been put back since.
for _, entry in ipairs(args.entries) do
  for field in pairs(family_of(key(entry.key)) == 'rules' and entry.value or {}) do
    if field:find('^seen:') then redis.call('HDEL', key(entry.key), field) end
  end
end
for name, fields in pairs(rules) do
  local restored = pick(name, 'expiry', 'version')
  if fields.expiry and restored.expiry then
    fields.expiry = math.min(tonumber(fields.expiry), tonumber(restored.expiry))
  end
  fields.version = tonumber(fields.version or 0) + tonumber(restored.version or 0) + 1
  store(name, fields)
end

local function end_leases(run)
  end_lease(run, 'plan')
  for op = 0, tonumber(run.operations or 0) - 1 do end_lease(run, op) end
end

local stopped, paused = {}, {}
-- `paused` comes first, because the others join it. A cancelled run only watches and tidies up.
for _, state in ipairs({'paused', 'planning', 'queued', 'awaiting_approval', 'running', 'failed',
  'cancelled'}) do
  for _, id in ipairs(redis.call('ZRANGE', key('runs-in', state), 0, -1)) do
    local run = load_run(id)
    end_leases(run)
    store(key('run', id), {restored_at = now, cleared = '', yields = '', queued_for = ''})
    if state ~= 'failed' and state ~= 'cancelled' then
      set_state(run, 'paused', {by = args.by, text = 'restored'})
      store(key('run', id), {pause_reason = 'restored', detail = args.detail})
      -- A run that has started keeps its approval, as each of its writes is checked against it.
      if not run.planned then store(key('run', id), {approved_hash = ''}) end
      stopped[#stopped + 1] = run
      -- A rollout's children go on when it is resumed.
      if not run.parent then paused[#paused + 1] = id end
    end
  end
end
-- Only now, since pausing a child wakes its rollout.
for _, run in ipairs(stopped) do
  redis.call('DEL', key('timers', run.id))
  requeue(run)
end

-- The slots since the backup may have fired in the ledger that was lost.
for _, schedule in ipairs(redis.call('SMEMBERS', key('schedules'))) do
  redis.call('HSET', key('schedule', schedule), 'handled_to', now)
  redis.call('HSET', key('schedule', schedule), 'version', string.format('%.0f', now * 1000))
end
return reply({paused = paused})
