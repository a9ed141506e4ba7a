-- Record that a write is about to go out. From here on, whoever finds the operation must assume
-- that it did.
-- takes: LEASE, intent, effect, path, undoing, send_within, settle_seconds, progress, changes,
--   events
-- replies: {intent} with its times filled in; {inherited}, an abandoned run's intent;
--   {refusal = 'stopped'}; {refusal = 'unsettled', holder, step, doubted?};
--   {refusal = 'owned', key, stack, address}; {refusal = 'may_still_land', lands_by}
-- uses: timers history ownership

if not holds_lease(args) then return reply({refusal = 'fenced'}) end
local run = load_run(args.run)
local name, me, intent = key('op', run.id, args.op), run.id .. '/' .. args.op, args.intent
local op = pick(name, 'stack', 'address')
local intents = key('intents', home_of(run.estate, intent.key))
if run.state ~= (args.undoing and 'cancelled' or 'running') then
  return reply({refusal = 'stopped'})
end

local function take_intent(text)
  store(name, {intent = text, intent_key = intent.key, phase = 'poll', progress = args.progress})
  redis.call('HSET', intents, intent.key, me)
  redis.call('SADD', key('unsettled', run.scope), me)
end

local holder = redis.call('HGET', intents, intent.key)
if holder and holder ~= me then
  local id, number = holder:match('^(.+)/(.+)$')
  local other, theirs = load_run(id), redis.call('HGET', key('op', id, number), 'intent')
  local open = cjson.decode(theirs)
  local abandoned = other.state == 'cancelled' or other.state == 'failed'
  if abandoned and open.in_doubt and open.step == intent.step and not is_leased(other, number) then
    take_intent(theirs)
    store(key('op', id, number), {intent = '', intent_key = '', phase = 'submit'})
    redis.call('SREM', key('unsettled', other.scope), holder)
    return reply({inherited = theirs})
  end
  if not redis.call('ZSCORE', key('timers', id), number) then wake(other, number) end
  local doubted = open.in_doubt and redis.call('HGET', key('op', id, number), 'resource') or nil
  return reply({refusal = 'unsettled', holder = id, step = open.step, doubted = doubted})
end

local taken = first_rival(run.estate, op.stack, args.changes)
if taken then return reply(taken) end
if args.effect == 'create' then
  local rival = rival_for(run.estate, op.stack, op.address, intent.key)
  if rival then return reply(rival) end
elseif args.effect == 'delete' then
  -- The plan checked this too, but another stack may have moved in since.
  local id = objects_of(run.estate, op.stack, op.address)[intent.key] or ''
  for _, container in ipairs({intent.key, id}) do
    for _, object in ipairs(contents_of(run.estate, container)) do
      local owner = owner_of(run.estate, object)
      if owner.stack ~= op.stack or owner.estate ~= run.estate then
        return reply(owned(run.estate, object, owner))
      end
    end
  end
end

-- A write that is harmless to repeat is resent at once, so the lost one may still land. It must
-- not land after a different write, such as the object's deletion, and undo that.
local in_flight, write = key('stragglers', run.estate, args.path or ''), me .. '/' .. intent.step
for other, lands_by in pairs(load(in_flight)) do
  if other ~= write and tonumber(lands_by) > now then
    return reply({refusal = 'may_still_land', lands_by = lands_by})
  end
end

intent.send_by = now + args.send_within
intent.settled_at = intent.send_by + args.settle_seconds
-- Of two sends, a look sees the effect of either, so the other may still be on its way.
local earlier = holder and cjson.decode(redis.call('HGET', name, 'intent'))
if earlier and (earlier.accepted or earlier.settled_at > now) then
  redis.call('HSET', in_flight, write, intent.settled_at)
  redis.call('EXPIRE', in_flight, math.ceil(intent.settled_at - now) + 3600)
end
local text = cjson.encode(intent)
take_intent(text)
change_ownership(run.estate, op.stack, args.changes)
for _, event in ipairs(args.events) do record_event(run, event) end
return reply({intent = text})
