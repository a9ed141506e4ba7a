-- A little of each of a run's operations. A pipeline of thousands of reads takes far longer.
-- takes: run, count
-- replies: {rows}, each a resource, a state and whether it is destructive

local rows = {}
for op = 0, args.count - 1 do
  local found = redis.call('HMGET', key('op', args.run, op), 'resource', 'state', 'definition')
  if not found[3] then break end
  -- Decoding is slow, and most definitions hold no risk.
  local may_be = found[3]:find('"risk":', 1, true) ~= nil
  local destructive = may_be and (cjson.decode(found[3]).risk or '') ~= ''
  rows[op + 1] = {found[1] or '', found[2] or '', destructive}
end
return reply({rows = rows})
