-- Start a run, or join the one that the same request started. `peek` only says which it would be.
-- takes: id, fields, scope, fingerprint, label, by, format, revive, dry_run, peek, TARGET, region?,
--   error?, request_key?, turn?
-- replies: {id, joined?}; {refusal = 'key_reused', id}; {refusal = 'held', id, state};
--   {refusal = 'fenced'} if another worker's turn was stored first;
--   {older}, the workers that would misread a run of this format
-- uses: creating line schedules

if args.turn and turn_is_taken(args.turn) then return reply({refusal = 'fenced'}) end

local older = args.format > 1 and older_workers(args.format) or {}
if #older > 0 then return reply({older = older}) end

local confirmed = args.fields.confirmed_plan

-- Whether the run's own plan rules it out: the caller saw another, or named another region.
local function contradicts(run)
  local own = pick(key('run', run.id), 'plan_hash', 'confirmed_plan', 'region', 'region_stated')
  if not (run.planned or run.state == 'awaiting_approval') then
    -- It would be planned from its own request, in which an action's region may be only a default.
    return args.scope:find('^[^/]*/action/') and (own.region_stated ~= nil) ~= (args.region ~= nil)
  end
  return confirmed ~= '' and confirmed ~= own.plan_hash and confirmed ~= own.confirmed_plan
    or args.region and own.region and own.region ~= args.region
end

local function join(run, revive)
  if args.peek then return reply({id = run.id}) end
  add_requester(run, args.fields.requested_by)
  local stalled = run.state == 'failed'
    or run.pause_reason == 'deadline' or run.pause_reason == 'interrupted'
    or run.pause_reason == 'changed' and confirmed ~= ''
  if stalled and revive and not args.error and not contradicts(run) then
    if not run.account and args.account ~= '' then
      move_to_lane(run, args.lane, args.account, args.estate)
    end
    store(key('run', run.id), {confirmed_plan = confirmed})
    resume(run, args.by)
  end
  if args.turn then end_turn(args.turn, run.id) end
  return reply({id = run.id, joined = true})
end

local function remember_request_key(id)
  if not args.request_key or args.peek then return end
  redis.call('SET', key('request', args.request_key), id)
  redis.call('SADD', key('request-keys', id), args.request_key)
end

local earlier = args.request_key and redis.call('GET', key('request', args.request_key))
earlier = earlier and load_run(earlier)
if earlier then
  if earlier.fingerprint ~= args.fingerprint or not same_account(earlier.account, args.account) then
    return reply({refusal = 'key_reused', id = earlier.id})
  end
  return join(earlier, args.revive)
end

if not args.dry_run then
  local last, held
  for _, id in ipairs(redis.call('LRANGE', key('line', args.scope), 0, -1)) do
    local run = load_run(id)
    if run and run.state ~= 'cancelled' and same_account(run.account, args.account) then
      -- A request that was refused has changed nothing, so the one before it is still the last.
      local refused = run.state == 'failed' and not run.planned
      local first_twin = run.fingerprint == args.fingerprint
        and not (last and last.fingerprint == args.fingerprint)
      if not refused or first_twin then last = run end
      if waits_for_a_person(run.state) then held = held or run end
    end
  end
  -- Only the last in line is joined: an earlier one's result is about to be overwritten.
  local twin = held or last
  if twin and twin.fingerprint == args.fingerprint and not contradicts(twin) then
    remember_request_key(twin.id)
    return join(twin, true)
  end
  if held then return reply({refusal = 'held', id = held.id, state = held.state}) end
end
if args.peek then return reply({id = ''}) end

local run = create_run(args)
if not args.dry_run then remember_request_key(run.id) end
if args.turn then end_turn(args.turn, run.id) end
return reply({id = run.id, joined = false})
