-- A person asks a rollout to skip or retry one cluster. Its next turn does that.
-- takes: run, op, verb, by
-- replies: {}; {refusal = 'state', state} of the rollout
-- uses: history

local run = load_run(args.run)
if not run.planned or has_ended(run.state) then
  return reply({refusal = 'state', state = run.state})
end
local name = key('op', run.id, 'plan')
local orders = cjson.decode(redis.call('HGET', name, 'orders') or '[]')
orders[#orders + 1] = {verb = args.verb, number = args.op, by = args.by}
store(name, {orders = cjson.encode(orders)})
record_event(run, {type = 'operation.' .. args.verb, operation = args.op, by = args.by})
-- A turn that is under way has not seen this, and would clear it.
end_lease(run, 'plan')
wake(run, 'plan')
return reply({})
