-- Add to what a worker must have to take a run.
-- takes: run, needs (a version by label)
-- replies: {}

local name = key('run', args.run)
local run = pick(name, 'state', 'needs')
if not run.state then return reply({}) end
local needs = cjson.decode(run.needs or '{}')
for label, version in pairs(args.needs) do needs[label] = math.max(needs[label] or 0, version) end
store(name, {needs = cjson.encode(needs)})
return reply({})
