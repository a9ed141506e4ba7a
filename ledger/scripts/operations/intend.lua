-- Record that a write is about to go out. From here on, whoever finds the operation must assume
-- that it did.
-- takes: LEASE, intent, effect, path, parts, undoing, send_within, settle_seconds, stale_seconds,
--   progress, changes, events, by_key. `parts` is one round of a batch: each has key, effect, path
--   and again
--   Also looked_at?, for a write that may not be repeated: when the look before it began
-- replies: {intent, awaited}, with its times filled in, and how many replicas it must now reach;
--   {refusal = 'no_replica'}; {refusal = 'replica_left'}; {refusal = 'new_primary', shown_by};
--   {inherited}, an abandoned run's intent;
--   {refusal = 'stopped'}; {refusal = 'unsettled', holder, step, doubted?};
--   {refusal = 'owned', key, stack, address}; {refusal = 'may_still_land', lands_by}
-- uses: history intents replication

if not holds_lease(args) then return reply({refusal = 'fenced'}) end
local run = load_run(args.run)
local name, me, intent = key('op', run.id, args.op), run.id .. '/' .. args.op, args.intent
local op = pick(name, 'stack', 'address', 'intent', 'intent_key')
if run.state ~= (args.undoing and 'cancelled' or 'running') then
  return reply({refusal = 'stopped'})
end

local earlier = op.intent_key and cjson.decode(op.intent)
local resent = earlier and earlier.step == intent.step
local in_batch = #args.parts > 0
local writes = in_batch and args.parts or {{key = intent.key, effect = args.effect,
  path = args.path, again = resent and (earlier.accepted or earlier.settled_at > now)}}

local function take_intent(text)
  -- The same attempt has seen the effect of the step before, and has not committed since.
  if earlier and not resent then
    close_intent(run, args.op, op.intent_key, args.stale_seconds)
  end
  store(name, {intent = text, intent_key = intent.key, phase = 'poll', progress = args.progress})
  redis.call('HSET', intents_of(run, intent.key), intent.key, me)
  redis.call('SADD', key('unsettled', run.scope), me)
  if not in_batch then return end
  local held = part_keys(name)
  for _, part in ipairs(args.parts) do
    if redis.call('HSETNX', intents_of(run, part.key), part.key, me) == 1 then
      held[#held + 1] = part.key
    end
  end
  store(name, {part_keys = cjson.encode(held)})
end

for _, write in ipairs(writes) do
  local holder = redis.call('HGET', intents_of(run, write.key), write.key)
  if holder and holder ~= me then
    local id, number = holder:match('^(.+)/(.+)$')
    local other, theirs = load_run(id), redis.call('HGET', key('op', id, number), 'intent')
    local open = cjson.decode(theirs)
    local abandoned = other.state == 'cancelled' or other.state == 'failed'
    local same_write = open.step == intent.step and not in_batch
    if abandoned and open.in_doubt and same_write and not is_leased(other, number) then
      take_intent(theirs)
      store(key('op', id, number), {intent = '', intent_key = '', phase = 'submit'})
      redis.call('SREM', key('unsettled', other.scope), holder)
      return reply({inherited = theirs})
    end
    if not redis.call('ZSCORE', key('timers', id), number) then wake(other, number) end
    local doubted = open.in_doubt and redis.call('HGET', key('op', id, number), 'resource') or nil
    return reply({refusal = 'unsettled', holder = id, step = open.step, doubted = doubted})
  end
end

local taken = first_rival(run.estate, op.stack, args.changes)
if taken then return reply(taken) end
local ids
for _, write in ipairs(writes) do
  if write.effect == 'create' then
    local rival = rival_for(run.estate, op.stack, op.address, write.key)
    if rival then return reply(rival) end
  elseif write.effect == 'delete' then
    -- The plan checked this too, but another stack may have moved in since.
    ids = ids or objects_of(run.estate, op.stack, op.address)
    for _, container in ipairs({write.key, ids[write.key] or ''}) do
      for _, object in ipairs(contents_of(run.estate, container)) do
        local owner = owner_of(run.estate, object)
        if owner.stack ~= op.stack or owner.estate ~= run.estate then
          return reply(owned(run.estate, object, owner))
        end
      end
    end
  end
end

-- A write that is harmless to repeat is resent at once, so the lost one may still land. It must
-- not land after a different write, such as the object's deletion, and undo that.
-- With `by_key` it is known by its key too, since another route to its object has another path.
local function stragglers(write)
  local by_key = key('stragglers', home_of(run.estate, write.key), write.key)
  return {key('stragglers', run.estate, write.path or ''), args.by_key and by_key or nil}
end
local mine = me .. '/' .. intent.step
for _, write in ipairs(writes) do
  for _, lost in ipairs(stragglers(write)) do
    for other, lands_by in pairs(load(lost)) do
      if other ~= mine and tonumber(lands_by) > now then
        return reply({refusal = 'may_still_land', lands_by = lands_by})
      end
    end
  end
end

local replication = note_replication()
if replication.alone then return reply({refusal = 'no_replica'}) end
if replication.left_at and replication.awaited > 0 then return reply({refusal = 'replica_left'}) end
if args.looked_at and replication.took_over_at then
  -- The promoted replica may lack an intent for this very write. If so, its effect shows by then.
  local shown_by = replication.took_over_at + args.send_within + args.settle_seconds
  if args.looked_at < shown_by then return reply({refusal = 'new_primary', shown_by = shown_by}) end
end

intent.send_by = now + args.send_within
intent.settled_at = intent.send_by + args.settle_seconds
for _, write in ipairs(writes) do
  -- Of two sends, a look sees the effect of either, so the other may still be on its way.
  for _, lost in ipairs(write.again and stragglers(write) or {}) do
    redis.call('HSET', lost, mine, intent.settled_at)
    redis.call('EXPIRE', lost, math.ceil(intent.settled_at - now) + 3600)
  end
end
local text = cjson.encode(intent)
take_intent(text)
change_ownership(run.estate, op.stack, args.changes)
for _, event in ipairs(args.events) do record_event(run, event) end
return reply({intent = text, awaited = replication.awaited})
